/* Runs a script, within a limit on its memory. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "mujs.h"

enum { LONGEST = 4096, LARGEST_BLOCK = 1 << 24 };

static void *allocate(void *context, void *block, int size) {
    if (size != 0) return size > 0 && size < LARGEST_BLOCK ? realloc(block, size) : NULL;
    free(block);
    return NULL;
}

static void ignore(js_State *state, const char *message) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *script = strndup((const char *)data, size < LONGEST ? size : LONGEST);
    js_State *state = js_newstate(allocate, NULL, 0);
    js_setreport(state, ignore);
    js_dostring(state, script);
    js_freestate(state);
    free(script);
    return 0;
}
