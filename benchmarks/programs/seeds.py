"""Ordinary valid seeds for each program. They are written on the spot, or taken from a package."""

import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import fresh, run
from benchmarks.programs import formats
from benchmarks.programs.builds import build
from benchmarks.programs.registry import PROGRAMS, Program
from benchmarks.programs.sources import debian_source

# The name and contents of each seed.
Files = dict[str, bytes]

FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"
FONT_SUBSET = "--unicodes=41,56,6f,e9 --no-hinting --legacy-kern --name-IDs= --drop-tables+=MATH,FFTM,GSUB"
TEXT = b"Some text.\n"


def numbered(*contents: bytes | str) -> Files:
    return {f"seed{number}": each.encode() if isinstance(each, str) else each for number, each in enumerate(contents)}


def written(*command: object, given: Files | None = None) -> Files:
    """The files that a command writes in a folder which has only the `given` ones."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in (given or {}).items():
            Path(folder, name).write_bytes(data)
        run(*command, cwd=Path(folder))
        return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.name not in (given or {})}


def shipped(work: Path, package: str, path: str) -> bytes:
    return (debian_source(work, package) / path).read_bytes()


def elf(*flags: str) -> bytes:
    given = {"tiny.c": b"int total = 1;\nint main(void) { return total; }\n"}
    return written("gcc", "-Os", "-Wl,-z,noseparate-code,-z,norelro", *flags, "tiny.c", "-o", "it", given=given)["it"]


def jpeg(work: Path, _: Program) -> Files:
    return written(build(work, PROGRAMS["cjpeg"], "brink"), "-outfile", "seed.jpg", "ppm", given={"ppm": formats.PPM})


def flac(work: Path, program: Program) -> Files:
    writer, modes = build(work, program, "brink"), [(16, 0), (16, 4), (24, 4), (32, 0), (32, 4)]
    files = (written(writer, f"seed{bits}-{order}.flac", bits, order) for bits, order in modes)
    return {name: data for each in files for name, data in each.items()}


def vorbis(work: Path, _: Program) -> Files:
    """The two pages of headers, and the first page of sound."""
    return {"seed.ogg": b"OggS".join(shipped(work, "pygame", "examples/data/house_lo.ogg").split(b"OggS")[:4])}


WRITERS: dict[str, Callable[[Path, Program], Files]] = {
    "aac": lambda *_: formats.aac(),
    "abc": lambda work, _: numbered(*(shipped(work, "abcmidi", f"samples/{name}.abc") for name in ["boys", "dergasn"])),
    "acme": lambda *_: numbered(formats.ACME_ASSEMBLY),
    "attribute": lambda *_: numbered(*formats.FILE_NAMES),
    "audio": lambda work, program: written(build(work, program, "brink")),
    "bitmaps": lambda *_: numbered(formats.PPM, formats.bmp()),
    "bmp": lambda *_: numbered(formats.bmp()),
    "crasm": lambda *_: numbered(formats.CROSS_ASSEMBLY),
    "csv": lambda *_: numbered(formats.CSV),
    "dasm": lambda *_: numbered(formats.ASSEMBLY),
    "date": lambda *_: numbered(*formats.DATES),
    "elf": lambda *_: numbered(elf("-c"), elf()),
    "exif": lambda work, _: numbered(shipped(work, "jhead", "tests/comments.jpg")),
    "flac": flac,
    "form": lambda *_: numbered(formats.FORM),
    "gif": lambda work, _: numbered(*(shipped(work, "giflib", f"pic/{name}.gif") for name in ["treescap", "x-trans"])),
    "http": lambda *_: numbered(*formats.HTTP_REQUESTS),
    "ini": lambda *_: numbered(formats.INI),
    # harnesses/NAME-seeds.c writes these with the library that is to read them.
    "its own": lambda work, program: written(build(work, program, "writer")),
    "jbig": lambda work, _: numbered(shipped(work, "jbigkit", "examples/xvlogo.jbg")),
    "jpeg": jpeg,
    "json": lambda *_: numbered(*formats.JSON_TEXTS),
    "markdown": lambda *_: numbered(formats.MARKDOWN),
    "midi": lambda *_: numbered(formats.midi()),
    "mixed": lambda *_: numbered(elf("-c"), formats.bmp(), gzip.compress(TEXT, mtime=0), TEXT),
    "module": lambda work, _: {"seed.xm": formats.xm(), "seed.it": shipped(work, "libxmp", "test/test.it")},
    "mp3": lambda work, _: {"seed.mp3": shipped(work, "pygame", "examples/data/house_lo.mp3")[:2048]},
    "mpeg": lambda *_: {"seed.m1v": formats.mpeg()},
    "opus": lambda *_: {f"seed{mode}": formats.opus(mode) for mode in [0x00, 0x44, 0x60, 0xB4]},
    "otf": lambda work, _: {"seed.otf": shipped(work, "pygame", "test/fixtures/fonts/PyGameMono.otf")},
    "png": lambda work, _: numbered(
        *(shipped(work, "libstb", f"tests/pngsuite/primary/{name}.png") for name in ["basn3p02", "tbrn2c08"])
    ),
    "reminders": lambda *_: numbered(*formats.REMINDERS),
    "scheme": lambda *_: numbered(formats.SCHEME),
    "script": lambda *_: numbered(*formats.SCRIPTS),
    "terminal": lambda *_: numbered(*formats.TERMINAL_TEXTS),
    "tiff": lambda *_: numbered(formats.tiff()),
    "ttf": lambda *_: written("python3", "-m", "fontTools.subset", FONT, *FONT_SUBSET.split(), "--output-file=a.ttf"),
    "uri": lambda *_: numbered(*formats.PATHS),
    "variant": lambda *_: numbered(*formats.VARIANTS),
    "vorbis": vorbis,
    "xls": lambda *_: {"seed.xls": formats.xls()},
    "xml": lambda *_: numbered(*formats.XML_TEXTS),
    "yaml": lambda *_: numbered(formats.YAML),
}


def seeds(work: Path, program: Program) -> Path:
    """The folder of a program's seeds, which are made if need be."""
    folder = work / "seeds" / program.name
    if not folder.is_dir():
        files = WRITERS[program.reads](work, program)
        fresh(folder)
        for name, data in files.items():
            (folder / name).write_bytes(data)
    return folder
