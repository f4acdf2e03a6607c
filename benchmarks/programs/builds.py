"""Building a variant of a program, by its package's own build system or by compiling its files directly."""

from pathlib import Path

from benchmarks.common import CORES, HARNESSES, HERE, fresh, in_parallel, run
from benchmarks.programs.compilers import compiler
from benchmarks.programs.registry import Program
from benchmarks.programs.sources import debian_source, source

JUDGE_MAIN = HERE.parent / "examples" / "judge-main.c"


def steps(package: str, source: Path) -> list[list[object]]:
    def configure(without: str) -> list[object]:
        return [source / "configure", "--disable-shared", *(f"--disable-{part}" for part in without.split())]

    make: list[object] = ["make", f"-j{CORES}"]
    recipes: dict[str, list[list[object]]] = {
        # AFL++ takes the option that `cet` adds as a request for link-time optimisation.
        "binutils": [
            configure("cet gdb gprofng gold ld gas nls werror"),
            [*make, "MAKEINFO=true", "all-bfd", "all-opcodes", "all-libctf", "all-libsframe", "configure-binutils"],
            [*make, "MAKEINFO=true", "-C", "binutils", "objdump", "readelf"],
        ],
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


def environment(variant: str) -> list[str]:
    # honggfuzz's runtime has functions that glibc lacks, and a configure script would count on their declarations.
    own = {"cmplog": "AFL_LLVM_CMPLOG=1", "honggfuzz": "ac_cv_func_strlcpy=no ac_cv_func_strlcat=no"}
    return ["env", "AFL_QUIET=1", *own.get(variant, "").split()]


def make(work: Path, program: Program, variant: str, folder: Path) -> None:
    tree, (command, level) = debian_source(work, program.package), compiler(work, program, variant)
    # Debian's patches leave the generated files of these out of date.
    if program.package in ("file", "libcaca", "tiff") and not (tree / "autom4te.cache").exists():
        run("autoreconf", "-fi", cwd=tree)
    for step in steps(program.package, tree):
        run(*environment(variant), f"CC={command.strip()}", f"CFLAGS={level}", *step, cwd=folder)


def files_of(tree: Path, program: Program, variant: str) -> list[Path]:
    """The files to compile. Those of the package are relative to `tree`, and findings name them so."""
    patterns, mains = program.sources, [HARNESSES / f"{program.name}.{suffix}" for suffix in ["c", "cpp"]]
    if variant == "writer":
        patterns, mains = f"{patterns} {program.writer_sources}", [HARNESSES / f"{program.name}-seeds.c"]
    elif variant in ("judge", "fixed") and program.is_harness:
        mains.append(JUDGE_MAIN)
    elif variant in ("piped", "piped-fixed"):
        mains.append(HARNESSES / "piped-main.c")
    files = [path.relative_to(tree) for pattern in patterns.split() for path in sorted(tree.glob(pattern))]
    return [*filter(Path.exists, mains), *files]


def compile_files(work: Path, program: Program, variant: str, binary: Path, only: set[Path] | None = None) -> None:
    """Compiles into the folder of `binary`, and links. With `only`, the other files keep the objects that are there."""
    tree, words = source(work, program, is_fixed=variant.endswith("fixed")), program.flags.split()
    command = [*environment(variant), *" ".join(compiler(work, program, variant)).split(), "-w"]
    libraries = [word for word in words if word.startswith("-l")]
    flags = [word for word in words if word not in libraries]
    objects = {file: binary.with_name(f"{number}.o") for number, file in enumerate(files_of(tree, program, variant))}
    in_parallel(lambda file: run(*command, *flags, "-c", file, "-o", objects[file], cwd=tree), only or objects)
    run(*command, *objects.values(), *libraries, "-lm", "-o", binary)


def build(work: Path, program: Program, variant: str) -> Path:
    """Gives the executable of one variant, which is built if need be. bin/VARIANT/NAME is a link to it."""
    folder = work / "build" / variant / (program.package if program.binary else program.name)
    binary, link = folder / (program.binary or program.name), work / "bin" / variant / program.name
    if not binary.exists():
        print(f"building {folder.name} ({variant})", flush=True)
        if program.binary:
            make(work, program, variant, fresh(folder))
        else:
            compile_files(work, program, variant, fresh(folder) / program.name)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(binary)
    return binary


def command(work: Path, program: Program, variant: str, file: object = "@@") -> list[str]:
    """The command of one variant, with `file` as its input."""
    return [str(build(work, program, variant)), *(word.replace("@@", str(file)) for word in program.arguments.split())]
