// seed: mode fast\nwidth 80\n
static const char *const settings[] = {"mode", "width", "indent", "spacing", "numbering", "overlap", "header", "footer"};

int main(void) {
  char name[16], value[16];
  unsigned given = 0;
  while (scanf("%15s %15s", name, value) == 2) {
    int index = 0;
    while (index < 8 && strcmp(name, settings[index])) index++;
    if (index == 8 || given >> index & 1) return 1;
    given |= 1u << index;
  }
  printf("%d", 100 / (given != 255)); // finds: divide-by-zero
}
