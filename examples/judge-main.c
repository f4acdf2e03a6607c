// A `main` for the judge's build of a libFuzzer harness. It gives the harness the file that its argument names.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

int main(int argc, char **argv) {
  struct stat about;
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file || fstat(fileno(file), &about)) return 2;
  uint8_t *data = malloc(about.st_size);
  size_t size = fread(data, 1, about.st_size, file);
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  LLVMFuzzerTestOneInput(data, size);
  return 0;
}
