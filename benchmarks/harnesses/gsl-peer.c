// The peers' side of the GSL benchmark: a check after each float operation, and a driver for one function.
//
// FUNCTION and ARITY name the function; MODE is `0,` if it takes a precision mode.
// The peer runs for SECONDS. With RANDOM defined the inputs are uniform random bits; otherwise libFuzzer
// chooses them, and counts each new exception as new coverage. Inputs that may have raised one are saved in the
// current folder, for Brink's replay to judge. A call that crashes or takes milliseconds is abandoned, so that a
// peer loses no more time to it than Brink does.
#define _GNU_SOURCE
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SITES = 1 << 18, FEATURES = 1 << 13, KEPT_PER_CLASS = 3 };

int FUNCTION();
void gsl_set_error_handler_off(void);

__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t features[FEATURES];
static uint8_t kept[SITES][5][5][5];
static double x[ARITY];
static volatile int is_inside, is_new, is_saving, ticks;
static volatile uint64_t runs;
static sigjmp_buf abandon;

static void note(int site, double a, double b, double result) {
  features[(site * 5u + fpclassify(result)) * 2654435761u >> 19] = 1;
  uint8_t *count = &kept[site][fpclassify(a)][fpclassify(b)][fpclassify(result)];
  if (*count < KEPT_PER_CLASS) ++*count, is_new = 1;
}

void check(int site, double a, double b, double result) {
  if (__builtin_expect(isnormal(result), 1)) return;
  int is_created = isnan(result) ? !isnan(a) && !isnan(b) : isfinite(a) && isfinite(b);
  if (is_created && (!isfinite(result) || (a != 0 && b != 0))) note(site, a, b, result);
}

void check_sum(int site, double a, double b, double result) {
  if (!isfinite(result)) check(site, a, b, result);
}

void check_cast(int site, double a, double low, double high) {
  if (!(a > low && a < high)) note(site, a, 0, NAN);
}

static void on_signal(int signal) {
  // libFuzzer looks at the clock only in whole seconds, so both peers are stopped from here.
  if (clock() >= SECONDS * CLOCKS_PER_SEC && !is_saving) {
    char line[40];
    write(1, line, sprintf(line, "Done %lu runs\n", runs));
    _exit(0);
  }
  if (!is_inside || (signal == SIGRTMIN && ++ticks < 2)) return;
  // Saving the signal mask for each call would cost more than most calls do.
  is_inside = 0;
  sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
  siglongjmp(abandon, 1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
  int signals[] = {SIGRTMIN, SIGSEGV, SIGFPE};
  for (int i = 0; i < 3; i++) sigaction(signals[i], &action, NULL);
  timer_t timer;
  // libFuzzer has a second thread, which must not take the signal and jump to this one's stack.
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, ._sigev_un._tid = gettid()};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){{0, 500000}, {0, 500000}}, NULL);
  gsl_set_error_handler_off();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static int saved;
  double result[4], a[4] = {0};
  runs++;
  if (size < sizeof x) return -1;
  memcpy(x, data, sizeof x);
  for (int i = 0; i < ARITY; i++)
    if (!isfinite(a[i] = x[i])) return -1;
  ticks = is_new = 0;
  // Doubles and pointers travel in different registers, so one call serves every arity.
  if (!sigsetjmp(abandon, 0)) is_inside = 1, FUNCTION(a[0], a[1], a[2], a[3], MODE result);
  is_inside = 0;
  if (is_new) {
    char name[16];
    is_saving = 1;
    sprintf(name, "%d", saved++);
    FILE *file = fopen(name, "w");
    fwrite(x, sizeof x, 1, file);
    // Brink's harness reads a precision mode after the doubles.
    fwrite(&(int){0}, sizeof(int), 1, file);
    fclose(file);
    is_saving = 0;
  }
  return 0;
}

#ifdef RANDOM
int main(int argc, char **argv) {
  uint64_t state = 1, bits[ARITY];
  LLVMFuzzerInitialize(&argc, &argv);
  for (;;) {
    for (int i = 0; i < ARITY; i++) {
      state = state * 6364136223846793005 + 1442695040888963407;
      bits[i] = state ^ state >> 32;
    }
    LLVMFuzzerTestOneInput((uint8_t *)bits, sizeof bits);
  }
}
#endif
