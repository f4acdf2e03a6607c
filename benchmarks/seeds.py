"""Small ordinary seeds for the nine programs, written on the spot or taken from their packages."""

import gzip
import struct
from pathlib import Path

from builds import PROGRAMS, Program, command
from common import debian_source, fresh, run

SIDE = 16
PIXELS = bytes((x * 16, y * 16, (x + y) * 8)[part] for y in range(SIDE) for x in range(SIDE) for part in range(3))
PPM = b"P6\n%d %d\n255\n" % (SIDE, SIDE) + PIXELS


def bmp() -> bytes:
    header = struct.pack("<2sI4xI", b"BM", 54 + len(PIXELS), 54)
    return header + struct.pack("<3I2H6I", 40, SIDE, SIDE, 1, 24, 0, len(PIXELS), 2835, 2835, 0, 0) + PIXELS


def tiff() -> bytes:
    """One strip of uncompressed RGB."""
    short, long, after = 3, 4, 8 + len(PIXELS)
    tags = [(256, short, 1, SIDE), (257, short, 1, SIDE), (258, short, 3, after), (259, short, 1, 1)]
    tags += [(262, short, 1, 2), (273, long, 1, 8), (277, short, 1, 3), (278, short, 1, SIDE)]
    tags += [(279, long, 1, len(PIXELS)), (284, short, 1, 1)]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<2H2I", *tag) for tag in tags) + bytes(4)
    return struct.pack("<2sHI", b"II", 42, after + 6) + PIXELS + struct.pack("<3H", 8, 8, 8) + directory


def elf(work: Path, *flags: str) -> bytes:
    (work / "tiny.c").write_text("int total = 1;\nint main(void) { return total; }\n")
    run("gcc", "-Os", "-Wl,-z,noseparate-code,-z,norelro", *flags, "tiny.c", "-o", "tiny", cwd=work)
    return (work / "tiny").read_bytes()


def jpeg(work: Path) -> bytes:
    (work / "tiny.ppm").write_bytes(PPM)
    run(command(work, PROGRAMS["cjpeg"], "brink")[0], "-outfile", "tiny", "tiny.ppm", cwd=work)
    return (work / "tiny").read_bytes()


def contents(work: Path, kind: str) -> list[bytes]:
    match kind:
        case "bitmaps":
            return [PPM, bmp()]
        case "bmp":
            return [bmp()]
        case "elf":
            return [elf(work, "-c"), elf(work)]
        case "exif":
            return [(debian_source(work, "jhead") / "tests" / "comments.jpg").read_bytes()]
        case "jpeg":
            return [jpeg(work)]
        case "tiff":
            return [tiff()]
        case _:
            return [elf(work, "-c"), bmp(), gzip.compress(b"Some text.\n", mtime=0), b"Some text.\n"]


def seeds(work: Path, program: Program) -> Path:
    """The folder of a program's seeds."""
    folder = work / "seeds" / program.reads
    if not folder.is_dir():
        files = contents(work, program.reads)
        fresh(folder)
        for number, data in enumerate(files):
            (folder / str(number)).write_bytes(data)
    return folder
