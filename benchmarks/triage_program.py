"""How a program for the triage benchmark is described, built and given seeds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from common import BRINK_CC, debian_source, fresh, run


@dataclass(frozen=True)
class Folders:
    """Where a function that writes seeds finds things and puts them."""

    work: Path
    source: Path
    scratch: Path
    seeds: Path


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    # Patterns within the package, or a function that gives them. The compiler runs there, so findings name their files
    # relative to it.
    sources: str | Callable[[Path], str]
    flags: str
    arguments: str
    # About half a minute's worth, and at most a minute's.
    runs: int
    write_seeds: Callable[[Folders], None]
    # Files to write into the package first: a main function, or what its configure script would have made.
    added: dict[str, str] = field(default_factory=dict)
    # Environment variables that name a folder of the package.
    data: dict[str, str] = field(default_factory=dict)


def build(work: Path, program: Program) -> Path:
    """Compiles a program directly, which is much quicker than its configure script."""
    binary = work / "bin" / program.name
    if not binary.exists():
        source = debian_source(work, program.package)
        for name, text in program.added.items():
            (source / name).write_text(text)
        patterns = program.sources if isinstance(program.sources, str) else program.sources(source)
        files = [path.relative_to(source) for pattern in patterns.split() for path in sorted(source.glob(pattern))]
        binary.parent.mkdir(exist_ok=True)
        print(run(BRINK_CC, "-O1", "-g", "-w", *program.flags.split(), *files, "-lm", "-o", binary, cwd=source), end="")
    return binary


def seeds(work: Path, program: Program) -> Path:
    """A folder of small ordinary inputs, taken from a package or written for the purpose."""
    folder = work / "seeds" / program.name
    if folder.is_dir():
        return folder
    made = fresh(work / "new-seeds")
    program.write_seeds(Folders(work, debian_source(work, program.package), fresh(work / "scratch"), made))
    folder.parent.mkdir(exist_ok=True)
    return made.rename(folder)
