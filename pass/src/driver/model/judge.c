// What a program's 32-bit judge needs beside its own objects and the sanitizers' runtimes.
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

// An overrun of a block may go on for gigabytes, and the first report tells all.
static void end_after_overrun(const char *report) {
  if (strstr(report, "heap-buffer-overflow")) _exit(1);
}

__attribute__((constructor(101))) static void greet(void) {
  __asan_set_error_report_callback(end_after_overrun);
  write(2, GREETING "\n", sizeof GREETING);
}

// The first allocations after each error tell whether its result got past the checks of a 32-bit build.
static int blocks_to_tell;
void __ubsan_on_report(void) { blocks_to_tell = 9; }
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
  static const char one[] = "brink: a block\n", further[] = "brink: further blocks\n";
  int left = blocks_to_tell;
  if (!left) return;
  // The unwinder may allocate too.
  blocks_to_tell = 0;
  write(2, left > 1 ? one : further, strlen(left > 1 ? one : further));
  if (left > 1) __sanitizer_print_stack_trace();
  blocks_to_tell = left - 1;
}

// UBSan's descriptions of a type and of an implicit conversion.
struct type { uint16_t kind, width_and_sign; char name[16]; };
struct conversion { const char *file; uint32_t line, column; const struct type *from, *to; uint8_t kind; uint32_t bits; };
void __ubsan_handle_implicit_conversion(struct conversion *, const void *from, uintptr_t to);

// Has UBSan report a cast whose value neither a signed nor an unsigned type of 32 bits can hold.
void __brink_judge_cast(const char *file, uint32_t line, uint32_t column, int64_t value, char *is_told) {
  static const struct type from = {0, 6 << 1 | 1, "'long long'"}, to = {0, 5 << 1, "'size_t'"};
  enum { SIGNED_TRUNCATION = 2 };
  if (*is_told || (value >= INT32_MIN && value <= UINT32_MAX)) return;
  *is_told = 1;
  __ubsan_handle_implicit_conversion(&(struct conversion){file, line, column, &from, &to, SIGNED_TRUNCATION}, &value, value);
}

// The judges of the program's libraries lie in one folder, wherever the program looks for them.
void *__interceptor_dlopen(const char *path, int flags);
void *dlopen(const char *path, int flags) {
  const char *name = path ? strrchr(path, '/') : NULL;
  void *library = name ? __interceptor_dlopen(name + 1, flags) : NULL;
  return library ? library : __interceptor_dlopen(path, flags);
}

static unsigned char *input;
static size_t input_len;

// A harness's input is standard input. Its block has the exact size, so that an overrun shows.
static unsigned char *read_input(void) {
  if (input) return input;
  off_t len = lseek(0, 0, SEEK_END);
  lseek(0, 0, SEEK_SET);
  if (len < 0 || !(input = malloc(len))) _exit(1);
  for (ssize_t more; (more = read(0, input + input_len, len - input_len)) > 0;) input_len += more;
  return input;
}

WEAK int LLVMFuzzerInitialize(int *argc, char ***argv);
WEAK int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);

WEAK int main(int argc, char **argv) {
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  read_input();
  LLVMFuzzerTestOneInput(input, input_len);
}

// The judge makes one run and no mutants, so these have nothing more to do.
WEAK size_t LLVMFuzzerMutate(unsigned char *data, size_t size, size_t room) { return size; }
void __brink_afl_init(void) {}
int __brink_afl_loop(unsigned turns) {
  static int calls;
  return !calls++;
}
unsigned char *__brink_afl_buffer(void) { return read_input(); }
unsigned __brink_afl_len(void) { return read_input(), input_len; }
