// A stand-in for a program on a machine with many cores: its runs take time, and next to no processor time.
//
// The program reads records of a tag and a number, and has 1,024 sorts of them to find, each with branches and a guard.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SORT(n)                                       \
  case (n) * 61:                                      \
    if (value % 1021 == (n)) total ^= value * 3;      \
    else if (value >> 8 == (n) * 77777u) total ^= 1;  \
    break;
#define FOUR(each, n) each(4 * (n)) each(4 * (n) + 1) each(4 * (n) + 2) each(4 * (n) + 3)
#define SORTS_4(n) SORT(4 * (n)) SORT(4 * (n) + 1) SORT(4 * (n) + 2) SORT(4 * (n) + 3)
#define SORTS_16(n) SORTS_4(4 * (n)) SORTS_4(4 * (n) + 1) SORTS_4(4 * (n) + 2) SORTS_4(4 * (n) + 3)
#define SORTS_64(n) SORTS_16(4 * (n)) SORTS_16(4 * (n) + 1) SORTS_16(4 * (n) + 2) SORTS_16(4 * (n) + 3)
#define SORTS_256(n) FOUR(SORTS_64, n)

// Sleeping costs processor time too, so the time of this many runs is slept at once.
enum { RUNS_PER_SLEEP = 16 };

volatile uint32_t result;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len) {
  static int runs;
  if (++runs % RUNS_PER_SLEEP == 0) usleep(RUNS_PER_SLEEP * MICROSECONDS);
  uint32_t total = 0, value;
  uint16_t tag;
  for (size_t at = 0; at + 6 <= len && at < 24; at += 6) {
    memcpy(&tag, data + at, 2);
    memcpy(&value, data + at + 2, 4);
    switch (tag) { SORTS_256(0) SORTS_256(1) SORTS_256(2) SORTS_256(3) }
  }
  result = total;
  return 0;
}
