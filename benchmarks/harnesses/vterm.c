#include <stdio.h>
#include "vterm.h"
int main(int argc, char **argv) {
    static char data[1024], text[4096];
    size_t size = fread(data, 1, sizeof data, fopen(argv[1], "rb"));
    VTerm *terminal = vterm_new(8, 20);
    vterm_set_utf8(terminal, 1);
    VTermScreen *screen = vterm_obtain_screen(terminal);
    vterm_screen_reset(screen, 1);
    vterm_input_write(terminal, data, size);
    fwrite(text, 1, vterm_screen_get_text(screen, text, sizeof text, (VTermRect){0, 8, 0, 20}), stdout);
    return 0;
}
