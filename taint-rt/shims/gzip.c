// zlib's file functions, which pass an uncompressed file through as it is. Many programs read all their input so.
// Only a twin that calls one of them links this, so others need no zlib.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "shims.h"

// The start of zlib's state, which its header exposes for the macro `gzgetc`.
typedef struct {
  unsigned buffered;
  unsigned char *next;
  off_t position;
} *gzFile;

gzFile gzopen(const char *path, const char *mode);
gzFile gzdopen(int fd, const char *mode);
int gzread(gzFile file, void *start, unsigned len);
size_t gzfread(void *start, size_t size, size_t count, gzFile file);
char *gzgets(gzFile file, char *start, int room);
int gzgetc(gzFile file);
int gzeof(gzFile file);
int gzdirect(gzFile file);
off_t gztell(gzFile file);

extern __thread dfsan_label __dfsan_retval_tls[];

// The file that was last opened on the input, and the input's offset at its start.
static gzFile input;
static off_t origin;

static gzFile opened(gzFile file, off_t offset) {
  if (offset >= 0) input = file, origin = offset;
  else if (file == input) input = NULL;
  return file;
}

static int is_plain_input(gzFile file) { return file && file == input && gzdirect(file); }

// Labels what was just read to `start` from the position `from` on, what waits in the buffer, and the call's result.
static void label(gzFile file, void *start, off_t from, int is_short) {
  int is_input = is_plain_input(file);
  if (is_input) {
    if (start && file->position > from) __brink_colour(start, origin + from, file->position - from);
    __brink_colour(file->next, origin + file->position, file->buffered);
  }
  __dfsan_retval_tls[0] = is_input && is_short ? __brink_length_label() : 0;
}

gzFile MODEL(gzopen)(const char *path, const char *mode) {
  int error = errno, fd = open(path, O_PATH | O_CLOEXEC), is_input = __brink_is_input(fd);
  close(fd);
  errno = error;
  return opened(gzopen(path, mode), is_input ? 0 : -1);
}

gzFile MODEL(gzopen64)(const char *path, const char *mode) { return __brink_model_gzopen(path, mode); }

gzFile MODEL(gzdopen)(int fd, const char *mode) {
  off_t offset = __brink_is_input(fd) ? lseek(fd, 0, SEEK_CUR) : -1;
  return opened(gzdopen(fd, mode), offset);
}

int MODEL(gzread)(gzFile file, void *start, unsigned len) {
  off_t from = gztell(file);
  int got = gzread(file, start, len);
  label(file, start, from, (unsigned)got != len);
  return got;
}

size_t MODEL(gzfread)(void *start, size_t size, size_t count, gzFile file) {
  off_t from = gztell(file);
  size_t got = gzfread(start, size, count, file);
  label(file, start, from, got < count);
  return got;
}

char *MODEL(gzgets)(gzFile file, char *start, int room) {
  off_t from = gztell(file);
  char *line = gzgets(file, start, room);
  if (line) dfsan_set_label(0, line + (file->position - from), 1);
  label(file, line, from, !line);
  return line;
}

int MODEL(gzgetc)(gzFile file) {
  off_t from = gztell(file);
  int got = gzgetc(file);
  unsigned char byte = got;
  dfsan_set_label(0, &byte, 1);
  label(file, &byte, from, got < 0);
  __dfsan_retval_tls[0] |= dfsan_read_label(&byte, 1);
  return got;
}

int MODEL(gzeof)(gzFile file) {
  int at_end = gzeof(file);
  __dfsan_retval_tls[0] = at_end && is_plain_input(file) ? __brink_length_label() : 0;
  return at_end;
}
