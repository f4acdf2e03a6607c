/* Decodes the start of a sound file. */
#include <setjmp.h>

#include "audiofile.h"
#include "af_vfs.h"
#include "memory.h"

enum { FRAMES = 256, MOST_CHANNELS = 8, MOST_SEEKS = 2000 };

static jmp_buf escape;
static int seeks;

static ssize_t fill(AFvirtualfile *file, void *to, size_t count) { return memory_read(to, count); }
static AFfileoffset length(AFvirtualfile *file) { return memory.size; }
static AFfileoffset tell(AFvirtualfile *file) { return memory.at; }
static void destroy(AFvirtualfile *file) {}

/* The library's loops over chunks can be endless, which would measure only how a fuzzer bears hangs. */
static AFfileoffset seek(AFvirtualfile *file, AFfileoffset offset, int is_relative) {
    if (++seeks > MOST_SEEKS) longjmp(escape, 1);
    return memory_seek(offset, is_relative ? SEEK_CUR : SEEK_SET);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static short sound[FRAMES * MOST_CHANNELS];
    memory_open(data, size);
    seeks = 0;
    if (setjmp(escape)) return 0;
    afSetErrorHandler(NULL);
    AFvirtualfile *io = af_virtual_file_new();
    *io = (AFvirtualfile){.read = fill, .length = length, .destroy = destroy, .seek = seek, .tell = tell};
    AFfilehandle file = afOpenVirtualFile(io, "r", NULL);
    if (!file) return 0;
    int channels = afGetChannels(file, AF_DEFAULT_TRACK);
    if (channels > 0 && channels <= MOST_CHANNELS) {
        afSetVirtualSampleFormat(file, AF_DEFAULT_TRACK, AF_SAMPFMT_TWOSCOMP, 16);
        afGetFrameCount(file, AF_DEFAULT_TRACK);
        for (int block = 0; block < 4; block++)
            if (afReadFrames(file, AF_DEFAULT_TRACK, sound, FRAMES) <= 0) break;
    }
    afCloseFile(file);
    return 0;
}
