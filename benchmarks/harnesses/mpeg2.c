#include <inttypes.h>
#include <stdio.h>
#include "mpeg2.h"
int main(int argc, char **argv) {
    static uint8_t data[2048];
    size_t size = fread(data, 1, sizeof data, fopen(argv[1], "rb"));
    mpeg2dec_t *decoder = mpeg2_init();
    const mpeg2_info_t *info = mpeg2_info(decoder);
    mpeg2_buffer(decoder, data, data + size);
    for (mpeg2_state_t state; (state = mpeg2_parse(decoder)) != STATE_BUFFER;) {
        const mpeg2_sequence_t *video = info->sequence;
        if (video && (video->width > 64 || video->height > 64)) return 1;
        if (state == STATE_SEQUENCE) printf("%u %u %u\n", video->byte_rate, video->pixel_width, video->frame_period);
        if ((state == STATE_SLICE || state == STATE_END) && video && info->display_fbuf)
            fwrite(info->display_fbuf->buf[0], video->width, video->height, stdout);
    }
    return 0;
}
