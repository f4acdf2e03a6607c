// libFuzzer's entry point, which hands a harness to the runtime, or in a run by hand to libFuzzer itself.
#include "harness.h"

#include <stdio.h>
#include <string.h>

typedef size_t mutator(uint8_t *out, size_t room, const uint8_t *parent, size_t size, const uint8_t *other,
                       size_t other_size, unsigned seed);

__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);
__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
__attribute__((weak)) size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                                       size_t second_size, uint8_t *out, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
// The real libFuzzer's `LLVMFuzzerRunDriver`. A twin has none.
__attribute__((weak)) int __brink_run_libfuzzer(int *argc, char ***argv, test_one_input *test);
// Returns only if the program runs by hand.
void __brink_serve_harness(test_one_input *test, void (*abandon)(void), mutator *mutate);

DECLARE(DEFERS_SERVER | TAKES_BATCHES)

static test_one_input *harness;
static void *way_out[5];

// This function's frame holds the caller's registers, so it must stay while the harness runs.
__attribute__((disable_tail_calls)) static int test(const uint8_t *data, size_t size) {
  return __builtin_setjmp(way_out) ? 0 : harness(data, size);
}

// Returns from the `test` that is under way.
static void abandon(void) { __builtin_longjmp(way_out, 1); }

// Makes one mutant with the harness's own functions. Small changes in a row reach what single ones do not.
static size_t mutate(uint8_t *out, size_t room, const uint8_t *parent, size_t size, const uint8_t *other,
                     size_t other_size, unsigned seed) {
  __brink_seed_mutations(seed);
  if (LLVMFuzzerCustomCrossOver && (!LLVMFuzzerCustomMutator || seed % 4 == 3))
    return LLVMFuzzerCustomCrossOver(parent, size, other, other_size, out, room, seed);
  size = size < room ? size : room;
  memcpy(out, parent, size);
  for (unsigned step = 0; step <= seed % 4 && size <= room; step++) {
    size_t changed = LLVMFuzzerCustomMutator(out, size, room, seed * 4 + step);
    size = changed ? changed : size;
  }
  return size;
}

int LLVMFuzzerRunDriver(int *argc, char ***argv, test_one_input *given) {
  harness = given;
  __brink_note_start(*argc, *argv);
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(argc, argv);
  __brink_serve_harness(test, abandon, LLVMFuzzerCustomMutator || LLVMFuzzerCustomCrossOver ? mutate : NULL);
  given = __brink_hand_over(argc, argv, given);
  if (!__brink_run_libfuzzer) return fputs("ERROR: this command needs libFuzzer. Link with -fsanitize=fuzzer\n", stderr), 1;
  // A frame of Brink's would show in each stack, and ClusterFuzz tells crashes apart by their frames.
  __attribute__((musttail)) return __brink_run_libfuzzer(argc, argv, given);
}
