// The same through argp.
#include <argp.h>
static int depth = 1;
static error_t take(int key, char *value, struct argp_state *state) {
  return key == 300 ? (depth = atoi(value), 0) : ARGP_ERR_UNKNOWN;
}
int main(int argc, char **argv) {
  static const struct argp_option options[] = {{"nesting", 300, "N", 0, "levels"}, {0}};
  argp_parse(&(struct argp){options, take}, argc, argv, 0, NULL, NULL);
  return getchar() == EOF ? 0 : 100 / (depth ^ 9157); // finds: divide-by-zero
}
