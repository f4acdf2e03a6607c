/* Decodes the first frames of a small video. Each packet follows its length, in two bytes with the low one first. */
#include <stddef.h>
#include <stdint.h>

#include "theora/theoradec.h"

enum { LONGEST_SIDE = 128, MOST_PACKETS = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    th_info info;
    th_comment comment;
    th_setup_info *setup = NULL;
    th_dec_ctx *decoder = NULL;
    th_info_init(&info);
    th_comment_init(&comment);
    for (size_t at = 0, count = 0; count < MOST_PACKETS && at + 2 <= size; count++) {
        size_t length = data[at] | data[at + 1] << 8;
        if (length > size - at - 2) length = size - at - 2;
        ogg_packet packet = {.packet = (unsigned char *)data + at + 2, .bytes = length, .b_o_s = !count};
        at += 2 + length;
        if (!decoder) {
            int is_header = th_decode_headerin(&info, &comment, &setup, &packet);
            if (is_header > 0) continue;
            if (is_header < 0 || info.frame_width > LONGEST_SIDE || info.frame_height > LONGEST_SIDE) break;
            if (!(decoder = th_decode_alloc(&info, setup))) break;
        }
        th_decode_packetin(decoder, &packet, NULL);
    }
    th_decode_free(decoder);
    th_setup_free(setup);
    th_comment_clear(&comment);
    return 0;
}
