#include <stdio.h>
#include <freetype/freetype.h>
int main(int argc, char **argv) {
    FT_Library library;
    FT_Face face;
    if (argc < 2 || FT_Init_FreeType(&library) || FT_New_Face(library, argv[1], 0, &face)) return 1;
    if (FT_Set_Pixel_Sizes(face, 0, 16)) return 1;
    printf("%ld %ld %ld\n", face->size->metrics.ascender, face->size->metrics.descender, face->size->metrics.height);
    for (int letter = 'A'; letter <= 'C'; letter++) {
        if (FT_Load_Char(face, letter, FT_LOAD_RENDER)) continue;
        FT_GlyphSlot glyph = face->glyph;
        printf("%d %d %ld %u\n", glyph->bitmap_left, glyph->bitmap_top, glyph->advance.x, glyph->bitmap.width);
        fwrite(glyph->bitmap.buffer, glyph->bitmap.pitch, glyph->bitmap.rows, stdout);
    }
    return 0;
}
