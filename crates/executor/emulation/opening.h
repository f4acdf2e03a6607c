// The C library's functions that take a file's path. The file that includes this defines what is done about each path.
//
// The library that records a project's tests and the emulation library both do. Whatever file the one has seen a program
// open, the other can therefore lead it to.
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// Gives the path to use for `path`, which is about to be opened with `flags`. Those are `O_PATH` if it is only looked at.
static const char *before_use(const char *path, int flags);

static const char *before_use_at(int folder, const char *path, int flags) {
  return folder == AT_FDCWD || (path && *path == '/') ? before_use(path, flags) : path;
}

static int flags_of(const char *mode) {
  return *mode == 'r' ? O_RDONLY : O_WRONLY | O_CREAT | (*mode == 'w' ? O_TRUNC : 0);
}

#define MODE_AFTER(flags)                                                             \
  ({                                                                                  \
    va_list rest;                                                                     \
    va_start(rest, flags);                                                            \
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
    va_end(rest);                                                                     \
    mode;                                                                             \
  })

// Each function has a second name for large files, and `open` has a third that _FORTIFY_SOURCE calls.
#define OPENERS(size)                                                                           \
  int open##size(const char *path, int flags, ...) {                                            \
    return REAL(open##size)(before_use(path, flags), flags, MODE_AFTER(flags));                 \
  }                                                                                             \
  int __open##size##_2(const char *path, int flags) { return open##size(path, flags, 0); }      \
  int openat##size(int folder, const char *path, int flags, ...) {                              \
    return REAL(openat##size)(folder, before_use_at(folder, path, flags), flags, MODE_AFTER(flags)); \
  }                                                                                             \
  FILE *fopen##size(const char *path, const char *mode) {                                       \
    return REAL(fopen##size)(before_use(path, flags_of(mode)), mode);                           \
  }                                                                                             \
  FILE *freopen##size(const char *path, const char *mode, FILE *file) {                         \
    return REAL(freopen##size)(before_use(path, flags_of(mode)), mode, file);                   \
  }                                                                                             \
  int stat##size(const char *path, struct stat##size *status) {                                 \
    return fstatat##size(AT_FDCWD, before_use(path, O_PATH), status, 0);                        \
  }                                                                                             \
  int lstat##size(const char *path, struct stat##size *status) {                                \
    return fstatat##size(AT_FDCWD, before_use(path, O_PATH), status, AT_SYMLINK_NOFOLLOW);      \
  }

OPENERS()
OPENERS(64)

int access(const char *path, int mode) { return REAL(access)(before_use(path, O_PATH), mode); }
