#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image_write.h"
int main(void) {
    unsigned char pixels[8 * 8 * 3];
    for (int at = 0; at < 8 * 8 * 3; at++) pixels[at] = at * (at % 3 + 1) / 3;
    return !(stbi_write_jpg("seed.jpg", 8, 8, 3, pixels, 75) && stbi_write_png("seed.png", 8, 8, 3, pixels, 0) &&
             stbi_write_bmp("seed.bmp", 8, 8, 3, pixels));
}
