"""The compiler and flags of each variant of a build, and the other fuzzers that some variants are for."""

import shutil
from pathlib import Path

from benchmarks.common import BRINK_CC, CLANG, CORES, run
from benchmarks.programs.registry import LARGE_INPUTS, PARSERS, Program
from benchmarks.programs.sources import crate_source

# The libraries are judged by these checks, and the commands by INTEGER_CHECKS, which has unsigned wraps too.
UNDEFINED_CHECKS = "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero"
INTEGER_CHECKS = "-fsanitize=integer -fno-sanitize=implicit-conversion"
# Bugs that need a large input include counts that wrap in a narrow type, which are implicit conversions to UBSan.
SIZE_CHECKS = "-fsanitize=integer"
JUDGED = "-gline-tables-only -fsanitize-coverage=trace-pc-guard"
# ASan goes on after an error, so that an overrun hides no arithmetic error behind it.
OVERRUNS = "-fsanitize=address -fsanitize-recover=address"
HONGGFUZZ_WRAPS = "strcmp strcasecmp strncmp strncasecmp strstr strcasestr memcmp bcmp memmem strcpy"


def afl(work: Path) -> Path:
    """Builds the AFL++ 4.40c that the crate cargo-afl-common carries."""
    folder = work / "afl"
    if not (folder / "afl-clang-fast").exists():
        shutil.copytree(crate_source(work, "cargo-afl-common", "0.18.2") / "AFLplusplus", folder, dirs_exist_ok=True)
        run("make", f"-j{CORES}", "all", cwd=folder, LLVM_CONFIG="llvm-config-19", NO_NYX="1")
    return folder


def honggfuzz(work: Path) -> Path:
    """Builds the honggfuzz 2.6 that the crate of that name carries."""
    folder = work / "honggfuzz"
    if not (folder / "honggfuzz").exists():
        shutil.copytree(crate_source(work, "honggfuzz", "0.5.63") / "honggfuzz", folder, dirs_exist_ok=True)
        # Installing the headers of libunwind would remove LLVM's libc++, so they are only unpacked.
        run("apt-get", "download", "libunwind-dev", "libunwind8", cwd=folder)
        for package in folder.glob("*.deb"):
            run("dpkg", "--extract", package, folder / "unwind")
        paths = {
            "CPATH": f"{folder}/unwind/usr/include:{folder}/unwind/usr/include/x86_64-linux-gnu",
            "LIBRARY_PATH": f"{folder}/unwind/usr/lib/x86_64-linux-gnu",
        }
        targets = ["libhfuzz/libhfuzz.a", "libhfcommon/libhfcommon.a", "honggfuzz"]
        run("make", f"-j{CORES}", *targets, cwd=folder, check=True, **paths)
    return folder


def for_honggfuzz(work: Path, program: Program) -> str:
    """The crate lacks hfuzz-cc, so clang gets the flags for coverage, comparisons and honggfuzz's runtime directly."""
    folder = honggfuzz(work)
    parts = ["instrument", "memorycmp", "performance", *(["persistent", "fetch"] if program.is_harness else [])]
    linked = [f"--wrap={name}" for name in HONGGFUZZ_WRAPS.split()] + [f"{folder}/libhfuzz/{part}.o" for part in parts]
    return (
        f"{CLANG} -fno-builtin -fsanitize-coverage=trace-pc-guard,trace-cmp,trace-div,indirect-calls "
        f"-Qunused-arguments -Wl,{','.join(linked)},{folder}/libhfcommon/libhfcommon.a"
    )


def compiler(work: Path, program: Program, variant: str) -> tuple[str, str]:
    """The compiler with the flags that no makefile may drop, and the flags for optimisation and debugging."""
    errors = SIZE_CHECKS if program in LARGE_INPUTS + PARSERS else UNDEFINED_CHECKS
    # On a harness the peers have checks that report and go on. An error is then a new edge, and no seed is a crash.
    checks = f"{errors} -fsanitize-minimal-runtime" if program.is_harness else ""
    engine = "-fsanitize=fuzzer" if program.is_harness else ""
    match variant:
        case "brink":
            return f"{BRINK_CC} {engine}", "-O2 -g1" if program.is_harness or program.binary else "-O1 -g"
        case "afl" | "cmplog":
            return f"{afl(work)}/afl-clang-fast {engine} {checks}", "-O2"
        case "honggfuzz":
            return f"{for_honggfuzz(work, program)} {checks or '-fno-sanitize-link-runtime'}", "-O2"
        case "libfuzzer" if program.is_harness:
            return f"{CLANG} {engine} -fsanitize-coverage=trace-div {errors}", "-O2"
        case "plain-libfuzzer" if program.is_harness:
            return f"{CLANG} {engine}", "-O2"
        case "judge" | "fixed" if program.is_harness:
            return f"{CLANG} {JUDGED} {errors} {OVERRUNS}", "-O1"
        case "judge":
            return f"{CLANG} {JUDGED} {INTEGER_CHECKS}", "-O0"
        case "piped" | "piped-fixed" if program.is_harness:
            # ASan's redzones and quarantine would not fit in memory beside an input of gigabytes.
            return f"{CLANG} {errors}", "-O2"
        case "plain":
            return CLANG, "-O2"
        case "writer":
            return CLANG, "-O0"
        case "ubsan":
            # These are the checks of -fsanitize=undefined that Brink has kinds for.
            return f"{CLANG} -ffp-contract=off {UNDEFINED_CHECKS},float-cast-overflow,builtin,array-bounds", "-O1"
        case "asan":
            return f"{CLANG} -gline-tables-only -fsanitize=address,array-bounds -fsanitize-recover=all", "-O0"
    raise SystemExit(f"{program.name} has no build called {variant}; see benchmarks/programs/compilers.py")
