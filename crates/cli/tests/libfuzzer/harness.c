// A harness with one behaviour, which an input shows if it starts with `X`. Each function `do_NAME` is a behaviour.
// -DBEHAVIOUR=do_NAME chooses one. Otherwise the variable BEHAVIOUR does, and the harness needs -rdynamic.
#define _GNU_SOURCE 1
#include <assert.h>
#include <dlfcn.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEFINE(name) __attribute__((noinline)) int do_##name(const uint8_t *data, size_t size)

volatile int sink, zero, one = 1;
char *volatile block;
static int table[4];
static sigjmp_buf way_out;

static void jump_out(int signal) { siglongjmp(way_out, 1); }

static int descend(int depth) {
  volatile char frame[512];
  frame[0] = (char)depth;
  return zero ? 0 : descend(depth + 1) ^ frame[0];
}

DEFINE(nothing) { return 0; }
DEFINE(reject) { return -1; }
DEFINE(abort) { abort(); }
DEFINE(assert) { assert(zero); return 0; }
DEFINE(trap) { __builtin_trap(); }
DEFINE(exit) { exit(0); }
DEFINE(quick_exit) { _exit(3); }
DEFINE(null) { sink = *block; return 0; }
DEFINE(bus) { raise(SIGBUS); return 0; }
DEFINE(recursion) { sink = descend(0); return 0; }
DEFINE(division) { sink = 100 / zero; return 0; }
DEFINE(overflow) { sink = INT_MAX + one; return 0; }
DEFINE(wrap) { sink = (int)(0u - (unsigned)one); return 0; }
DEFINE(shift) { sink = one << 40 * one; return 0; }
DEFINE(float_cast) { sink = (int)(1e20 * one); return 0; }
DEFINE(index) { sink = table[3 + one]; return 0; }
DEFINE(overrun) { block = malloc(8), sink = block[7 + one], free(block); return 0; }
DEFINE(input_overrun) { sink = data[size]; return 0; }
DEFINE(input_write) { *(volatile uint8_t *)data = 'Y'; return 0; }
DEFINE(use_after_free) { block = malloc(8), free(block), sink = *block; return 0; }
DEFINE(double_free) { block = malloc(8), free(block), free(block); return 0; }
DEFINE(leak) { block = malloc(100), block = NULL; return 0; }
DEFINE(cache) { block = block ?: malloc(100); return 0; }
DEFINE(huge_malloc) { block = malloc(3ul << 30), free(block); return 0; }
DEFINE(reservation) { return munmap(mmap(NULL, 4ul << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), 4ul << 30); }
DEFINE(spin) { for (;;) sink = 0; }
DEFINE(sleep) { for (;;) usleep(1000); }
DEFINE(high_byte) { if (data[1] >= 0x80) abort(); return 0; }
DEFINE(third_time) { static int times; if (++times == 3) abort(); return 0; }

DEFINE(memory) {
  for (int count = 0; count < 40; count++) {
    char *more = malloc(1 << 24);
    memset(more, 1, 1 << 24), *(char **)more = block, block = more;
  }
  for (;;) usleep(1000);
}

DEFINE(caught_fault) {
  struct sigaction old;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out}, &old);
  if (!sigsetjmp(way_out, 1)) raise(SIGSEGV);
  return sigaction(SIGSEGV, &old, NULL);
}

#ifndef BEHAVIOUR
static int (*BEHAVIOUR)(const uint8_t *, size_t);

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  *(void **)&BEHAVIOUR = dlsym(RTLD_DEFAULT, getenv("BEHAVIOUR"));
  return 0;
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  if (data[0] == '1') sink = 1;
  if (data[0] == '2') sink = 2;
  return data[0] == 'X' ? BEHAVIOUR(data, size) : 0;
}
