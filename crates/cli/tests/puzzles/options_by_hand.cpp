// Options that a container of the program's own knows.
#include <map>
#include <string>
#include <vector>
int main(int argc, char **argv) {
  std::map<std::string, int> values = {{"/rows", 1}, {"/stride", 1}};
  std::vector<std::string> words(argv + 1, argv + argc);
  for (size_t at = 0; at < words.size(); at += 2) {
    auto known = values.find(words[at]);
    if (known == values.end() || at + 1 == words.size()) return 2;
    known->second = atoi(words[at + 1].c_str());
  }
  return getchar() == EOF ? 0 : 100 / (values["/stride"] ^ 5113); // finds: divide-by-zero
}
