/* What the writers of sound seeds record. */
#include <math.h>

enum { TONE_FRAMES = 160, TONE_RATE = 8000 };

static short tone(int frame) { return 9000 * sin(frame / 5.0); }
