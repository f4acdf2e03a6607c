/* What `brink doctor` builds and fuzzes. It knows each error by its function. */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>

#ifdef __cplusplus
#include <string>
#endif

static volatile int one = 1;

static int randomised(void) { return INT_MAX + one; }

/* Chance does not find this one. */
static int needs_taint(uint32_t word) { return 1 / ((int64_t)word * 3 - 3 * 0x12345678); }

static void crashes(void) { *(volatile int *)8 = 0; }

int main(int argc, char **argv) {
#ifdef __cplusplus
  std::string text(100, 'x');
#endif
  /* The doctor has made this file, and looks whether confinement keeps it. */
  if (argc > 1) remove(argv[1]);
  uint32_t word = 0;
  if (fread(&word, sizeof word, 1, stdin) != 1) return 0;
  if (!(personality(0xffffffff) & ADDR_NO_RANDOMIZE)) randomised();
  if (word == 1) crashes();
  return needs_taint(word);
}
