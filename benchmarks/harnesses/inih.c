/* Parses an INI file. */
#include <stdint.h>
#include <stdio.h>

#include "ini.h"

static int on_value(void *context, const char *section, const char *name, const char *value) { return 1; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file) return 0;
    ini_parse_file(file, on_value, NULL);
    fclose(file);
    return 0;
}
