// The library that is preloaded into a project's tests. It notes what each instrumented program is given and opens.
//
// Each run has a log in the folder `__BRINK_RECORD`: strings that each start with a letter and end in a zero byte.
// `brink-project` reads them, and has the meaning of each letter. A file is copied as it is opened, since the test may
// change or remove it later.
#include "emulation/emulation.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "emulation/opening.h"

// Of a file over `LARGEST` bytes, only the first `START` are copied. One run has at most `MOST_NOTES` paths and variables.
enum { LARGEST = 4 << 20, START = 256 << 10, MOST_NOTES = 512, PIPE_WAIT_MS = 250, PIPE_PAUSE_MS = 10 };
static const uint64_t MOST_COPIED = 2ull << 30;

extern void __brink_register(void) __attribute__((weak));

static char folder[PATH_MAX - 128], log_path[PATH_MAX], start_folder[PATH_MAX], **words;
static struct timespec started;
static pid_t recorded_process;
// The bytes that all runs have copied.
static uint64_t *copied;

static int open_directly(const char *path, int flags) { return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600); }

// The log is opened for each note, since a program may close descriptors that it does not know.
static void note(char letter, const char *text) {
  int log = open_directly(log_path, O_WRONLY | O_APPEND | O_CREAT);
  struct iovec parts[] = {{&letter, 1}, {(char *)text, strlen(text) + 1}};
  if (writev(log, parts, 2) < 0 || close(log)) return;
}

static bool may_note(const char *text) {
  static uint32_t hashes[MOST_NOTES], count;
  uint32_t hash = 2166136261u;
  if (!*log_path || !text) return false;
  for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 16777619u;
  for (uint32_t index = 0; index < count && index < MOST_NOTES; index++)
    if (hashes[index] == hash) return false;
  uint32_t index = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  if (index < MOST_NOTES) hashes[index] = hash;
  return index < MOST_NOTES;
}

// Makes the file `name` for a copy of `len` bytes, unless it exists or there is no room.
static int new_copy(const char *name, size_t len) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  int copy = *copied < MOST_COPIED ? open_directly(path, O_WRONLY | O_CREAT | O_EXCL) : -1;
  if (copy >= 0) __atomic_fetch_add(copied, len, __ATOMIC_RELAXED);
  return copy;
}

// Copies the regular file `fd` from `offset` on, and writes the copy's name into `name`. An unchanged file is copied once.
static bool copy_file(int fd, off_t offset, char name[static 120]) {
  struct stat status;
  if (fstat(fd, &status) || !S_ISREG(status.st_mode) || offset > status.st_size) return false;
  // A file's time ticks coarsely, so one that has just been written may change again and look the same.
  bool is_fresh = status.st_ctim.tv_sec + 1 >= started.tv_sec;
  snprintf(name, 120, "file-%lx-%lx-%lx.%lx-%lx-%lx", status.st_dev, status.st_ino, status.st_ctim.tv_sec,
           status.st_ctim.tv_nsec, offset, is_fresh ? started.tv_nsec ^ (long)getpid() << 32 : 0);
  size_t len = status.st_size - offset > LARGEST ? START : status.st_size - offset;
  int copy = new_copy(name, len);
  if (copy >= 0) sendfile(copy, fd, &offset, len), close(copy);
  return true;
}

// Copies what the pipe on standard input holds once its writer has ended or paused, and takes nothing out of it.
static bool copy_pipe(char name[static 120]) {
  struct pollfd input = {0, POLLIN};
  int own[2], held = 0, before = -1;
  fcntl(0, F_SETPIPE_SZ, START);
  if (poll(&input, 1, PIPE_WAIT_MS) != 1) return false;
  while (!ioctl(0, FIONREAD, &held) && held > before && held < START && poll(&(struct pollfd){0}, 1, PIPE_PAUSE_MS) == 0)
    before = held;
  if (!held || pipe2(own, O_CLOEXEC)) return false;
  fcntl(own[1], F_SETPIPE_SZ, START);
  snprintf(name, 120, "pipe-%x-%lx", getpid(), started.tv_nsec);
  ssize_t len = tee(0, own[1], START, SPLICE_F_NONBLOCK);
  int copy = len > 0 ? new_copy(name, len) : -1;
  if (copy >= 0) splice(own[0], NULL, copy, NULL, len, 0), close(copy);
  close(own[0]), close(own[1]);
  return copy >= 0;
}

static bool is_systems(const char *path) {
  static const char *const tops[] = {"/dev/", "/etc/", "/lib", "/proc/", "/sys/", "/usr/lib", "/usr/share/"};
  for (size_t index = 0; index < sizeof tops / sizeof *tops; index++)
    if (!strncmp(path, tops[index], strlen(tops[index]))) return strncmp(path, "/dev/shm/", 9) != 0;
  return false;
}

// `path` as it would be named from the folder in which the program started.
static const char *from_start(const char *path, char room[static 2 * PATH_MAX]) {
  size_t len = strlen(start_folder);
  if (*path == '/' || !getcwd(room, PATH_MAX) || !strcmp(room, start_folder)) return path;
  bool is_beneath = !strncmp(room, start_folder, len) && room[len] == '/';
  snprintf(room + strlen(room), PATH_MAX, "/%s", path);
  return is_beneath ? room + len + 1 : room;
}

static bool is_word(const char *path) {
  for (char **word = words + 1; *word; word++)
    if (!strcmp(*word, path)) return true;
  return false;
}

static const char *before_use(const char *path, int flags) {
  struct stat status;
  int before = errno;
  char name[120], room[2 * PATH_MAX], both[PATH_MAX + sizeof name];
  if (!*log_path || !path || is_systems(path)) return path;
  const char *noted = from_start(path, room);
  bool exists = !fstatat(AT_FDCWD, path, &status, 0), is_written = (flags & O_ACCMODE) == O_WRONLY || flags & O_TRUNC;
  if (exists && S_ISDIR(status.st_mode)) {
    if (may_note(noted)) note('F', noted);
  } else if (!(flags & O_PATH) && (is_written || (!exists && flags & O_CREAT))) {
    if (may_note(noted)) note('W', noted);
  } else if (exists && S_ISREG(status.st_mode) && (!(flags & O_PATH) || is_word(path)) && may_note(noted)) {
    int file = open_directly(path, O_RDONLY);
    if (copy_file(file, 0, name) && snprintf(both, sizeof both, "%s:%s", name, noted) < (int)sizeof both) note('R', both);
    close(file);
  }
  errno = before;
  return path;
}

static char *find_variable(const char *name) {
  size_t len = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (!strncmp(*entry, name, len) && (*entry)[len] == '=') return *entry;
  return NULL;
}

char *getenv(const char *name) {
  int before = errno;
  char *entry = find_variable(name);
  if (may_note(entry)) note('V', entry);
  errno = before;
  return entry ? entry + strlen(name) + 1 : NULL;
}

char *secure_getenv(const char *name) { return getauxval(AT_SECURE) ? NULL : getenv(name); }

__attribute__((constructor)) static void begin(int argc, char **argv) {
  const char *given = getenv("__BRINK_RECORD"), *top = getenv("__BRINK_PROJECT");
  char path[PATH_MAX] = {0}, name[120];
  int before = errno;
  // A harness that a test runs may start a search, whose runs are no tests.
  if (!given || !top || getenv("__BRINK_ATTACH") || readlink("/proc/self/exe", path, sizeof path - 1) < 0) return;
  if (!__brink_register && strncmp(path, top, strlen(top))) return;
  snprintf(folder, sizeof folder, "%s", given);
  if (!__brink_register) {
    snprintf(log_path, sizeof log_path, "%s/plain", folder);
    note('X', path);
    *log_path = 0;
    return;
  }

  snprintf(log_path, sizeof log_path, "%s/copied", folder);
  int counter = open_directly(log_path, O_RDWR);
  copied = mmap(NULL, sizeof *copied, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
  close(counter);
  *log_path = 0;
  if (copied == MAP_FAILED) return;
  clock_gettime(CLOCK_REALTIME, &started);
  recorded_process = getpid();
  words = argv;
  snprintf(log_path, sizeof log_path, "%s/run-%012lx-%08lx-%x", folder, started.tv_sec, started.tv_nsec, getpid());
  note('X', path);
  note('P', (const char *)getauxval(AT_EXECFN));
  if (getcwd(start_folder, sizeof start_folder)) note('D', start_folder);
  for (int index = 1; index < argc; index++) note('A', argv[index]);
  // The C library and the loader read these without calling `getenv`.
  static const char *const unseen[] = {"TZ", "LANG", "LC_ALL", "LC_CTYPE", "LC_NUMERIC", "POSIXLY_CORRECT", "LD_LIBRARY_PATH"};
  for (size_t index = 0; index < sizeof unseen / sizeof *unseen; index++) getenv(unseen[index]);
  struct stat input;
  if (!fstat(0, &input) && (S_ISFIFO(input.st_mode) ? copy_pipe(name) : copy_file(0, lseek(0, 0, SEEK_CUR), name))) note('S', name);
  errno = before;
}

__attribute__((destructor)) static void end(void) {
  struct timespec now;
  char text[32];
  if (getpid() != recorded_process || clock_gettime(CLOCK_REALTIME, &now)) return;
  snprintf(text, sizeof text, "%ld", (now.tv_sec - started.tv_sec) * 1000 + (now.tv_nsec - started.tv_nsec) / 1000000);
  note('E', text);
}
