// What the twin's runtime offers to its parts in C and C++. Each function is described where `src` defines it.
#include <sanitizer/dfsan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/types.h>

#define WEAK __attribute__((weak))
#define MODEL(name) WEAK __brink_model_##name

// The body of a variadic function that hands its `arguments` on.
#define FORWARD(last, call)  \
  va_list arguments;         \
  va_start(arguments, last); \
  int result = call;         \
  va_end(arguments);         \
  return result

#ifdef __cplusplus
extern "C" {
#endif
dfsan_label __brink_read_number(const char *text, size_t len, int radix, char sort, size_t size);
dfsan_label __brink_read_mismatch(const char *found, const char *wanted, size_t len);
dfsan_label __brink_converted(const char *text, const char *stop, char **end, int radix, char sort, size_t size);
dfsan_label __brink_length_label(void);
int __brink_is_input(int fd);
void __brink_colour(void *start, size_t offset, size_t len);
ssize_t __brink_stream_offset(FILE *file);
ssize_t __brink_model_read(int fd, void *start, size_t len);
ssize_t __brink_model_pread(int fd, void *start, size_t len, off_t offset);
void dfsan_mem_shadow_transfer(void *to, const void *from, size_t len);
#ifdef __cplusplus
}
#endif
