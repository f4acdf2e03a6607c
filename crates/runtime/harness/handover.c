// A harness that runs by hand leaves a search to `brink libfuzzer`, and all else to the real libFuzzer.
#define _GNU_SOURCE 1
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// The linker puts the path of its own `brink` here.
static volatile char tool[PATH_MAX] = "@BRINK_TOOL@";
// The command line and the folder from before `LLVMFuzzerInitialize`, which may change both.
static char **first_words;
static char first_folder[PATH_MAX];

static size_t count(char **words) {
  size_t len = 0;
  while (words[len]) len++;
  return len;
}

void __brink_note_start(int argc, char **argv) {
  first_words = memcpy(calloc(argc + 1, sizeof *argv), argv, argc * sizeof *argv);
  if (!getcwd(first_folder, sizeof first_folder)) *first_folder = 0;
}

// The value of `word`, if it is `-name=VALUE`.
static const char *value_of(const char *word, const char *name) {
  size_t len = strlen(name);
  return *word == '-' && !strncmp(word + 1, name, len) && word[len + 1] == '=' ? word + len + 2 : NULL;
}

// The end of the words that libFuzzer reads.
static char **end_of(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    const char *value = value_of(argv[index], "ignore_remaining_args");
    if (value && atol(value)) return argv + index;
  }
  return argv + argc;
}

// The value of the last `-name=VALUE`, or else `usual`.
static const char *flag(int argc, char **argv, const char *name, const char *usual) {
  for (char **word = argv + 1, **end = end_of(argc, argv); word < end; word++) usual = value_of(*word, name) ?: usual;
  return usual;
}

// Whether libFuzzer would make new inputs under this command line.
static int asks_for_search(int argc, char **argv) {
  static const char *const other_tasks[] = {"help",           "merge",         "set_cover_merge", "merge_inner",
                                            "minimize_crash", "cleanse_crash", "analyze_dict",    "minimize_crash_internal_step"};
  for (size_t index = 0; index < sizeof other_tasks / sizeof *other_tasks; index++)
    if (atol(flag(argc, argv, other_tasks[index], "0"))) return 0;
  size_t paths = 0, files = 0;
  struct stat status;
  for (char **word = argv + 1, **end = end_of(argc, argv); word < end; word++)
    if (**word != '-') paths++, files += stat(*word, &status) == 0 && S_ISREG(status.st_mode);
  return atol(flag(argc, argv, "runs", "-1")) != 0 && (paths == 0 || files < paths);
}

// libFuzzer reads only regular files, so an input that comes through a pipe, such as /dev/stdin, is copied to one.
static void copy_pipes(int argc, char **argv) {
  struct stat status;
  for (char **word = argv + 1, **end = end_of(argc, argv); word < end; word++) {
    if (**word == '-' || stat(*word, &status) || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) continue;
    int from = open(*word, O_RDONLY), to = memfd_create("input", 0);
    char chunk[4096];
    for (ssize_t len; (len = read(from, chunk, sizeof chunk)) > 0 && write(to, chunk, len) == len;) {}
    if (from >= 0 && to >= 0 && asprintf(word, "/proc/self/fd/%d", to) < 0) abort();
    close(from);
  }
}

static char *joined(const char *first, const char *second) {
  char *text;
  if (asprintf(&text, "%s%s", first, second) < 0) abort();
  return text;
}

// Becomes `brink libfuzzer`, and tells it the command line from both before and after `LLVMFuzzerInitialize`.
__attribute__((noreturn)) static void become_brink(int argc, char **argv) {
  char self[PATH_MAX] = "", folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", self, sizeof self - 1) < 0 || !getcwd(folder, sizeof folder) || chdir(first_folder)) {
    fprintf(stderr, "ERROR: a search needs /proc and a current folder: %m\n");
    _exit(1);
  }
  // The first three words are room for the loader of a bundle.
  char **words = calloc(argc + count(first_words) + 9, sizeof *words), **own = words + 3, **next = own;
  *next++ = "brink", *next++ = "libfuzzer";
  *next++ = joined("--program=", self), *next++ = joined("--folder=", folder);
  for (int index = 1; index < argc; index++) *next++ = joined("--word=", argv[index]);
  *next++ = "--";
  memcpy(next, first_words, count(first_words) * sizeof *next);
  fflush(NULL);

  if (getenv("__BRINK_TOOL")) execv(getenv("__BRINK_TOOL"), own);
  int is_named_brink = !strcmp(strrchr(self, '/'), "/brink");
  strrchr(self, '/')[1] = 0;
  // `crates/libfuzzer/src/bundle.rs` has these names too.
  words[0] = joined(self, "brink.d/ld.so"), words[1] = "--library-path", words[2] = joined(self, "brink.d");
  own[0] = joined(self, "brink.d/brink.bin");
  execv(words[0], words);
  own[0] = "brink";
  if (!is_named_brink) execv(joined(self, "brink"), own);
  execv((char *)tool, own);
  execvp("brink", own);
  fprintf(stderr, "ERROR: a search needs the program `brink`. Put it on PATH, or run `brink libfuzzer --bundle %s` "
                  "where this harness is built\n", self);
  _exit(1);
}

// Replaces the command line by the words of the file at `path`, each of which ends in a zero byte.
static void read_words(const char *path, int *argc, char ***argv) {
  // LeakSanitizer finds the words through this variable.
  static char **words;
  FILE *file = fopen(path, "re");
  if (!file) fprintf(stderr, "ERROR: cannot read %s: %m\n", path), _exit(1);
  size_t room = 0;
  *argc = 0;
  for (char *word = NULL; getdelim(&word, &room, 0, file) > 0 || (free(word), 0); word = NULL, room = 0) {
    words = realloc(words, (*argc + 2) * sizeof *words);
    words[(*argc)++] = word, words[*argc] = NULL;
  }
  fclose(file);
  *argv = words;
}

static test_one_input *harness;
static long resident_limit_mb;

// libFuzzer looks at the peak of resident memory once a second, so a run that passes the limit waits to be seen.
static int linger(const uint8_t *data, size_t size) {
  int result = harness(data, size);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  for (unsigned left = 3; left && usage.ru_maxrss >> 10 > resident_limit_mb; left--) sleep(1);
  return result;
}

test_one_input *__brink_hand_over(int *argc, char ***argv, test_one_input *test) {
  // Brink sets these when it has libFuzzer judge an input. See `crates/libfuzzer/src/judge.rs`.
  const char *words = getenv("__BRINK_WORDS"), *limit = getenv("__BRINK_LINGER");
  resident_limit_mb = limit ? atol(limit) : 0;
  if (words) read_words(words, argc, argv);
  else copy_pipes(*argc, *argv);
  if (!words && asks_for_search(*argc, *argv)) become_brink(*argc, *argv);
  unsetenv("__BRINK_WORDS"), unsetenv("__BRINK_LINGER");
  __brink_show_counters();
  harness = test;
  return resident_limit_mb ? linger : test;
}
