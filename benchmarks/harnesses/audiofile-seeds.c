/* A tone in six containers and five codings. */
#include "audiofile.h"
#include "tone.h"

static void record(const char *name, int format, int compression) {
    AFfilesetup setup = afNewFileSetup();
    afInitFileFormat(setup, format);
    afInitChannels(setup, AF_DEFAULT_TRACK, 1);
    afInitRate(setup, AF_DEFAULT_TRACK, TONE_RATE);
    afInitSampleFormat(setup, AF_DEFAULT_TRACK, AF_SAMPFMT_TWOSCOMP, 16);
    afInitCompression(setup, AF_DEFAULT_TRACK, compression);
    short sound[TONE_FRAMES];
    for (int frame = 0; frame < TONE_FRAMES; frame++) sound[frame] = tone(frame);
    AFfilehandle file = afOpenFile(name, "w", setup);
    afWriteFrames(file, AF_DEFAULT_TRACK, sound, TONE_FRAMES);
    afCloseFile(file);
}

int main(void) {
    record("pcm.wav", AF_FILE_WAVE, AF_COMPRESSION_NONE);
    record("ima.wav", AF_FILE_WAVE, AF_COMPRESSION_IMA);
    record("ms.wav", AF_FILE_WAVE, AF_COMPRESSION_MS_ADPCM);
    record("pcm.aiff", AF_FILE_AIFF, AF_COMPRESSION_NONE);
    record("ulaw.au", AF_FILE_NEXTSND, AF_COMPRESSION_G711_ULAW);
    record("alac.caf", AF_FILE_CAF, AF_COMPRESSION_ALAC);
    record("pcm.voc", AF_FILE_VOC, AF_COMPRESSION_NONE);
    record("pcm.nist", AF_FILE_NIST_SPHERE, AF_COMPRESSION_NONE);
    return 0;
}
