/* Reads an archive's entries, and the start of each one's data. */
#include <stdint.h>

#include "archive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    char start[4096];
    archive_read_support_format_7zip(archive);
    archive_read_support_format_iso9660(archive);
    archive_read_support_format_lha(archive);
    archive_read_support_format_rar(archive);
    if (archive_read_open_memory(archive, data, size) == ARCHIVE_OK)
        for (int left = 100; left; left--) {
            int status = archive_read_next_header(archive, &entry);
            if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
            if (archive_read_data(archive, start, sizeof start) == ARCHIVE_FATAL) break;
        }
    archive_read_free(archive);
    return 0;
}
