/* Parses CSV, and measures each field as it would be written with quotes. */
#include <stdint.h>

#include "csv.h"

static void on_field(void *text, size_t size, void *context) { csv_write(NULL, 0, text, size); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_parse(&parser, data, size, on_field, NULL, NULL);
    csv_fini(&parser, on_field, NULL, NULL);
    csv_free(&parser);
    return 0;
}
