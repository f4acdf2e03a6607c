/* Composes the query of a URI from a form, which has a line NAME=VALUE or NAME for each field. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <uriparser/Uri.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *form = strndup((const char *)data, size), *query;
    UriQueryListA *fields = NULL, **last = &fields;
    for (char *rest = form, *line; (line = strsep(&rest, "\n"));) {
        if (!*line) continue;
        if (!(*last = calloc(1, sizeof **last))) break;
        (*last)->key = strsep(&line, "=");
        (*last)->value = line;
        last = &(*last)->next;
    }
    if (uriComposeQueryMallocA(&query, fields) == URI_SUCCESS) free(query);
    for (UriQueryListA *next; fields; fields = next) {
        next = fields->next;
        free(fields);
    }
    free(form);
    return 0;
}
