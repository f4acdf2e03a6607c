/* Parses JSON as a stream, and writes each string and key back with its escapes. */
#include <stdint.h>

#include "api/yajl_gen.h"
#include "api/yajl_parse.h"

static int on_string(void *writer, const unsigned char *text, size_t size) {
    return yajl_gen_string(writer, text, size) == yajl_gen_status_ok;
}

static int on_integer(void *writer, long long value) { return yajl_gen_integer(writer, value) == yajl_gen_status_ok; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    yajl_callbacks callbacks = {.yajl_integer = on_integer, .yajl_string = on_string, .yajl_map_key = on_string};
    yajl_gen writer = yajl_gen_alloc(NULL);
    yajl_gen_array_open(writer);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, writer);
    if (yajl_parse(parser, data, size) != yajl_status_ok || yajl_complete_parse(parser) != yajl_status_ok)
        yajl_free_error(parser, yajl_get_error(parser, 1, data, size));
    yajl_free(parser);
    yajl_gen_free(writer);
    return 0;
}
