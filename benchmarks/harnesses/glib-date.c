/* Parses a date and time in the format of ISO 8601. */
#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = g_strndup((const char *)data, size);
    GDateTime *time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (time) g_date_time_unref(time);
    g_free(text);
    return 0;
}
