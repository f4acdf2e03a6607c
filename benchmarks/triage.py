#!/usr/bin/env python3
"""Verdicts on programs that were not used for tuning, scored against the labels in triage-labels.tsv."""

import json
import math
import re
import shutil
import struct
import wave
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from common import BRINK, BRINK_CC, CLANG, debian_source, fresh, main, report, run, table

THRESHOLDS = [0.95, 0.70]
FUZZ_OPTIONS = ["--checks", "integer", "--seed", "1", "--timeout", "250", "--memory", "256"]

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
READERS = {"image_reader.c": IMAGE_READER, "sound_reader.c": SOUND_READER}
IMAGE_WRITER = r"""#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image_write.h"
int main(void) {
    unsigned char pixels[8 * 8 * 3];
    for (int at = 0; at < 8 * 8 * 3; at++) pixels[at] = at * (at % 3 + 1) / 3;
    return !(stbi_write_jpg("seed.jpg", 8, 8, 3, pixels, 75) && stbi_write_png("seed.png", 8, 8, 3, pixels, 0) &&
             stbi_write_bmp("seed.bmp", 8, 8, 3, pixels));
}
"""


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    # Patterns within the package. The compiler runs there, so findings name their files relative to it.
    sources: str
    flags: str
    arguments: str
    # Between half a minute's worth and a minute's.
    runs: int


PROGRAMS = [
    Program("stb_image", "libstb", "image_reader.c", "", "@@", 55_000),
    Program("stb_vorbis", "libstb", "sound_reader.c", "", "@@", 20_000),
    Program(
        "abc2midi",
        "abcmidi",
        "parseabc.c store.c genmidi.c midifile.c queues.c parser2.c stresspat.c music_utils.c",
        "-DANSILIBS",
        "@@ -o /dev/null",
        45_000,
    ),
    Program("midi2abc", "abcmidi", "midifile.c midi2abc.c", "-DANSILIBS", "-f @@", 50_000),
    Program("antiword", "antiword", "", "-DNDEBUG", "@@", 40_000),
    Program(
        "lha",
        "lhasa",
        "src/*.c lib/crc16.c lib/ext_header.c lib/lh[1567ax]_*.c lib/l[z]*.c lib/macbinary.c lib/null*.c lib/pm[12]*.c",
        '-I. -Ilib -Ilib/public -DPACKAGE_NAME="Lhasa" -DPACKAGE_VERSION="0"',
        "p @@",
        50_000,
    ),
    Program(
        "wvunpack",
        "wavpack",
        "cli/wvunpack.c cli/*_write.c cli/utils.c cli/md5.c src/*_utils.c src/open_filename.c src/open_legacy.c "
        "src/read_words.c src/tags.c src/unpack.c src/unpack_floats.c src/unpack_seek.c",
        '-Iinclude -DPACKAGE_VERSION="0" -DVERSION_OS="Linux"',
        # It adds .wv to a file name that has no extension, so it gets standard input.
        "-q -y - -o -",
        55_000,
    ),
]


def build(work: Path, program: Program) -> Path:
    """Compiles a program directly, which is much quicker than its configure script."""
    binary = work / "bin" / program.name
    if not binary.exists():
        source = debian_source(work, program.package)
        if program.sources in READERS:
            (source / program.sources).write_text(READERS[program.sources])
        files = [
            path.relative_to(source) for pattern in program.sources.split() for path in sorted(source.glob(pattern))
        ]
        if program.name == "antiword":
            files = [Path(f"{name}.c") for name in re.findall(r"(\w+)\.o\b", makefile_objects(source))]
        elif program.name == "lha":
            (source / "config.h").touch()
        elif program.name == "wvunpack":
            files.remove(Path("src/pack_utils.c"))
        binary.parent.mkdir(exist_ok=True)
        print(run(BRINK_CC, "-O1", "-g", "-w", *program.flags.split(), *files, "-lm", "-o", binary, cwd=source), end="")
    return binary


def makefile_objects(source: Path) -> str:
    """The object files that antiword's makefile lists for Linux."""
    return (source / "Makefile.Linux").read_text().partition("OBJS")[2].partition("PROGS")[0]


def seeds(work: Path, program: Program) -> Path:
    """A folder of small ordinary inputs, taken from a package or written by the program's own encoder."""
    folder = work / "seeds" / program.name
    if folder.is_dir():
        return folder
    source, made, scratch = debian_source(work, program.package), fresh(work / "new-seeds"), fresh(work / "scratch")
    if program.name == "stb_image":
        (scratch / "writer.c").write_text(IMAGE_WRITER)
        run(CLANG, "-w", f"-I{source}", "writer.c", "-lm", "-o", "writer", cwd=scratch)
        run(scratch / "writer", cwd=made)
    elif program.name == "stb_vorbis":
        # The two pages of headers, and the first of sound.
        pages = (debian_source(work, "pygame") / "examples" / "data" / "house_lo.ogg").read_bytes().split(b"OggS")
        (made / "seed.ogg").write_bytes(b"OggS".join(pages[:4]))
    elif program.name == "abc2midi":
        shutil.copy(source / "samples" / "coleraine.abc", made)
    elif program.name == "midi2abc":
        (scratch / "tune.abc").write_text("X:1\nT:Scale\nM:4/4\nL:1/8\nQ:1/4=120\nK:G\nGABc d2ef|[G2B2]z2 (3gfe d2|\n")
        encoder = next(each for each in PROGRAMS if each.name == "abc2midi")
        run(build(work, encoder), "tune.abc", "-o", made / "seed.mid", cwd=scratch)
    elif program.name == "antiword":
        shutil.copy(source / "Docs" / "testdoc.doc", made)
    elif program.name == "lha":
        for name in ["lha_unix114i/h1_lh5.lzh", "lharc113/lh1.lzh", "pmarc2/pm2.pma"]:
            shutil.copy(source / "test" / "archives" / name, made)
    else:
        with wave.open(str(scratch / "tone.wav"), "wb") as sound:
            sound.setparams((2, 2, 44100, 0, "NONE", ""))
            sound.writeframes(b"".join(struct.pack("<h", int(9000 * math.sin(at / 9))) for at in range(128)))
        parts = ["wavpack", "riff", "wave64", "caff", "dsdiff", "dsf", "aiff", "utils", "md5", "import_id3"]
        files = [*(f"cli/{part}.c" for part in parts), *sorted(source.glob("src/*.c"))]
        run(CLANG, "-w", *program.flags.split(), *files, "-lm", "-o", scratch / "wavpack", cwd=source)
        run(scratch / "wavpack", "-q", "tone.wav", "-o", made / "seed.wv", cwd=scratch)
    folder.parent.mkdir(exist_ok=True)
    return made.rename(folder)


def campaigns(work: Path) -> None:
    """Fuzzes each program, one at a time. A campaign that is already in the work folder is kept."""
    for program in PROGRAMS:
        out = work / "out" / program.name
        if not out.exists():
            fuzz(work, program, out, "--execs", program.runs)
        print(f"{program.name}: {len(list(out.glob('default/findings/*')))} findings", flush=True)


def fuzz(work: Path, program: Program, out: Path, *budget: object) -> str:
    command = [build(work, program), *program.arguments.split()]
    tables = str(work / "src" / "antiword" / "Resources")
    options = ["-i", seeds(work, program), "-o", out, *FUZZ_OPTIONS, *budget]
    return run(BRINK, "fuzz", *options, "--", *command, cwd=fresh(work / "scratch"), ANTIWORDHOME=tables, LC_ALL="C")


def share(part: int, whole: int) -> str:
    return f"{100 * part / whole:.1f}% ({part} of {whole})" if whole else "undefined (0 of 0)"


def figures(name: str, labels: list[str], called_benign: list[bool]) -> str:
    """How well one method picks out the benign findings."""
    totals = Counter(labels)
    taken = Counter(label for label, called in zip(labels, called_benign, strict=True) if called)
    return (
        f"{name}: precision {share(taken['benign'], taken.total())}, "
        f"recall {share(taken['benign'], totals['benign'])}, "
        f"harmful taken in {share(taken['harmful'], totals['harmful'])}"
    )


def score(work: Path) -> None:
    """Compares the verdicts, and trace statistics alone, with the labels. Findings without a label are left out."""
    # Each place's verdict, and the share of traces through its guard on which it fired.
    found: dict[tuple[str, ...], tuple[str, float]] = {}
    columns = ["file", "line", "column", "kind"]
    for program in PROGRAMS:
        out = work / "out" / program.name
        guards = json.loads(run(BRINK, "sites", out, "--format", "json"))["guards"]
        fired = {guard["id"]: guard["fired_traces"] / guard["traces"] for guard in guards if guard["traces"] > 0}
        for each in report(out)["findings"]:
            place = (program.name, *(str(each.get(column)) for column in columns))
            found[place] = (each["verdict"], fired.get(each["id"], 0.0))

    labelled = {
        (row["program"], *(row[column] for column in columns)): row["label"] for row in table("triage-labels.tsv")
    }
    places = [place for place in labelled if place in found]
    labels, verdicts = [labelled[place] for place in places], [found[place][0] for place in places]
    print(f"{len(places)} findings: {labels.count('harmful')} harmful, {labels.count('benign')} benign")
    print(f"{len(labelled) - len(places)} labelled findings are not in the campaigns")
    for name, file, line, column, kind in (place for place in labelled if place not in found):
        print(f"  {name} {file}:{line}:{column} {kind}")

    print(figures("likely-benign", labels, [verdict == "likely-benign" for verdict in verdicts]))
    for threshold in THRESHOLDS:
        print(figures(f"traces alone at {threshold:.2f}", labels, [found[place][1] >= threshold for place in places]))

    counts = Counter(zip(verdicts, labels, strict=True))
    print(f"{'verdict':<16}{'harmful':>8}{'benign':>8}")
    for verdict in sorted(set(verdicts)):
        print(f"{verdict:<16}{counts[verdict, 'harmful']:>8}{counts[verdict, 'benign']:>8}")


if __name__ == "__main__":
    main(__doc__, [campaigns, score])
