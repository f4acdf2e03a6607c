// AFL++'s macros for leaks, and for the parts of a run that count.
#include "harness.h"

#include <stdlib.h>

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
void __brink_reject_input(void);

void __brink_afl_leak_check(void) {
  if (__lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check()) abort();
}

void __brink_afl_lsan_off(void) {
  if (__lsan_disable) __lsan_disable();
}

void __brink_afl_lsan_on(void) {
  if (__lsan_enable) __lsan_enable();
}

void __brink_afl_coverage_skip(void) { __brink_reject_input(); }

// Coverage is never switched off or discarded, since the solver needs the whole path to a guard.
void __brink_afl_coverage_hint(void) {}
