#include <math.h>
#include <stdio.h>
#include "audiofile.h"
enum { FRAMES = 256, MOST_CHANNELS = 8 };
static short sound[FRAMES * MOST_CHANNELS];

static int write_seed(const char *name, int format, int compression, int channels, int frames) {
    AFfilesetup setup = afNewFileSetup();
    afInitFileFormat(setup, format);
    afInitChannels(setup, AF_DEFAULT_TRACK, channels);
    afInitRate(setup, AF_DEFAULT_TRACK, 8000);
    afInitSampleFormat(setup, AF_DEFAULT_TRACK, AF_SAMPFMT_TWOSCOMP, 16);
    afInitCompression(setup, AF_DEFAULT_TRACK, compression);
    AFfilehandle file = afOpenFile(name, "w", setup);
    return file && afWriteFrames(file, AF_DEFAULT_TRACK, sound, frames) == frames && !afCloseFile(file);
}

static int write_seeds(void) {
    for (int at = 0; at < FRAMES * MOST_CHANNELS; at++) sound[at] = 9000 * sin(at / 9.0);
    return write_seed("pcm.wav", AF_FILE_WAVE, AF_COMPRESSION_NONE, 2, 16) &&
           write_seed("ima.wav", AF_FILE_WAVE, AF_COMPRESSION_IMA, 1, 505) &&
           write_seed("ms.wav", AF_FILE_WAVE, AF_COMPRESSION_MS_ADPCM, 1, 500) &&
           write_seed("pcm.aiff", AF_FILE_AIFF, AF_COMPRESSION_NONE, 2, 16) &&
           write_seed("pcm.au", AF_FILE_NEXTSND, AF_COMPRESSION_NONE, 1, 16) &&
           write_seed("mono.caf", AF_FILE_CAF, AF_COMPRESSION_ALAC, 1, 96) &&
           write_seed("stereo.caf", AF_FILE_CAF, AF_COMPRESSION_ALAC, 2, 96);
}

/* Decodes the start of the file that is named. With no file, it writes samples into the current folder. */
int main(int argc, char **argv) {
    if (argc < 2) return !write_seeds();
    AFfilehandle file = afOpenFile(argv[1], "r", AF_NULL_FILESETUP);
    if (!file) return 1;
    int channels = afGetChannels(file, AF_DEFAULT_TRACK);
    if (channels < 1 || channels > MOST_CHANNELS) return 1;
    afSetVirtualSampleFormat(file, AF_DEFAULT_TRACK, AF_SAMPFMT_TWOSCOMP, 16);
    for (int block = 0; block < 3; block++) {
        int frames = afReadFrames(file, AF_DEFAULT_TRACK, sound, FRAMES);
        if (frames <= 0) break;
        fwrite(sound, sizeof *sound * channels, frames, stdout);
    }
    return afCloseFile(file);
}
