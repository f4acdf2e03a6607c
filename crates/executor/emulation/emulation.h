// The library that the fuzzer preloads into a target whose sockets, `rand`, clock or command line it feeds.
//
// Being preloaded, it serves plain libraries too, yields to the program's own functions of the same names, and
// is no part of a program that runs by hand.
#define _GNU_SOURCE 1
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <stdbool.h>

#define HIDDEN __attribute__((visibility("hidden")))

struct real { const char *name; void *function; };

// The C library's own function of this name.
#define REAL(name)                                                               \
  ({                                                                             \
    __attribute__((section("reals"), used)) static struct real real = {#name};   \
    if (!real.function) real.function = dlsym(RTLD_NEXT, #name);                 \
    (__typeof__(&name))real.function;                                            \
  })

// Whether `fd` is an emulated socket that can be read.
HIDDEN bool is_connection(int fd);

// Whether a listener has given out its connection, or a client has made one.
HIDDEN bool has_served(void);

// Ends the run if no other thread or child is at work, since then nothing more can happen. Otherwise waits a moment.
HIDDEN void end_if_idle(void);
