// The C library's parsers of options, and `getenv`. Each tells the fuzzer what the program would accept.
#define _GNU_SOURCE 1
#include "shims.h"

#include <argp.h>
#include <ctype.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void __brink_note_setting(const char *text, bool is_option);
int __posix_getopt(int argc, char *const *argv, const char *letters);

// An option that needs a value is given a sample one in the next word. An optional value must be joined to it.
static void note_option(const char *dashes, const char *name, int has_argument) {
  char text[256];
  if (has_argument != required_argument) {
    snprintf(text, sizeof text, "%s%s", dashes, name);
    __brink_note_setting(text, true);
  }
  if (has_argument != no_argument) {
    snprintf(text, sizeof text, "%s%s%s1", dashes, name, has_argument == required_argument ? " " : name[1] ? "=" : "");
    __brink_note_setting(text, true);
  }
}

static void note_letter(int letter, int has_argument) {
  if (letter > 0 && letter < 128 && isgraph(letter) && !strchr("+-:;", letter))
    note_option("-", (char[]){letter, 0}, has_argument);
}

// A parser is called once for each word, and always with the same options.
static void note_options(const char *letters, const struct option *table) {
  static const char *last;
  if (letters == last) return;
  for (last = letters; letters && *letters; letters++)
    note_letter(*letters, letters[1] != ':' ? no_argument : letters[2] != ':' ? required_argument : optional_argument);
  for (; table && table->name; table++)
    if (*table->name) note_option("--", table->name, table->has_arg);
}

int MODEL(getopt)(int argc, char *const *argv, const char *letters) {
  note_options(letters, NULL);
  return getopt(argc, argv, letters);
}

int MODEL(__posix_getopt)(int argc, char *const *argv, const char *letters) {
  note_options(letters, NULL);
  return __posix_getopt(argc, argv, letters);
}

int MODEL(getopt_long)(int argc, char *const *argv, const char *letters, const struct option *table, int *index) {
  note_options(letters, table);
  return getopt_long(argc, argv, letters, table, index);
}

int MODEL(getopt_long_only)(int argc, char *const *argv, const char *letters, const struct option *table, int *index) {
  note_options(letters, table);
  return getopt_long_only(argc, argv, letters, table, index);
}

static void note_parser(const struct argp *parser) {
  int has_argument = no_argument;
  for (const struct argp_option *it = parser->options; it && (it->name || it->key || it->doc || it->group); it++) {
    if (!(it->flags & OPTION_ALIAS))
      has_argument = !it->arg ? no_argument : it->flags & OPTION_ARG_OPTIONAL ? optional_argument : required_argument;
    if (it->flags & OPTION_DOC) continue;
    note_letter(it->key, has_argument);
    if (it->name && *it->name) note_option("--", it->name, has_argument);
  }
  for (const struct argp_child *child = parser->children; child && child->argp; child++) note_parser(child->argp);
}

error_t MODEL(argp_parse)(const struct argp *parser, int argc, char **argv, unsigned flags, int *index, void *input) {
  if (parser) note_parser(parser);
  return argp_parse(parser, argc, argv, flags, index, input);
}

char *MODEL(getenv)(const char *name) {
  __brink_note_setting(name, false);
  return getenv(name);
}

char *MODEL(secure_getenv)(const char *name) {
  __brink_note_setting(name, false);
  return secure_getenv(name);
}
