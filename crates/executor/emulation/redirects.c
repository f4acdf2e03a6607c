// Leading a program to the run's own copy of a file whose path it has built in.
#include "emulation.h"

#include "opening.h"

// Missing in a wrapper script's shell.
extern const char *__brink_redirect(const char *path) __attribute__((weak));

static const char *before_use(const char *path, int flags) { return __brink_redirect ? __brink_redirect(path) : path; }
