"""The programs whose findings the verdicts were tuned on. Their labels are in triage-labels.tsv."""

import math
import re
import shutil
import struct
import wave
from pathlib import Path

from common import CLANG, debian_source, run
from triage_program import Folders, Program, build

IMAGE_READER = r"""#define STB_IMAGE_IMPLEMENTATION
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
"""
SOUND_READER = r"""#include "stb_vorbis.c"
int main(int argc, char **argv) {
    int channels, rate;
    short *samples;
    int count = argc > 1 ? stb_vorbis_decode_filename(argv[1], &channels, &rate, &samples) : -1;
    if (count < 0) return 1;
    printf("%d %d %d\n", count, channels, rate);
    fwrite(samples, sizeof *samples * channels, count, stdout);
    return 0;
}
"""
IMAGE_WRITER = r"""#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image_write.h"
int main(void) {
    unsigned char pixels[8 * 8 * 3];
    for (int at = 0; at < 8 * 8 * 3; at++) pixels[at] = at * (at % 3 + 1) / 3;
    return !(stbi_write_jpg("seed.jpg", 8, 8, 3, pixels, 75) && stbi_write_png("seed.png", 8, 8, 3, pixels, 0) &&
             stbi_write_bmp("seed.bmp", 8, 8, 3, pixels));
}
"""
WAVPACK_FLAGS = '-Iinclude -DPACKAGE_VERSION="0" -DVERSION_OS="Linux"'


def antiword_sources(source: Path) -> str:
    """The files that antiword's makefile lists for Linux."""
    objects = (source / "Makefile.Linux").read_text().partition("OBJS")[2].partition("PROGS")[0]
    return " ".join(f"{name}.c" for name in re.findall(r"(\w+)\.o\b", objects))


def image_seeds(at: Folders) -> None:
    (at.scratch / "writer.c").write_text(IMAGE_WRITER)
    run(CLANG, "-w", f"-I{at.source}", "writer.c", "-lm", "-o", "writer", cwd=at.scratch)
    run(at.scratch / "writer", cwd=at.seeds)


def vorbis_seeds(at: Folders) -> None:
    """The two pages of headers, and the first of sound."""
    pages = (debian_source(at.work, "pygame") / "examples" / "data" / "house_lo.ogg").read_bytes().split(b"OggS")
    (at.seeds / "seed.ogg").write_bytes(b"OggS".join(pages[:4]))


def abc_seeds(at: Folders) -> None:
    shutil.copy(at.source / "samples" / "coleraine.abc", at.seeds)


def midi_seeds(at: Folders) -> None:
    (at.scratch / "tune.abc").write_text("X:1\nT:Scale\nM:4/4\nL:1/8\nQ:1/4=120\nK:G\nGABc d2ef|[G2B2]z2 (3gfe d2|\n")
    encoder = next(each for each in PROGRAMS if each.name == "abc2midi")
    run(build(at.work, encoder), "tune.abc", "-o", at.seeds / "seed.mid", cwd=at.scratch)


def word_seeds(at: Folders) -> None:
    shutil.copy(at.source / "Docs" / "testdoc.doc", at.seeds)


def lha_seeds(at: Folders) -> None:
    for name in ["lha_unix114i/h1_lh5.lzh", "lharc113/lh1.lzh", "pmarc2/pm2.pma"]:
        shutil.copy(at.source / "test" / "archives" / name, at.seeds)


def wavpack_seeds(at: Folders) -> None:
    with wave.open(str(at.scratch / "tone.wav"), "wb") as sound:
        sound.setparams((2, 2, 44100, 0, "NONE", ""))
        sound.writeframes(b"".join(struct.pack("<h", int(9000 * math.sin(step / 9))) for step in range(128)))
    parts = ["wavpack", "riff", "wave64", "caff", "dsdiff", "dsf", "aiff", "utils", "md5", "import_id3"]
    files = [*(f"cli/{part}.c" for part in parts), *sorted(at.source.glob("src/*.c"))]
    run(CLANG, "-w", *WAVPACK_FLAGS.split(), *files, "-lm", "-o", at.scratch / "wavpack", cwd=at.source)
    run(at.scratch / "wavpack", "-q", "tone.wav", "-o", at.seeds / "seed.wv", cwd=at.scratch)


PROGRAMS = [
    Program("stb_image", "libstb", "image_reader.c", "", "@@", 55_000, image_seeds, {"image_reader.c": IMAGE_READER}),
    Program("stb_vorbis", "libstb", "sound_reader.c", "", "@@", 20_000, vorbis_seeds, {"sound_reader.c": SOUND_READER}),
    Program(
        "abc2midi",
        "abcmidi",
        "parseabc.c store.c genmidi.c midifile.c queues.c parser2.c stresspat.c music_utils.c",
        "-DANSILIBS",
        "@@ -o /dev/null",
        45_000,
        abc_seeds,
    ),
    Program("midi2abc", "abcmidi", "midifile.c midi2abc.c", "-DANSILIBS", "-f @@", 50_000, midi_seeds),
    Program(
        "antiword",
        "antiword",
        antiword_sources,
        "-DNDEBUG",
        "@@",
        40_000,
        word_seeds,
        data={"ANTIWORDHOME": "Resources"},
    ),
    Program(
        "lha",
        "lhasa",
        "src/*.c lib/crc16.c lib/ext_header.c lib/lh[1567ax]_*.c lib/l[z]*.c lib/macbinary.c lib/null*.c lib/pm[12]*.c",
        '-I. -Ilib -Ilib/public -DPACKAGE_NAME="Lhasa" -DPACKAGE_VERSION="0"',
        "p @@",
        50_000,
        lha_seeds,
        {"config.h": ""},
    ),
    Program(
        "wvunpack",
        "wavpack",
        "cli/wvunpack.c cli/*_write.c cli/utils.c cli/md5.c src/[!p]*_utils.c src/open_filename.c src/open_legacy.c "
        "src/read_words.c src/tags.c src/unpack.c src/unpack_floats.c src/unpack_seek.c",
        WAVPACK_FLAGS,
        # It adds .wv to a file name that has no extension, so it gets standard input.
        "-q -y - -o -",
        55_000,
        wavpack_seeds,
    ),
]
