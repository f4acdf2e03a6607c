/* Three frames of a moving gradient. */
#include <stdio.h>

#include "theora/theoraenc.h"

enum { SIDE = 16, FRAMES = 3 };

static void save(ogg_packet *packet, FILE *file) {
    fputc(packet->bytes & 255, file);
    fputc(packet->bytes >> 8, file);
    fwrite(packet->packet, 1, packet->bytes, file);
}

int main(void) {
    th_info info;
    th_comment comment;
    ogg_packet packet;
    th_info_init(&info);
    th_comment_init(&comment);
    info.frame_width = info.frame_height = info.pic_width = info.pic_height = SIDE;
    info.fps_numerator = 25;
    info.fps_denominator = 1;
    info.pixel_fmt = TH_PF_444;
    info.quality = 32;
    th_enc_ctx *encoder = th_encode_alloc(&info);
    FILE *file = fopen("gradient", "wb");
    while (th_encode_flushheader(encoder, &comment, &packet) > 0) save(&packet, file);
    for (int frame = 0; frame < FRAMES; frame++) {
        unsigned char pixels[SIDE * SIDE];
        for (int at = 0; at < SIDE * SIDE; at++) pixels[at] = (at % SIDE + frame) * 8 + at / SIDE * 4;
        th_img_plane plane = {SIDE, SIDE, SIDE, pixels};
        th_encode_ycbcr_in(encoder, (th_ycbcr_buffer){plane, plane, plane});
        while (th_encode_packetout(encoder, frame == FRAMES - 1, &packet) > 0) save(&packet, file);
    }
    return fclose(file);
}
