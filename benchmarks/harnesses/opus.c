#include <stdio.h>
#include "opus.h"
/* Decodes up to four packets, each after a byte that gives its length. An empty packet is a lost one. */
int main(int argc, char **argv) {
    static unsigned char packet[256];
    static opus_int16 sound[2 * 960];
    FILE *file = fopen(argv[1], "rb");
    OpusDecoder *decoder = opus_decoder_create(16000, 2, NULL);
    for (int count = 0, size; count < 4 && (size = getc(file)) >= 0; count++) {
        if (fread(packet, 1, size, file) != size) return 1;
        int samples = opus_decode(decoder, packet, size, sound, size ? 960 : 160, 0);
        if (samples < 0) return 1;
        fwrite(sound, 4, samples, stdout);
    }
    return 0;
}
