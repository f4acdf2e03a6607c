#include <stdio.h>
#include "xmp.h"
#include "format.h"
extern const struct format_loader libxmp_loader_xm, libxmp_loader_it;
const struct format_loader *const format_loaders[] = {&libxmp_loader_xm, &libxmp_loader_it, NULL};
const char *const *format_list(void) { return NULL; }
int main(int argc, char **argv) {
    static char data[8192], sound[512];
    xmp_context player = xmp_create_context();
    if (xmp_load_module_from_memory(player, data, fread(data, 1, sizeof data, fopen(argv[1], "rb")))) return 1;
    if (xmp_start_player(player, 4000, XMP_FORMAT_MONO)) return 1;
    struct xmp_frame_info frame;
    for (int count = 0; count < 8 && !xmp_play_frame(player); count++) {
        xmp_get_frame_info(player, &frame);
        printf("%d %d\n", frame.time, frame.total_time);
        fwrite(frame.buffer, 1, frame.buffer_size, stdout);
    }
    return 0;
}
