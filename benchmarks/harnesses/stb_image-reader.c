#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_SIMD
#include "stb_image.h"
int main(int argc, char **argv) {
    int width, height, channels;
    unsigned char *pixels = argc > 1 ? stbi_load(argv[1], &width, &height, &channels, 0) : NULL;
    if (!pixels) return 1;
    printf("%d %d %d\n", width, height, channels);
    fwrite(pixels, channels, (size_t)width * height, stdout);
    return 0;
}
