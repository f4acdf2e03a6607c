/* Parses XML. Expat takes a length as an int, so a long document goes to it in pieces. */
#include <stdint.h>

#include "expat.h"

enum { PIECE = 1 << 28 };

static void start(void *context, const XML_Char *name, const XML_Char **attributes) {}
static void end(void *context, const XML_Char *name) {}
static void text(void *context, const XML_Char *characters, int length) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    XML_Parser parser = XML_ParserCreate(NULL);
    /* The salt is otherwise random, and runs would not repeat. */
    XML_SetHashSalt(parser, 1);
    XML_SetElementHandler(parser, start, end);
    XML_SetCharacterDataHandler(parser, text);
    for (size_t at = 0; at < size; at += PIECE) {
        int is_last = size - at <= PIECE;
        int length = is_last ? (int)(size - at) : PIECE;
        if (XML_Parse(parser, (const char *)data + at, length, is_last) != XML_STATUS_OK) break;
    }
    XML_ParserFree(parser);
    return 0;
}
