// The samples are scrambled and their labels are lost, so no byte has a slope. Nearly all must be loud at once.
// seed: 0123456789abcdef0123456789abcdef0123456789abcdef
int main(void) {
  uint8_t coded[48];
  if (fread(coded, 1, 48, stdin) != 48) return 1;
  int32_t *levels = malloc(256 * sizeof *levels), total = 0;
  for (int i = 0; i < 256; i++) levels[i] = (i * (2 * i + 167) + 13) % 256 * 225000;
  for (int i = 0; i < 48; i++) total += levels[(coded[i] + 37 * i * i) % 256];  // finds: signed-overflow
  printf("%d\n", total);
}
