/* Renders Markdown as HTML, with GitHub's extensions. */
#include <stddef.h>
#include <stdint.h>

#include "md4c-html.h"

static void discard(const MD_CHAR *text, MD_SIZE size, void *context) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == (MD_SIZE)size) md_html((const char *)data, size, discard, NULL, MD_DIALECT_GITHUB, 0);
    return 0;
}
