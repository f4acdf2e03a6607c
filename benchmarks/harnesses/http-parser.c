/* Parses HTTP requests, and the parts of their URLs. */
#include <stdint.h>

#include "http_parser.h"

static int on_url(http_parser *parser, const char *text, size_t size) {
    struct http_parser_url url;
    http_parser_url_init(&url);
    http_parser_parse_url(text, size, parser->method == HTTP_CONNECT, &url);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    http_parser parser;
    http_parser_settings settings = {.on_url = on_url};
    http_parser_init(&parser, HTTP_REQUEST);
    http_parser_execute(&parser, &settings, (const char *)data, size);
    return 0;
}
