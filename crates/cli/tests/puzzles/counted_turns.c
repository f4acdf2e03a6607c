// seed: \002\000\011\000\000\000
int main(void) {
  struct __attribute__((packed)) { uint16_t rows; int width; } header;
  if (fread(&header, sizeof header, 1, stdin) != 1) return 1;
  long drawn = 0;
  for (unsigned row = 0; row < header.rows; row++) drawn += 2;
  if (drawn == 47002) printf("%d", 100 / (header.width ^ 0x51f0a3)); // finds: divide-by-zero
}
