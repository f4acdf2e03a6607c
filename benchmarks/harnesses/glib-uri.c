/* Turns a file's path into a URI. */
#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *path = g_strndup((const char *)data, size);
    if (path) g_free(g_filename_to_uri(path, NULL, NULL));
    g_free(path);
    return 0;
}
