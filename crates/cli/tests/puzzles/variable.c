// A variable that is not set at the start.
int main(void) {
  const char *set = getenv("TAB_STOPS");
  return set ? 100 / (atoi(set) ^ 6007) : 0; // finds: divide-by-zero
}
