// Compound growth, with the textbook formulas and their usual weak spots.
#include <math.h>

typedef struct {
  double value, error;
} growth_result;

int growth_annuity(double rate, int periods, growth_result *result) {
  if (periods < 0 || periods > 1200) return -1;
  result->value = rate == 0 ? periods : (pow(1 + rate, periods) - 1) / rate;
  result->error = fabs(result->value) * 1e-15;
  return 0;
}

double growth_doubling_time(double rate) {
  return rate > 0 ? log(2) / log(1 + rate) : -1;
}
