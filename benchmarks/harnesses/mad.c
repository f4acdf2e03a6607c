/* Decodes the first frames of an MPEG audio stream. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "frame.h"
#include "stream.h"
#include "synth.h"

enum { LONGEST = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static unsigned char padded[LONGEST + MAD_BUFFER_GUARD];
    static struct mad_stream stream;
    static struct mad_frame frame;
    static struct mad_synth synth;
    if (size > LONGEST) size = LONGEST;
    memcpy(padded, data, size);
    memset(padded + size, 0, MAD_BUFFER_GUARD);
    mad_stream_init(&stream);
    mad_frame_init(&frame);
    mad_synth_init(&synth);
    mad_stream_buffer(&stream, padded, size + MAD_BUFFER_GUARD);
    for (int count = 0; count < 4; count++) {
        if (mad_frame_decode(&frame, &stream) == 0) mad_synth_frame(&synth, &frame);
        else if (!MAD_RECOVERABLE(stream.error)) break;
    }
    mad_frame_finish(&frame);
    mad_stream_finish(&stream);
    return 0;
}
