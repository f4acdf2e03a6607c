// A keyword and a number, both of options that the given command line lacks, and a byte of the file.
// seed: a
#include <getopt.h>
int main(int argc, char **argv) {
  static const struct option table[] = {{"layout", required_argument, 0, 1}, {"help", no_argument, 0, 2}, {0}};
  int gap = 1, is_striped = 0;
  for (int option; (option = getopt_long(argc, argv, "g:", table, NULL)) != -1;) {
    if (option == 1) is_striped = !strcmp(optarg, "striped");
    else if (option == 'g') gap = atoi(optarg);
    else return 2;
  }
  FILE *file = optind < argc && argv[1] ? fopen(argv[optind], "r") : NULL;
  return file && is_striped && getc(file) == 'S' ? 100 / (gap ^ 7341) : 0; // finds: divide-by-zero
}
