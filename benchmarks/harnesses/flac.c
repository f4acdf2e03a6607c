#include <stdio.h>
#include <stdlib.h>
#include "FLAC/stream_decoder.h"
#include "FLAC/stream_encoder.h"
static FLAC__StreamDecoderWriteStatus play(const FLAC__StreamDecoder *decoder, const FLAC__Frame *frame,
                                           const FLAC__int32 *const sound[], void *unused) {
    for (unsigned at = 0; at < frame->header.channels; at++) fwrite(sound[at], 4, frame->header.blocksize, stdout);
    return FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE;
}
static void complain(const FLAC__StreamDecoder *decoder, FLAC__StreamDecoderErrorStatus status, void *unused) {}
/* Decodes the file that is named. Given a sample size and a predictor order, it writes a sample there. */
int main(int argc, char **argv) {
    if (argc > 2) {
        FLAC__int32 sound[128];
        for (int at = 0; at < 128; at++) sound[at] = __builtin_sin(at / 2 * 0.9) * (9000 + at % 2 * 700) + at * at % 7;
        FLAC__StreamEncoder *encoder = FLAC__stream_encoder_new();
        FLAC__stream_encoder_set_bits_per_sample(encoder, atoi(argv[2]));
        FLAC__stream_encoder_set_max_lpc_order(encoder, atoi(argv[3]));
        FLAC__stream_encoder_set_blocksize(encoder, 32);
        return FLAC__stream_encoder_init_file(encoder, argv[1], NULL, NULL) ||
               !FLAC__stream_encoder_process_interleaved(encoder, sound, 64) || !FLAC__stream_encoder_finish(encoder);
    }
    FLAC__StreamDecoder *decoder = FLAC__stream_decoder_new();
    FLAC__stream_decoder_set_md5_checking(decoder, 1);
    FLAC__stream_decoder_init_file(decoder, argv[1], play, NULL, complain, NULL);
    for (int block = 0; block < 6; block++) FLAC__stream_decoder_process_single(decoder);
    return !FLAC__stream_decoder_finish(decoder);
}
