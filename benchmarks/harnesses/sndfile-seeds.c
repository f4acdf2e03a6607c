/* A tone in each container as 16-bit PCM, and in each coding of WAV. */
#include <stdio.h>

#include "sndfile.h"
#include "tone.h"

static void record(int format) {
    SF_INFO info = {.samplerate = TONE_RATE, .channels = 1, .format = format};
    char name[16];
    sprintf(name, "%06x", format);
    SNDFILE *file = sf_format_check(&info) ? sf_open(name, SFM_WRITE, &info) : NULL;
    if (!file) {
        remove(name);
        return;
    }
    for (int frame = 0; frame < TONE_FRAMES; frame++) sf_write_short(file, &(short){tone(frame)}, 1);
    sf_close(file);
}

int main(void) {
    /* These two do not say in the file what they are. */
    for (int container = SF_FORMAT_WAV; container <= SF_FORMAT_RF64; container += 0x10000)
        if (container != SF_FORMAT_RAW && container != SF_FORMAT_SD2) record(container | SF_FORMAT_PCM_16);
    for (int coding = SF_FORMAT_PCM_24; coding <= SF_FORMAT_G721_32; coding++) record(SF_FORMAT_WAV | coding);
    return 0;
}
