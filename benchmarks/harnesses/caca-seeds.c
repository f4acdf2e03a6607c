/* A canvas of one frame, and one of two. */
#include <stdio.h>

#include "caca.h"

static void save(caca_canvas_t *canvas, const char *name) {
    size_t size;
    void *data = caca_export_canvas_to_memory(canvas, "caca", &size);
    FILE *file = fopen(name, "wb");
    fwrite(data, 1, size, file);
    fclose(file);
}

int main(void) {
    caca_canvas_t *canvas = caca_create_canvas(6, 2);
    caca_put_str(canvas, 0, 0, "Hello");
    save(canvas, "one.caca");
    caca_create_frame(canvas, 1);
    save(canvas, "two.caca");
    return 0;
}
