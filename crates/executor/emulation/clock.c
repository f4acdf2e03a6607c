// The clocks, which take their readings from the target's runtime. Those of processor time stay real.
#include "emulation.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

enum { BILLION = 1000000000 };

// Missing in a wrapper script's shell. It gives false where the fuzzer does not choose the time.
extern bool __brink_clock(bool is_uptime, uint64_t real, long *seconds, long *fraction, uint64_t unit) __attribute__((weak));

static __int128 in_nanoseconds(struct timespec time) { return (__int128)time.tv_sec * BILLION + time.tv_nsec; }

static __int128 real_time(clockid_t clock) {
  struct timespec now = {0};
  REAL(clock_gettime)(clock, &now);
  return in_nanoseconds(now);
}

static bool read_chosen(clockid_t clock, long *seconds, long *fraction, uint64_t unit) {
  bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
  bool is_uptime = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_MONOTONIC_RAW ||
                   clock == CLOCK_BOOTTIME;
  return __brink_clock && (is_date || is_uptime) && __brink_clock(is_uptime, real_time(CLOCK_MONOTONIC), seconds, fraction, unit);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
  return read_chosen(clock, &now->tv_sec, &now->tv_nsec, 1) ? 0 : REAL(clock_gettime)(clock, now);
}

int timespec_get(struct timespec *now, int base) {
  return base == TIME_UTC && read_chosen(CLOCK_REALTIME, &now->tv_sec, &now->tv_nsec, 1) ? base : REAL(timespec_get)(now, base);
}

int gettimeofday(struct timeval *now, void *zone) {
  // The header promises that `now` is not null, and the kernel allows that it is.
  struct timeval *volatile place = now;
  int result = REAL(gettimeofday)(now, zone);
  if (result == 0 && place) read_chosen(CLOCK_REALTIME, &now->tv_sec, &now->tv_usec, 1000);
  return result;
}

time_t time(time_t *place) {
  // In the twin these keep their labels, so they must not lie on the stack.
  static __thread long own, fraction;
  long *seconds = place ? place : &own;
  return read_chosen(CLOCK_REALTIME, seconds, &fraction, 1) ? *seconds : REAL(time)(place);
}

// The kernel waits by the real clocks, so a deadline is moved to lie as far ahead of those. A condition variable does not
// tell its clock, which is taken to be the one that is nearer to the deadline.
static const struct timespec *moved(const struct timespec *deadline, clockid_t clock, struct timespec *room) {
  struct timespec date, uptime;
  if (!deadline || !read_chosen(CLOCK_REALTIME, &date.tv_sec, &date.tv_nsec, 1)) return deadline;
  read_chosen(CLOCK_MONOTONIC, &uptime.tv_sec, &uptime.tv_nsec, 1);
  if (clock < 0) clock = labs(deadline->tv_sec - date.tv_sec) <= labs(deadline->tv_sec - uptime.tv_sec) ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  __int128 ahead = in_nanoseconds(*deadline) - in_nanoseconds(clock == CLOCK_REALTIME ? date : uptime);
  __int128 real = real_time(clock) + (ahead < 0 ? 0 : ahead > INT64_MAX ? INT64_MAX : ahead);
  *room = (struct timespec){real / BILLION, real % BILLION};
  return room;
}

#define MOVED(deadline, clock) moved(deadline, clock, &(struct timespec){0})

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
  return REAL(clock_nanosleep)(clock, flags, flags & TIMER_ABSTIME ? MOVED(time, clock) : time, left);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
  // `dlsym` may give the function of an older ABI.
  static __typeof__(&pthread_cond_timedwait) real;
  if (!real) real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  return real(condition, mutex, MOVED(deadline, -1));
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline) {
  return REAL(pthread_cond_clockwait)(condition, mutex, clock, MOVED(deadline, clock));
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
  return REAL(pthread_mutex_timedlock)(mutex, MOVED(deadline, CLOCK_REALTIME));
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline) {
  return REAL(pthread_mutex_clocklock)(mutex, clock, MOVED(deadline, clock));
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
  return REAL(sem_timedwait)(semaphore, MOVED(deadline, CLOCK_REALTIME));
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
  return REAL(sem_clockwait)(semaphore, clock, MOVED(deadline, clock));
}
