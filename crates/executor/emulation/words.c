// Calling `main` with the words and the variables that the run's input has chosen.
#include "emulation.h"

#include <unistd.h>

typedef int main_function(int argc, char **argv, char **envp);

// Missing in a wrapper script's shell.
extern char **__brink_replace_words(char **argv) __attribute__((weak));

static main_function *real_main;

// The fork server starts in a constructor, so each run comes here anew.
static int start_main(int argc, char **argv, char **envp) {
  argv = __brink_replace_words(argv);
  for (argc = 0; argv[argc];) argc++;
  return real_main(argc, argv, environ);
}

int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack) {
  real_main = main;
  return REAL(__libc_start_main)(__brink_replace_words ? start_main : main, argc, argv, init, fini, loader_fini, stack);
}

// A snapshot would undo each lookup, so all are made before the first run.
__attribute__((constructor)) static void find_real_functions(void) {
  extern HIDDEN struct real __start_reals[], __stop_reals[];
  for (struct real *real = __start_reals; real < __stop_reals; real++) real->function = dlsym(RTLD_NEXT, real->name);
  dlerror();
}
