// The `scanf` family, and `strtold`: stable Rust has neither variadic functions nor `long double`.
//
// A format is handed to the C library one directive at a time, which tells the text that each one took.
#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "shims.h"

extern __thread dfsan_label __dfsan_retval_tls[];

// Either a stream or a string.
struct source {
  FILE *file;
  const char *text;
};

// A run of blanks, a run of other fixed characters, or a conversion.
struct directive {
  const char *start;
  size_t len;
  char conversion;  // 0 if it is none
  bool assigns, allocates;
  int longs, shorts;
};

static struct directive directive_at(const char *format) {
  struct directive found = {.start = format};
  const char *at = format + 1;
  if (*format != '%') {
    while (*at && *at != '%' && !isspace((unsigned char)*at) == !isspace((unsigned char)*format)) at++;
  } else {
    found.assigns = true;
    for (; *at && strchr("0123456789*'ImhlqLjzt", *at); at++) {
      found.assigns &= *at != '*';
      found.allocates |= *at == 'm';
      found.shorts += *at == 'h';
      found.longs += strchr("ljzt", *at) ? 1 : strchr("qL", *at) ? 2 : 0;
    }
    found.conversion = *at ? *at++ : '%';
    found.assigns &= found.conversion != '%';
    if (found.conversion == '[') {
      // A bracket that comes first belongs to the set.
      at += *at == '^';
      at += *at == ']';
      at += strcspn(at, "]");
      at += *at == ']';
    }
  }
  found.len = (size_t)(at - format);
  return found;
}

static bool converts(const struct directive *directive, const char *letters) {
  return directive->conversion && strchr(letters, directive->conversion);
}

static bool is_real(const struct directive *directive) { return converts(directive, "aAeEfFgG"); }

static bool is_number(const struct directive *directive) { return is_real(directive) || converts(directive, "diouxXp"); }

static size_t size_of_number(const struct directive *directive) {
  if (is_real(directive)) return directive->longs > 1 ? sizeof(long double) : directive->longs ? 8 : 4;
  return directive->longs || directive->conversion == 'p' ? 8 : directive->shorts > 1 ? 1 : directive->shorts ? 2 : 4;
}

static size_t blanks_in(const char *text, size_t len) {
  size_t count = 0;
  while (count < len && isspace((unsigned char)text[count])) count++;
  return count;
}

// Labels what `directive` stored at `place` from the `len` bytes of `text`. A null `text` has no labels.
static void label_success(const struct directive *directive, void *place, const char *text, size_t len) {
  if (is_number(directive)) {
    int radix = converts(directive, "xXp") ? 16 : converts(directive, "o") ? 8 : converts(directive, "i") ? 0 : 10;
    char sort = is_real(directive) ? 'f' : converts(directive, "di") ? 'i' : 'u';
    size_t size = size_of_number(directive);
    dfsan_label label = text ? __brink_read_number(text, len, radix, sort, size) : 0;
    if (place) dfsan_set_label(label, place, size);
  } else if (place && converts(directive, "sc[") && !directive->longs) {
    if (directive->allocates) {
      dfsan_set_label(0, place, sizeof(char *));
      place = *(char **)place;
    }
    size_t skipped = text && converts(directive, "s") ? blanks_in(text, len) : 0;
    dfsan_set_label(0, place, converts(directive, "c") ? len : 1 + (text ? len - skipped : strlen(place)));
    if (text) dfsan_mem_shadow_transfer(place, text + skipped, len - skipped);
  }
}

// Tells the fuzzer what `directive` wanted in place of the `len` bytes of `text`.
static void note_failure(const struct directive *directive, const char *text, size_t len, bool may_end) {
  size_t at = 0;
  if (directive->conversion) {
    at = converts(directive, "c[") ? 0 : blanks_in(text, len);
  } else {
    while (at < len && at < directive->len - 1 && text[at] == directive->start[at]) at++;
  }
  if (at == len && !may_end) return;
  const char *found = at < len ? text + at : NULL;
  if (!directive->conversion) {
    __brink_read_mismatch(found, directive->start + at, directive->len - at);
  } else if (directive->conversion == '[') {
    const char *member = strchr(directive->start, '[') + 1;
    __brink_read_mismatch(found, *member == '^' ? "a" : member, 1);
  } else {
    __brink_read_mismatch(found, directive->conversion == '%' ? "%" : "1", 1);
  }
}

static int scan_whole(struct source from, const char *format, va_list arguments) {
  return from.file ? vfscanf(from.file, format, arguments) : vsscanf(from.text, format, arguments);
}

static int scan_part(struct source from, const char *format, ...) { FORWARD(format, scan_whole(from, format, arguments)); }

// Carries out one directive. Gives how many bytes it took, or -1 with the library's result in `*result`.
static int carry_out(struct source from, const struct directive *directive, void *place, int *result) {
  char format[directive->len + sizeof "%n"];
  memcpy(format, directive->start, directive->len);
  strcpy(format + directive->len, "%n");
  ssize_t before = from.file ? __brink_stream_offset(from.file) : -1;
  int taken = -1;
  *result = directive->assigns ? scan_part(from, format, place, &taken) : scan_part(from, format, &taken);

  // The input's text is read again, with the byte after it, to have it in memory with its labels.
  int error = errno;
  size_t len = before >= 0 ? (size_t)(__brink_stream_offset(from.file) - before) + 1 : 0;
  char *copy = before >= 0 ? malloc(len) : NULL;
  ssize_t got = copy ? __brink_model_pread(fileno(from.file), copy, len, before) : -1;
  const char *text = from.file ? (got >= 0 ? copy : NULL) : from.text;
  if (taken >= 0) {
    label_success(directive, place, from.file && got < taken ? NULL : text, (size_t)taken);
  } else if (text) {
    note_failure(directive, text, from.file ? (size_t)got : strnlen(text, 256), from.file);
  }
  free(copy);
  errno = error;
  return taken;
}

static int scan(struct source from, const char *format, va_list arguments) {
  // Numbered arguments cannot be taken in turn.
  if (strchr(format, '$')) return scan_whole(from, format, arguments);
  int assigned = 0;
  long total = 0;
  if (from.file) flockfile(from.file);
  while (*format) {
    struct directive directive = directive_at(format);
    void *place = directive.assigns ? va_arg(arguments, void *) : NULL;
    format += directive.len;
    if (directive.conversion == 'n') {
      if (place) dfsan_set_label(0, memcpy(place, &total, size_of_number(&directive)), size_of_number(&directive));
      continue;
    }
    int result, taken = carry_out(from, &directive, place, &result);
    if (taken < 0) {
      assigned = assigned == 0 && result == EOF ? EOF : assigned;
      break;
    }
    assigned += directive.assigns;
    total += taken;
    if (from.text) from.text += taken;
  }
  if (from.file) funlockfile(from.file);
  __dfsan_retval_tls[0] = 0;
  return assigned;
}

#define SCANNERS(prefix)                                                                                        \
  int MODEL(prefix##vfscanf)(FILE *file, const char *format, va_list arguments) {                               \
    return scan((struct source){.file = file}, format, arguments);                                              \
  }                                                                                                             \
  int MODEL(prefix##vsscanf)(const char *text, const char *format, va_list arguments) {                         \
    return scan((struct source){.text = text}, format, arguments);                                              \
  }                                                                                                             \
  int MODEL(prefix##vscanf)(const char *format, va_list arguments) {                                            \
    return scan((struct source){.file = stdin}, format, arguments);                                             \
  }                                                                                                             \
  int MODEL(prefix##fscanf)(FILE *file, const char *format, ...) {                                              \
    FORWARD(format, scan((struct source){.file = file}, format, arguments));                                    \
  }                                                                                                             \
  int MODEL(prefix##sscanf)(const char *text, const char *format, ...) {                                        \
    FORWARD(format, scan((struct source){.text = text}, format, arguments));                                    \
  }                                                                                                             \
  int MODEL(prefix##scanf)(const char *format, ...) {                                                           \
    FORWARD(format, scan((struct source){.file = stdin}, format, arguments));                                   \
  }

SCANNERS()
SCANNERS(__isoc99_)
SCANNERS(__isoc23_)

long double MODEL(strtold)(const char *text, char **end) {
  char *stop;
  long double value = strtold(text, &stop);
  __dfsan_retval_tls[0] = __brink_converted(text, stop, end, 10, 'f', sizeof value);
  return value;
}
