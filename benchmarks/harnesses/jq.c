/* Parses each JSON value of the input, and writes it back into a string, as `jq tojson` does. */
#include <stdint.h>

#include "jv.h"

/* The parser takes a length as an int, so a long input goes to it in pieces. */
enum { PIECE = 1 << 28 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    jv_parser *parser = jv_parser_new(0);
    int has_failed = 0;
    for (size_t at = 0; at < size && !has_failed; at += PIECE) {
        int has_more = size - at > PIECE;
        jv_parser_set_buf(parser, (const char *)data + at, has_more ? PIECE : (int)(size - at), has_more);
        jv value;
        while (jv_is_valid(value = jv_parser_next(parser))) jv_free(jv_dump_string(value, 0));
        has_failed = jv_invalid_has_msg(value);
    }
    jv_parser_free(parser);
    return 0;
}
