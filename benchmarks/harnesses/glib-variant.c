/* Parses a value in GVariant's text format. */
#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    GVariant *value = size ? g_variant_parse(NULL, text, text + size, NULL, NULL) : NULL;
    if (value) g_variant_unref(value);
    return 0;
}
