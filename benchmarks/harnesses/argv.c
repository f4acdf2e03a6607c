// Gives a program its words from standard input, by AFL++'s argv_fuzzing. Link it with --wrap=main.
#include <argv-fuzz-inl.h>

int __real_main(int argc, char **argv, char **envp);

int __wrap_main(int argc, char **argv, char **envp) {
  char *name = argv[0];
  AFL_INIT_SET0(name);
  return __real_main(argc, argv, envp);
}
