/* Stores a file's name as an attribute, and gets its printable form. */
#include <gio/gio.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *name = g_strndup((const char *)data, size);
    if (!name) return 0;
    GFileInfo *info = g_file_info_new();
    g_file_info_set_name(info, name);
    g_free(name);
    g_free(g_file_info_get_attribute_as_string(info, G_FILE_ATTRIBUTE_STANDARD_NAME));
    g_object_unref(info);
    return 0;
}
