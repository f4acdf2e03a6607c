// seed: abcdefgh
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 8) return 0;
  unsigned x = 0, y = 0;
  FILE *shapes = fmemopen((void *)data, 4, "r"), *names = fmemopen((void *)(data + 4), 4, "r");
  fread(&x, 4, 1, shapes), fread(&y, 4, 1, names), fclose(shapes), fclose(names);
  volatile unsigned share = 100 / (x * 5u - 1234567890u); // finds: divide-by-zero
  share = 100 / (y * 5u - 1234567890u); // finds: divide-by-zero
  return 0;
}
