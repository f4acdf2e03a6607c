/* A tone in each format that SoX both writes and reads from memory, and in two more codings of WAV. */
#include "sox.h"
#include "tone.h"

static void record(const char *name, sox_encoding_t coding) {
    sox_signalinfo_t signal = {.rate = TONE_RATE, .channels = 1, .precision = 16, .length = 2 * TONE_FRAMES};
    sox_encodinginfo_t encoding;
    sox_init_encodinginfo(&encoding);
    encoding.encoding = coding;
    sox_sample_t sound[2 * TONE_FRAMES];
    for (int frame = 0; frame < 2 * TONE_FRAMES; frame++) sound[frame] = tone(frame) * 65536;
    sox_format_t *file = sox_open_write(name, &signal, &encoding, NULL, NULL, NULL);
    sox_write(file, sound, 2 * TONE_FRAMES);
    sox_close(file);
}

int main(void) {
    const char *names[] = {"a.aifc", "a.aiff", "a.au",  "a.avr", "a.hcom", "a.maud", "a.prc",
                           "a.sf",   "a.sndt", "a.sox", "a.sph", "a.voc",  "a.wav",  "a.wve"};
    sox_get_globals()->repeatable = sox_true;
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) record(names[at], SOX_ENCODING_UNKNOWN);
    record("ima.wav", SOX_ENCODING_IMA_ADPCM);
    record("ms.wav", SOX_ENCODING_MS_ADPCM);
    return 0;
}
