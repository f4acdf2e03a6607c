// What the emulation library asks of Brink's runtime, which a judge lacks. The fuzzer puts the answers into variables.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The values of `rand`, with spaces between them. Later ones are 0.
int __brink_rand(void) {
  static char *rest;
  if (!rest) rest = getenv("__BRINK_RAND");
  return rest ? strtol(rest, &rest, 10) : -1;
}

// Each built-in path, and the one that the run gets in its place, are a pair of numbered variables.
const char *__brink_redirect(const char *path) {
  char name[32];
  for (int pair = 0; path; pair++) {
    snprintf(name, sizeof name, "__BRINK_FROM%d", pair);
    const char *from = getenv(name);
    if (!from) break;
    snprintf(name, sizeof name, "__BRINK_TO%d", pair);
    if (!strcmp(from, path)) return getenv(name);
  }
  return path;
}
