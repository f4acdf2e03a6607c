// With BRINK_ARGV set, a program takes its words from standard input, by AFL++'s argv_fuzzing. Its standard input is then
// the file that the variable names. Link it with --wrap=main.
#include <argv-fuzz-inl.h>
#include <stdio.h>

// A shared library has no `main`.
int __real_main(int argc, char **argv, char **envp) __attribute__((weak));

int __wrap_main(int argc, char **argv, char **envp) {
  char *name = argv[0], *file = getenv("BRINK_ARGV");
  if (file) {
    AFL_INIT_SET0(name);
    if (!freopen(file, "rb", stdin)) return 1;
  }
  return __real_main(argc, argv, envp);
}
