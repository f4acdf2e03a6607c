/* A gradient in five formats. */
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image_write.h"

enum { SIDE = 16 };

int main(void) {
    unsigned char pixels[SIDE * SIDE * 3];
    for (size_t at = 0; at < sizeof pixels; at++) pixels[at] = at * (at % 3 + 1) / 9;
    FILE *file = fopen("a.ppm", "wb");
    fprintf(file, "P6\n%d %d\n255\n", SIDE, SIDE);
    fwrite(pixels, 1, sizeof pixels, file);
    fclose(file);
    return !(stbi_write_jpg("a.jpg", SIDE, SIDE, 3, pixels, 75) && stbi_write_png("a.png", SIDE, SIDE, 3, pixels, 0) &&
             stbi_write_bmp("a.bmp", SIDE, SIDE, 3, pixels) && stbi_write_tga("a.tga", SIDE, SIDE, 3, pixels));
}
