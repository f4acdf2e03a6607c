/* Reads the start of each stream of a compound file, as catdoc, xls2csv and catppt do. */
#include <stdint.h>
#include <stdio.h>

#include "ole.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char stream[4096];
    FILE *file = size ? fmemopen((void *)data, size, "rb") : NULL;
    if (!file) return 0;
    if (ole_init(file, NULL, 0)) {
        for (FILE *entry; (entry = ole_readdir(file)); ole_close(entry))
            if (ole_open(entry) >= 0) ole_read(stream, 1, sizeof stream, entry);
    }
    ole_finish();
    fclose(file);
    return 0;
}
