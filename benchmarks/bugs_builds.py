"""The sources of each program with and without its known bugs, and its builds for the fuzzers and the judge."""

import shutil
from pathlib import Path

from bugs_programs import Program
from builds import afl
from common import BRINK_CC, CLANG, HERE, debian_source, fresh, in_parallel, run

HARNESSES = HERE / "bugs"
CHECKS = "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero"
# ASan goes on after an error, so that an overrun hides no arithmetic error behind it.
JUDGED = f"{CHECKS} -fsanitize=address -fsanitize-recover=address -fno-pie -no-pie"
# The counters are kept in the file, so a run that crashes counts too.
COUNTED = "-fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation"


def package(work: Path, suite: str, name: str) -> Path:
    """A source package of one suite, from the mirror that the machine uses."""
    if suite == "bookworm":
        return debian_source(work, name)
    state = work / suite / "apt"
    if not (state / "updated").exists():
        for folder in ["lists/partial", "cache", "sources"]:
            fresh(state / folder)
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise SystemExit("apt knows no mirror of Debian; run apt-get update")
        keys = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources" / "debian.list").write_text(f"deb-src [{keys}] {mirrors[0]} {suite} main\n")
        folders = {"State::lists": "lists", "Cache": "cache", "Etc::sourceparts": "sources"}
        options = [f"-oDir::{key}={state / folder}" for key, folder in folders.items()]
        run("apt-get", *options, "-oDir::Etc::sourcelist=/dev/null", "update")
        (state / "updated").touch()
    return debian_source(work / suite, name)


def take_back(tree: Path, patterns: str) -> None:
    """Reverses some of Debian's patches, the last one first."""
    folder = tree / "debian" / "patches"
    chosen = [list(folder.glob(pattern)) for pattern in patterns.split()]
    if not all(chosen):
        raise SystemExit(f"{folder} lacks one of {patterns}; the package is of another version")
    for name in reversed((folder / "series").read_text().split() if chosen else []):
        if any(folder / name in patches for patches in chosen):
            run("patch", "--reverse", "--force", "--strip=1", f"--input={folder / name}", cwd=tree)


def source(work: Path, program: Program, is_fixed: bool = False) -> Path:
    tree = work / ("fixed" if is_fixed else "unfixed") / program.name
    if not tree.is_dir():
        suite = program.fixed_in if is_fixed and program.fixed_in else program.suite
        made = fresh(work / "new-source")
        shutil.copytree(package(work, suite, program.package), made, symlinks=True, dirs_exist_ok=True)
        if not is_fixed:
            take_back(made, program.left_out)
        for name, text in program.added.items():
            (made / name).write_text(text)
        tree.parent.mkdir(exist_ok=True)
        made.rename(tree)
    return tree


def compiler(work: Path, variant: str) -> str:
    """The peers' checks report and go on. A trap would make a crash of many a seed; this way an error is a new edge."""
    if variant in ("afl", "cmplog"):
        logs = "AFL_LLVM_CMPLOG=1" if variant == "cmplog" else ""
        peer = afl(work) / "afl-clang-fast"
        return f"env AFL_QUIET=1 {logs} {peer} -O2 -fsanitize=fuzzer {CHECKS} -fsanitize-minimal-runtime"
    return {
        "brink": f"{BRINK_CC} -O2 -fsanitize=fuzzer",
        "libfuzzer": f"{CLANG} -O2 -fsanitize=fuzzer -fsanitize-coverage=trace-div {CHECKS}",
        "plain": f"{CLANG} -O2 -fsanitize=fuzzer",
        "judge": f"{CLANG} -O1 {JUDGED} {COUNTED}",
        "fixed": f"{CLANG} -O1 {JUDGED}",
        "writer": f"{CLANG} -O0",
    }[variant]


def build(work: Path, program: Program, variant: str) -> Path:
    """Compiles a program directly, if need be, and gives the executable."""
    folder = work / "build" / program.name / variant
    binary = folder / program.name
    if binary.exists():
        return binary
    tree = source(work, program, is_fixed=variant == "fixed")
    patterns, mains = program.sources, [f"{program.name}.c"]
    if variant == "writer":
        patterns, mains = f"{patterns} {program.writer_sources}", [f"{program.name}-seeds.c"]
    elif variant in ("judge", "fixed"):
        mains.append("replay.c")
    files = [path for pattern in patterns.split() for path in sorted(tree.glob(pattern))]
    files += [HARNESSES / name for name in mains]
    flags = [flag for flag in program.flags.split() if not flag.startswith("-l")]
    libraries = [flag for flag in program.flags.split() if flag.startswith("-l")]
    command = [*compiler(work, variant).split(), "-g", "-w"]
    objects = {file: folder / f"{number}.o" for number, file in enumerate(files)}
    fresh(folder)
    in_parallel(lambda file: run(*command, *flags, "-c", file, "-o", objects[file], cwd=tree), files)
    run(*command, *objects.values(), *libraries, "-lm", "-o", binary)
    return binary
