/* Decodes the start of a sound file. */
#include "memory.h"
#include "sndfile.h"

enum { FRAMES = 256, MOST_CHANNELS = 8 };

static sf_count_t length(void *user) { return memory.size; }
static sf_count_t seek(sf_count_t offset, int whence, void *user) { return memory_seek(offset, whence); }
static sf_count_t fill(void *to, sf_count_t count, void *user) { return memory_read(to, count); }
static sf_count_t tell(void *user) { return memory.at; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static short sound[FRAMES * MOST_CHANNELS];
    SF_VIRTUAL_IO io = {length, seek, fill, NULL, tell};
    SF_INFO info = {0};
    memory_open(data, size);
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, NULL);
    if (!file) return 0;
    for (int block = 0; block < 4 && info.channels <= MOST_CHANNELS; block++)
        if (sf_readf_short(file, sound, FRAMES) <= 0) break;
    sf_close(file);
    return 0;
}
