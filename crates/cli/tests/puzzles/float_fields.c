// seed: ...@abcdefg..........abc@...............
int main(void) {
  uint8_t b[40];
  if (fread(b, 1, 40, stdin) != 40) return 1;
  uint64_t bits = 0;
  for (int i = 0; i < 8; i++) bits = bits << 8 | b[3 + i];
  double big;
  float little;
  memcpy(&big, &bits, 8);
  memcpy(&little, b + 21, 4);
  if (!(fabs(big) < 1e6 && fabsf(little) < 1e6f)) return 1;
  double x = big - 7321.5, y = little + 0.375;
  printf("%f\n", sqrt(fabs(x) + fabs(y) - 1e-3));  // finds: float-invalid
}
