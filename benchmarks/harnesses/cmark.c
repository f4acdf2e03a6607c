/* Renders Markdown as HTML, with GitHub's extensions. */
#include <stdint.h>
#include <stdlib.h>

#include "cmark-gfm-core-extensions.h"

static const char *const EXTENSIONS[] = {"table", "strikethrough", "autolink", "tagfilter", "tasklist", NULL};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cmark_gfm_core_extensions_ensure_registered();
    cmark_parser *parser = cmark_parser_new(CMARK_OPT_DEFAULT);
    for (const char *const *name = EXTENSIONS; *name; name++)
        cmark_parser_attach_syntax_extension(parser, cmark_find_syntax_extension(*name));
    cmark_parser_feed(parser, (const char *)data, size);
    cmark_node *document = cmark_parser_finish(parser);
    free(cmark_render_html(document, CMARK_OPT_DEFAULT, cmark_parser_get_syntax_extensions(parser)));
    cmark_node_free(document);
    cmark_parser_free(parser);
    return 0;
}
