"""Integrity's nine programs: how each is built, unmodified, from Debian's source by each compiler."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from common import BRINK_CC, CLANG, CORES, crate_source, debian_source, fresh, run


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    binary: str
    # {build} stands for the folder of Brink's build.
    arguments: str
    # The kind of file that it reads.
    reads: str


PROGRAMS = {
    program.name: program
    for program in [
        Program("cjpeg", "libjpeg-turbo", "cjpeg-static", "@@", "bitmaps"),
        Program("djpeg", "libjpeg-turbo", "djpeg-static", "@@", "jpeg"),
        Program("file", "file", "src/file", "-m {build}/magic/magic.mgc @@", "mixed"),
        Program("img2txt", "libcaca", "src/img2txt", "@@", "bmp"),
        Program("jhead", "jhead", "jhead", "@@", "exif"),
        Program("objdump", "binutils", "binutils/objdump", "-x @@", "elf"),
        Program("readelf", "binutils", "binutils/readelf", "-a @@", "elf"),
        Program("tiff2ps", "tiff", "tools/tiff2ps", "@@", "tiff"),
        Program("tiffcp", "tiff", "tools/tiffcp", "-i @@ copy.tif", "tiff"),
    ]
}
INTEGER_CHECKS = "-fsanitize=integer -fno-sanitize=implicit-conversion"
# For every tool, an allocation beyond this fails.
MEGABYTES = 1024
AFL_SETTINGS = {"AFL_NO_UI": "1", "AFL_SKIP_CPUFREQ": "1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1"}


def afl(work: Path) -> Path:
    """Builds the AFL++ that the crate cargo-afl-common carries."""
    folder = work / "afl"
    if not (folder / "afl-clang-fast").exists():
        shutil.copytree(crate_source(work, "cargo-afl-common", "0.18.2") / "AFLplusplus", folder, dirs_exist_ok=True)
        run("make", f"-j{CORES}", "all", cwd=folder, LLVM_CONFIG="llvm-config-19", NO_NYX="1")
    return folder


def settings(work: Path, variant: str) -> list[str]:
    """The environment for one kind of build. Flags go with the compiler, since some makefiles set their own."""
    peer = afl(work) / "afl-clang-fast" if variant.startswith("afl") else None
    compilers = {
        "plain": CLANG,
        "brink": BRINK_CC,
        "unreduced": f"{BRINK_CC} -fno-brink-reduction",
        "afl": peer,
        "afl-cmplog": peer,
        # A check that trapped would make a crash of each seed. This way a new error is a new edge.
        "afl-ubsan": f"{peer} {INTEGER_CHECKS} -fsanitize-minimal-runtime",
        "ubsan": f"{CLANG} -fsanitize=integer",
        "judge": f"{CLANG} {INTEGER_CHECKS}",
        "coverage": f"{CLANG} -fprofile-instr-generate -fcoverage-mapping",
    }
    logs_comparisons = ["AFL_LLVM_CMPLOG=1"] if variant == "afl-cmplog" else []
    return [f"CC={compilers[variant]}", "CFLAGS=-O2 -g", "AFL_QUIET=1", *logs_comparisons]


def steps(package: str, source: Path) -> list[list[object]]:
    def configure(without: str) -> list[object]:
        return [source / "configure", "--disable-shared", *(f"--disable-{part}" for part in without.split())]

    make: list[object] = ["make", f"-j{CORES}"]
    recipes: dict[str, list[list[object]]] = {
        # AFL++ takes the option that `cet` adds as a request for link-time optimisation.
        "binutils": [configure("cet gdb gprofng gold ld gas nls werror"), [*make, "all-binutils", "MAKEINFO=true"]],
        "file": [configure("zlib bzlib xzlib zstdlib lzlib libseccomp"), make],
        "jhead": [["cp", "-r", f"{source}/.", "."], make],
        "libcaca": [
            configure("imlib2 ncurses slang x11 gl cxx csharp java ruby python doc"),
            [*make, "-C", "caca", "libcaca.la"],
            # Without imlib2, it calls a function of the library's that it does not declare.
            [*make, "-C", "src", "img2txt", "CPPFLAGS=-include config.h -include caca.h -include caca_internals.h"],
        ],
        "libjpeg-turbo": [["cmake", "-DCMAKE_BUILD_TYPE=None", source], [*make, "cjpeg-static", "djpeg-static"]],
        "tiff": [
            configure("cxx jpeg old-jpeg jbig lerc lzma zstd webp zlib libdeflate"),
            [*make, "-C", "port"],
            [*make, "-C", "libtiff"],
            [*make, "-C", "tools", "tiff2ps", "tiffcp"],
        ],
    }
    return recipes[package]


def command(work: Path, program: Program, variant: str) -> list[str]:
    """The command for one build of a program, with @@ for its input. It is built if need be."""
    folder = work / "build" / variant / program.package
    if not (folder / program.binary).exists():
        source, environment = debian_source(work, program.package), settings(work, variant)
        # Debian's patches leave the generated files of these out of date.
        if program.package in ("file", "libcaca", "tiff") and not (source / "autom4te.cache").exists():
            run("autoreconf", "-fi", cwd=source)
        started = time.monotonic()
        fresh(folder)
        for step in steps(program.package, source):
            run("env", *environment, *step, cwd=folder)
        print(f"built {program.package} ({variant}) in {time.monotonic() - started:.0f} s", flush=True)
    build = work / "build" / "brink" / program.package
    return [str(folder / program.binary), *(word.format(build=build) for word in program.arguments.split())]


def given(words: list[str], file: Path) -> list[str]:
    """The command `words` with `file` as its input."""
    return [word.replace("@@", str(file)) for word in words]
