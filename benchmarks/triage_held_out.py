"""Programs that the verdicts were not tuned on. Their labels are in triage-held-out-labels.tsv."""

import bz2
import math
import shutil
import struct
import zipfile

from common import debian_source
from triage_program import Folders, Program

TEXT = b"".join(b"%d green bottles hanging on the wall,\n" % count for count in range(10, 0, -1)) + b"-" * 40

CABINET_READER = r"""#include <stdio.h>
#include "mspack.h"
int main(int argc, char **argv) {
    struct mscab_decompressor *reader = mspack_create_cab_decompressor(NULL);
    struct mscabd_cabinet *cabinet = argc > 1 ? reader->open(reader, argv[1]) : NULL;
    if (!cabinet) return 1;
    /* As cabextract -f: a wrong checksum is only a warning. */
    reader->set_param(reader, MSCABD_PARAM_FIXMSZIP, 1);
    reader->set_param(reader, MSCABD_PARAM_SALVAGE, 1);
    for (struct mscabd_file *file = cabinet->files; file; file = file->next) {
        printf("%s %u %d-%d-%d\n", file->filename, file->length, file->date_y, file->date_m, file->date_d);
        printf("%d\n", reader->extract(reader, file, "/dev/stdout"));
    }
    return 0;
}
"""
FONT_READER = r"""#include <stdio.h>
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
"""
FONT_MODULES = """FT_USE_MODULE(FT_Driver_ClassRec, cff_driver_class)
FT_USE_MODULE(FT_Module_Class, psaux_module_class)
FT_USE_MODULE(FT_Module_Class, psnames_module_class)
FT_USE_MODULE(FT_Module_Class, sfnt_module_class)
FT_USE_MODULE(FT_Renderer_Class, ft_smooth_renderer_class)
"""
FONT_OPTIONS = """#include <freetype/config/ftoption.h>
#undef FT_CONFIG_OPTION_USE_ZLIB
#undef FT_CONFIG_OPTION_MAC_FONTS
#undef FT_CONFIG_OPTION_SVG
#undef TT_CONFIG_OPTION_GX_VAR_SUPPORT
#undef TT_CONFIG_OPTION_COLOR_LAYERS
#undef TT_CONFIG_OPTION_EMBEDDED_BITMAPS
"""
GIFSICLE_CONFIG = """#include <stddef.h>
#include <stdint.h>
#define HAVE_INTTYPES_H 1
#define HAVE_INT64_T 1
#define HAVE_UINT64_T 1
#define HAVE_UINTPTR_T 1
#define HAVE_POW 1
#define HAVE_STRERROR 1
#define HAVE_STRTOUL 1
#define HAVE_UNISTD_H 1
#define SIZEOF_UNSIGNED_INT 4
#define SIZEOF_UNSIGNED_LONG 8
#define SIZEOF_VOID_P 8
#define PATHNAME_SEPARATOR '/'
#define RANDOM random
#define VERSION "0"
#define GIF_ALLOCATOR_DEFINED 1
#define Gif_Free free
"""
# Programs run in the folder `scratch`, which is beside `src`.
CATDOC_CONFIG = """#define HAVE_STRDUP 1
#define HAVE_STRFTIME 1
#define HAVE_UNISTD_H 1
#define HAVE_STDINT_H 1
#define SOURCE_CHARSET "cp1252"
#define TARGET_CHARSET "utf-8"
#define SPEC_EXT ".spc"
#define REPL_EXT ".rpl"
#define UNKNOWN_CHAR "?"
#define CATDOC_VERSION "0"
#define SYSTEMRC "/dev/null"
#define USERRC ".catdocrc"
#define CHARSETPATH "../src/catdoc/charsets"
"""
BITMAP_FONT = """STARTFONT 2.1
FONT -misc-small-medium-r-normal--4-40-75-75-c-40-iso8859-1
SIZE 4 75 75
FONTBOUNDINGBOX 4 4 0 -1
STARTPROPERTIES 3
FONT_ASCENT 3
FONT_DESCENT 1
AVERAGE_WIDTH 40
ENDPROPERTIES
CHARS 1
STARTCHAR A
ENCODING 65
SWIDTH 960 0
DWIDTH 4 0
BBX 3 3 0 0
BITMAP
40
E0
A0
ENDCHAR
ENDFONT
"""


def gif_seeds(at: Folders) -> None:
    shutil.copy(at.source / "logo1.gif", at.seeds)


def speech_seeds(at: Folders) -> None:
    """Two frames of a tone, in Sun's format."""
    samples = b"".join(struct.pack(">h", int(9000 * math.sin(step / 3))) for step in range(320))
    (at.seeds / "tone.au").write_bytes(struct.pack(">4s5I", b".snd", 24, len(samples), 3, 8000, 1) + samples)


def zip_seeds(at: Folders) -> None:
    shutil.copy(at.source / "testmake.zip", at.seeds)
    with zipfile.ZipFile(at.seeds / "seed.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("stored.txt"), TEXT[:40])
        archive.writestr(zipfile.ZipInfo("deflated.txt"), TEXT, zipfile.ZIP_DEFLATED)


def cabinet_seeds(at: Folders) -> None:
    for name in ["mszip_lzx_qtm.cab", "normal_2files_2folders.cab"]:
        shutil.copy(at.source / "test" / "test_files" / "cabd" / name, at.seeds)


def bzip2_seeds(at: Folders) -> None:
    (at.seeds / "seed.bz2").write_bytes(bz2.compress(TEXT, 1))


def font_seeds(at: Folders) -> None:
    shutil.copy(debian_source(at.work, "pygame") / "test" / "fixtures" / "fonts" / "PyGameMono.otf", at.seeds)


def sheet_seeds(at: Folders) -> None:
    """A workbook of a string, three numbers and a date, as the only stream of a compound file."""
    records = [
        (0x809, struct.pack("<4H2I", 0x600, 5, 3515, 1996, 0, 6)),
        (0x0E0, struct.pack("<2H16x", 0, 0)),
        (0x0E0, struct.pack("<2H16x", 0, 14)),
        (0x0FC, struct.pack("<2IHB", 1, 1, 5, 0) + b"Total"),
        (0x00A, b""),
        (0x809, struct.pack("<4H2I", 0x600, 16, 3515, 1996, 0, 6)),
        (0x0FD, struct.pack("<3HI", 0, 0, 0, 0)),
        (0x203, struct.pack("<3Hd", 0, 1, 0, 2.5)),
        (0x0BD, struct.pack("<2HHIHIH", 1, 0, 0, 7 << 2 | 2, 0, 9 << 2 | 2, 1)),
        (0x27E, struct.pack("<3HI", 2, 0, 1, 44000 << 2 | 2)),
        (0x00A, b""),
    ]
    book = b"".join(struct.pack("<2H", kind, len(body)) + body for kind, body in records).ljust(256, b"\0")

    def entry(name: str, kind: int, child: int, start: int, size: int) -> bytes:
        wide = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36x2i4x", wide, len(wide), kind, 1, -1, -1, child, start, size)

    magic = bytes.fromhex("d0cf11e0a1b11ae1")
    sectors = [
        struct.pack("<8s16x5H10x8i", magic, 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, 2, 1, -2, 0) + bytes(4),
        struct.pack("<4i", -3, -2, -2, -2),
        (entry("Root Entry", 5, 1, 3, len(book)) + entry("Workbook", 2, -1, 0, len(book))).ljust(512, b"\0"),
        struct.pack("<4i", 1, 2, 3, -2),
        book,
    ]
    (at.seeds / "seed.xls").write_bytes(b"".join(sector.ljust(512, b"\xff") for sector in sectors))


def bitmap_font_seeds(at: Folders) -> None:
    (at.seeds / "seed.bdf").write_text(BITMAP_FONT)


PROGRAMS = [
    Program(
        "gifsicle",
        "gifsicle",
        "src/clp.c src/fmalloc.c src/giffunc.c src/gifread.c src/gifsicle.c src/gifunopt.c src/gifwrite.c src/merge.c "
        "src/optimize.c src/quantize.c src/support.c src/xform.c",
        "-I. -Iinclude -DHAVE_CONFIG_H",
        "-O2 --colors 16 --scale 0.5 @@ -o -",
        10_000,
        gif_seeds,
        {"config.h": GIFSICLE_CONFIG},
    ),
    Program(
        "toast",
        "libgsm",
        "src/*.c",
        "-Iinc -DSASR -DWAV49 -DNeedFunctionPrototypes=1",
        "-s -c",
        40_000,
        speech_seeds,
    ),
    Program(
        "unzip",
        "unzip",
        "unzip.c crc32.c crypt.c envargs.c explode.c extract.c fileio.c globals.c inflate.c list.c match.c process.c "
        "ttyio.c unreduce.c unshrink.c zipinfo.c unix/unix.c",
        "-I. -DUNIX -DLARGE_FILE_SUPPORT -DUNICODE_SUPPORT -DUNICODE_WCHAR -DUTF8_MAYBE_NATIVE -DNO_LCHMOD",
        # With a password, it never asks the terminal for one.
        "-c -P word @@",
        16_000,
        zip_seeds,
    ),
    Program(
        "cabinet",
        "libmspack",
        "cabinet_reader.c mspack/cabd.c mspack/lzxd.c mspack/mszipd.c mspack/qtmd.c mspack/system.c",
        "-Imspack -DHAVE_INTTYPES_H -DSIZEOF_OFF_T=8",
        "@@",
        20_000,
        cabinet_seeds,
        {"cabinet_reader.c": CABINET_READER},
    ),
    Program(
        "bzip2",
        "bzip2",
        "bzip2.c blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c",
        "",
        "-d -c",
        40_000,
        bzip2_seeds,
    ),
    Program(
        "freetype",
        "freetype",
        "font_reader.c src/base/ftbase.c src/base/ftbitmap.c src/base/ftdebug.c src/base/ftinit.c src/base/ftsystem.c "
        "src/cff/cff.c src/psaux/psaux.c src/psnames/psnames.c src/sfnt/sfnt.c src/smooth/smooth.c",
        "-I. -Iinclude -DFT2_BUILD_LIBRARY -DFT_CONFIG_MODULES_H=<modules.h> -DFT_CONFIG_OPTIONS_H=<options.h>",
        "@@",
        20_000,
        font_seeds,
        {"font_reader.c": FONT_READER, "modules.h": FONT_MODULES, "options.h": FONT_OPTIONS},
    ),
    Program(
        "xls2csv",
        "catdoc",
        "src/xls*.c src/sheet.c src/charsets.c src/substmap.c src/*util.c src/numutils.c src/ole.c",
        "-Isrc -DHAVE_CONFIG_H",
        "@@",
        30_000,
        sheet_seeds,
        {"src/config.h": CATDOC_CONFIG},
    ),
    Program(
        "bdfresize",
        "bdfresize",
        "bdfresize.c charresize.c",
        '-DVERSION="0" -DSTDC_HEADERS -include stdlib.h',
        "-f 3/2 @@",
        40_000,
        bitmap_font_seeds,
    ),
]
