/* Converts the start of a sound file to AIFF and to WAV. */
#include <stdint.h>
#include <stdlib.h>

#include "sox.h"

enum { BLOCKS = 4, FRAMES = 64, MOST_CHANNELS = 8 };

static void convert(sox_format_t *from, const char *type, const sox_sample_t *sound, size_t count) {
    char *written = NULL;
    size_t size;
    sox_format_t *to = sox_open_memstream_write(&written, &size, &from->signal, NULL, type, NULL);
    if (to) {
        sox_write(to, sound, count);
        sox_close(to);
    }
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Some readers round the count up. */
    static sox_sample_t sound[(BLOCKS + 1) * FRAMES * MOST_CHANNELS];
    sox_get_globals()->verbosity = 0;
    sox_format_t *file = size ? sox_open_mem_read((void *)data, size, NULL, NULL, NULL) : NULL;
    if (!file) return 0;
    size_t channels = file->signal.channels;
    size_t count = 0;
    for (int block = 0; block < BLOCKS && channels <= MOST_CHANNELS; block++) {
        size_t got = sox_read(file, sound + count, FRAMES * channels);
        if (!got || got > FRAMES * MOST_CHANNELS) break;
        count += got;
    }
    convert(file, "aiff", sound, count);
    convert(file, "wav", sound, count);
    sox_close(file);
    return 0;
}
