// Shows libFuzzer the counters of Brink's edges, which it needs for a merge.
#include "harness.h"

#include <sys/mman.h>

__attribute__((weak)) void __sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end);
__attribute__((weak)) void __sanitizer_cov_pcs_init(const void *start, const void *end);

enum { MOST_EDGES = 1 << 24, IS_FUNCTION_ENTRY = 1 };

// libFuzzer takes only 4,096 modules, so the counters of all source files lie in one array.
static uint8_t *counters;
// libFuzzer counts the edges by their entries in this table. Brink's edges have no addresses to put there.
static struct { uintptr_t address, flags; } *table;
static size_t used, shown;
static int is_showing;

static void *reserve(size_t len) {
  void *start = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

void __brink_show_counters(void) {
  is_showing = 1;
  if (used == shown || !__sanitizer_cov_8bit_counters_init) return;
  table[shown].flags = IS_FUNCTION_ENTRY;
  __sanitizer_cov_8bit_counters_init(counters + shown, counters + used);
  __sanitizer_cov_pcs_init(table + shown, table + used);
  shown = used;
}

// Gives room for the `len` counters of a source file, or null. The runtime calls this in a run by hand.
uint8_t *__brink_lend_counters(size_t len) {
  if (!counters) counters = reserve(MOST_EDGES), table = reserve(MOST_EDGES * sizeof *table);
  if (!counters || !table || len > MOST_EDGES - used) return NULL;
  used += len;
  if (is_showing) __brink_show_counters();
  return counters + used - len;
}
