/* Decodes the first frames of an AAC stream, mixed down to stereo. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "neaacdec.h"

enum { LONGEST = 4096, PADDING = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static unsigned char stream[LONGEST + PADDING];
    if (size > LONGEST) size = LONGEST;
    memcpy(stream, data, size);
    memset(stream + size, 0, PADDING);
    NeAACDecHandle decoder = NeAACDecOpen();
    NeAACDecConfigurationPtr settings = NeAACDecGetCurrentConfiguration(decoder);
    settings->downMatrix = 1;
    NeAACDecSetConfiguration(decoder, settings);
    unsigned long rate;
    unsigned char channels;
    long at = NeAACDecInit(decoder, stream, size, &rate, &channels);
    for (int count = 0; count < 3 && at >= 0 && at < size; count++) {
        NeAACDecFrameInfo frame;
        NeAACDecDecode(decoder, &frame, stream + at, size - at);
        if (frame.error) break;
        at += frame.bytesconsumed;
    }
    NeAACDecClose(decoder);
    return 0;
}
