/* Parses XML into a tree, with the option that programs set to accept large documents. */
#include <limits.h>
#include <stdint.h>

#include <libxml/parser.h>

static void ignore(void *context, const char *format, ...) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > INT_MAX) return 0;
    xmlSetGenericErrorFunc(NULL, ignore);
    xmlFreeDoc(xmlReadMemory((const char *)data, (int)size, NULL, NULL, XML_PARSE_HUGE | XML_PARSE_NONET));
    return 0;
}
