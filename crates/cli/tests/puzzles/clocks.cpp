// Each clock has a reading that fails. None runs backwards, or gives a date before 1970.
#include <sys/time.h>
#include <time.h>

#include <chrono>
int main() {
  timeval now;
  gettimeofday(&now, nullptr);
  auto first = std::chrono::steady_clock::now(), second = std::chrono::steady_clock::now();
  if (second < first || now.tv_sec < 0 || time(nullptr) < now.tv_sec) abort();
  long uptime = std::chrono::duration_cast<std::chrono::seconds>(first.time_since_epoch()).count();
  printf("%ld\n", 100 / (uptime ^ 86413)); // finds: divide-by-zero
  printf("%ld\n", 100 / (now.tv_sec ^ 2000000011)); // finds: divide-by-zero
}
