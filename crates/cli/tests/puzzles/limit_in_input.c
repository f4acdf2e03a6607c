// seed: \003\000\004\000\001\000\002\000\000\000
// When the check refuses one row, the loop goes on to the next.
int main(void) {
  uint16_t table[5];
  if (fread(table, 2, 5, stdin) != 5) return 1;
  int rows = table[0], columns = table[1];
  for (int at = 2; at < 5; at++)
    if (table[at] < rows) printf("%d", table[at] * columns); // finds: signed-overflow
}
