#!/usr/bin/env python3
"""Every solver on the same frozen predicates of djpeg, jhead and stb_truetype."""

import shutil
from pathlib import Path

import builds
from common import BRINK, BRINK_CC, HERE, debian_source, fresh, main, run
from seeds import seeds

FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"


def truetype(work: Path) -> tuple[Path, list[str]]:
    """The seed and the command of a harness for stb_truetype. The seed is a font of four glyphs."""
    folder = work / "build" / "brink" / "stb_truetype"
    if not (folder / "harness").exists():
        subset = "--unicodes=41,56,6f,e9 --no-hinting --legacy-kern --name-IDs= --drop-tables+=MATH,FFTM,GSUB"
        run("python3", "-m", "fontTools.subset", FONT, *subset.split(), "--output-file=seed.ttf", cwd=fresh(folder))
        flags = ["-O2", "-g", "-DNDEBUG", "-fsanitize=fuzzer", f"-I{debian_source(work, 'libstb')}"]
        run(BRINK_CC, *flags, HERE / "truetype.c", "-lm", "-o", folder / "harness")
    return folder / "seed.ttf", [str(folder / "harness")]


def target(work: Path, name: str) -> tuple[Path, list[str]]:
    if name == "stb_truetype":
        return truetype(work)
    program = builds.PROGRAMS[name]
    return seeds(work, program), builds.command(work, program, "brink")


def freeze(work: Path) -> None:
    """Fuzzes each program briefly, and freezes a sample of its predicates."""
    for name in ["djpeg", "jhead", "stb_truetype"]:
        (seed, command), out = target(work, name), fresh(work / "out" / name)
        run(BRINK, "fuzz", "-i", seed, "-o", out, "-s", 1, "-E", 20_000, "-m", 256, "--", *command, cwd=work)
        print(run(BRINK, "predicates", out, "-o", fresh(work / "sets" / name), "--sample", 200), end="")


def compare(work: Path) -> None:
    shutil.copytree(HERE.parent / "examples" / "cma-es", work / "cma-es", dirs_exist_ok=True)
    shutil.copy(HERE / "solvers.toml", work)
    print(run(BRINK, "compare", "solvers.toml", "-o", "results", cwd=work), end="")


if __name__ == "__main__":
    main(__doc__, [freeze, compare])
