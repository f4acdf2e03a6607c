/* A `main` that gives a harness all of standard input. That may be a pipe, whose size is not known. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEP = 1 << 26 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(void) {
    uint8_t *data = NULL;
    size_t size = 0;
    while (!feof(stdin)) {
        data = realloc(data, size + STEP);
        if (!data || ferror(stdin)) return 2;
        size += fread(data + size, 1, STEP, stdin);
    }
    LLVMFuzzerTestOneInput(data, size);
    free(data);
    return 0;
}
