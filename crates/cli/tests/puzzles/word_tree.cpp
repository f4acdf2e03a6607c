// seed: convert(furlong,120,checked)
#include <iostream>
#include <map>
#include <string>

static const std::map<std::string, int> lengths = {
    {"barleycorn", 1}, {"chain", 2}, {"fathom", 3}, {"furlong", 4}, {"league", 5}, {"nauticalmile", 6}, {"rod", 7}};

int main() {
  std::string verb, unit, count, mode;
  std::getline(std::cin, verb, '('), std::getline(std::cin, unit, ',');
  auto length = lengths.find(unit);
  std::getline(std::cin, count, ','), std::getline(std::cin, mode, ')');
  if (verb != "convert" || length == lengths.end() || count != "120" || mode != "checked") return 1;
  std::cout << 100 / (length->second - 6); // finds: divide-by-zero
}
