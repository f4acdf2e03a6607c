// A `main` for the judge's build of a libFuzzer harness. It gives the harness the file that its argument names.
// If the judge has set BRINK_JUDGE_BATCH, the file holds many inputs, each after its length in eight bytes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

// These edges belong to no harness, and must not differ between a batch and a single input.
#define UNCOUNTED __attribute__((no_sanitize("coverage")))

static volatile int is_unfinished;

// A harness that calls exit would hide the rest of its batch. Ending without the coverage has the judge run each alone.
UNCOUNTED static void discard_batch(void) {
  if (is_unfinished) _exit(1);
}

UNCOUNTED static void run(FILE *file, size_t size) {
  uint8_t *data = malloc(size);
  LLVMFuzzerTestOneInput(data, fread(data, 1, size, file));
  free(data);
}

UNCOUNTED int main(int argc, char **argv) {
  struct stat about;
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file || fstat(fileno(file), &about)) return 2;
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  if (!getenv("BRINK_JUDGE_BATCH")) {
    run(file, about.st_size);
    return 0;
  }
  is_unfinished = 1;
  atexit(discard_batch);
  for (uint64_t size; fread(&size, sizeof size, 1, file);) run(file, size);
  is_unfinished = 0;
  return 0;
}
