"""32-bit builds: Brink beside libFuzzer on public, fixed bugs, and what `-fbrink-model=ilp32` costs.

Each campaign gets BRINK_SECONDS, or 300. BRINK_PROGRAMS may name some of the targets, and then nothing is stored.
"""

import os
import re
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from benchmarks.checks.models_table import PREPARATIONS, TARGETS, Bug, Target
from benchmarks.checks.sizes import has_ended
from benchmarks.common import BRINK, BRINK_CC, CLANG, fresh, in_parallel, main, report, run
from benchmarks.programs.builds import files_of
from benchmarks.programs.registry import Program
from benchmarks.programs.sources import debian_source, source
from benchmarks.results import Row, record

SECONDS = int(os.environ.get("BRINK_SECONDS", "300"))
CHOSEN = os.environ.get("BRINK_PROGRAMS", "").split()
POLL_SECONDS = 1
SPEED_TRIALS, SPEED_SECONDS = 3, 30
REPORT = re.compile(r"(\w+\.c):(\d+):\d+: runtime error")
LIBFUZZER = f"{CLANG} -m32 -fsanitize=fuzzer,integer -fsanitize-recover=all"
COMPILERS = {
    "ilp32": f"{BRINK_CC} -fsanitize=fuzzer -fbrink-model=ilp32",
    "lp64": f"{BRINK_CC} -fsanitize=fuzzer",
    "libfuzzer": LIBFUZZER,
    # UBSan checks no explicit cast. In this build those of the bugs are left out, so their conversions are implicit.
    "uncast": LIBFUZZER,
}


def tree_of(work: Path, program: Program) -> Path:
    tree = source(work, program)
    if not (tree / ".prepared").exists():
        run("sh", "-c", PREPARATIONS.get(program, ""), cwd=tree, ZLIB=str(debian_source(work, "zlib")))
        (tree / ".prepared").touch()
    return tree


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def without_casts(tree: Path, file: Path, folder: Path) -> list[object]:
    """The compiler's words for a copy of `file` in `folder`, which lacks the casts of the bugs."""
    text = (tree / file).read_text()
    for bug in (bug for target in TARGETS for bug in target.bugs if Path(bug.file) == file):
        text = text.replace(bug.code, bug.code.removeprefix("(size_t)"))
    (folder / file.name).write_text(text)
    return ["-iquote", file.parent, folder / file.name]


def build(work: Path, program: Program, variant: str) -> Path:
    """Gives the executable, which is built if need be. The file `seconds` beside it has the processor time."""
    tree, binary = tree_of(work, program), work / "models" / variant / program.name / program.name
    if not binary.exists():
        print(f"building {program.name} ({variant})", flush=True)
        command = [*COMPILERS[variant].split(), "-O2", "-g1", "-w", *program.flags.split()]
        folder, before = fresh(binary.parent), children_seconds()
        objects = {file: folder / f"{file.stem}-{at}.o" for at, file in enumerate(files_of(tree, program, variant))}
        for file, made in objects.items():
            words = without_casts(tree, file, folder) if variant == "uncast" else [file]
            print(end=run(*command, "-c", *words, "-o", made, cwd=tree))
        print(end=run(*command, *objects.values(), "-lm", "-o", binary, cwd=tree))
        (folder / "seconds").write_text(str(children_seconds() - before))
    return binary


def seeds(work: Path, target: Target) -> Path:
    folder = work / "seeds" / target.name
    if not folder.is_dir():
        files = target.seeds()
        fresh(folder)
        for name, data in files.items():
            (folder / name).write_bytes(data)
    return folder


def chosen() -> list[Target]:
    return [target for target in TARGETS if not CHOSEN or target.name in CHOSEN]


def store(name: str, rows: list[Row], budget: str) -> None:
    if CHOSEN:
        print(*("\t".join(row) for row in [rows[0], *(row.values() for row in rows)]), sep="\n")
    else:
        record(name, rows, budget)


def places(work: Path, target: Target, bug: Bug) -> set[tuple[str, int]]:
    lines = enumerate((tree_of(work, target.program) / bug.file).read_text().splitlines(), 1)
    if not (found := {(Path(bug.file).name, number) for number, line in lines if bug.code in line}):
        raise SystemExit(f"{bug.file} lacks `{bug.code}`; the package is of another version")
    return found


def reported(said: str) -> set[tuple[str, int]]:
    return {(file, int(line)) for file, line in REPORT.findall(said)}


def start(out: Path, *command: object) -> subprocess.Popen[bytes]:
    """Starts a fuzzer in `out`, whose file `log` gets what it prints."""
    with (out / "log").open("ab") as log:
        variables = os.environ | {"UBSAN_OPTIONS": "symbolize=0"}
        return subprocess.Popen([str(word) for word in command], stdout=log, stderr=log, cwd=out, env=variables)


def start_brink(work: Path, target: Target, variant: str, out: Path, *options: object) -> subprocess.Popen[bytes]:
    binary = build(work, target.program, variant)
    return start(out, BRINK, "fuzz", *options, "-i", seeds(work, target), "-o", "campaign", "--", binary)


def brink_findings(work: Path, target: Target, out: Path) -> dict[Bug, Any]:
    """The first finding of the 32-bit model at each bug that has one."""
    is_begun = (out / "campaign" / "default" / "stats.json").exists()
    findings = [it for it in report(out / "campaign")["findings"] if it.get("model")] if is_begun else []
    return {
        bug: finding
        for finding in sorted(findings, key=lambda it: -it["found_at_seconds"])
        for bug in target.bugs
        if (Path(finding.get("file", "")).name, finding.get("line")) in places(work, target, bug)
    }


def with_brink(work: Path, target: Target) -> dict[Bug, str]:
    """The seconds to each bug that is found, and that plain UBSan reports on the finding's input."""
    out = fresh(work / "out" / "models" / target.name / "brink")
    with start_brink(work, target, "ilp32", out, "--time", SECONDS, "-s", 1) as fuzzer:
        try:
            while not has_ended(fuzzer, 2 * POLL_SECONDS) and len(brink_findings(work, target, out)) < len(target.bugs):
                pass
            if fuzzer.returncode:
                raise SystemExit(f"the campaign on {target.name} exited with {fuzzer.returncode}; see {out / 'log'}")
        finally:
            fuzzer.terminate()
    plain, cells = build(work, target.program, "uncast"), {}
    for bug, finding in brink_findings(work, target, out).items():
        said = run(plain, "-timeout=10", out / "campaign" / finding["input"], cwd=out, check=False)
        cells[bug] = f"{finding['found_at_seconds']:.1f}" if reported(said) & places(work, target, bug) else "?"
    return cells


def with_libfuzzer(work: Path, target: Target, variant: str) -> dict[Bug, str]:
    """The seconds to each bug that is reported. After a crash, a hang or a lack of memory it goes on from its corpus."""
    out, binary = fresh(work / "out" / "models" / target.name / variant), build(work, target.program, variant)
    options = ["-use_value_profile=1", "-timeout=2", "-verbosity=0", fresh(out / "corpus"), seeds(work, target)]
    cells: dict[Bug, str] = {}
    began, starts = time.monotonic(), 1
    fuzzer = start(out, binary, f"-seed={starts}", *options)
    try:
        with (out / "log").open(errors="replace") as log:
            while len(cells) < len(target.bugs) and time.monotonic() - began < SECONDS:
                if has_ended(fuzzer, POLL_SECONDS):
                    starts += 1
                    fuzzer = start(out, binary, f"-seed={starts}", *options)
                lines, now = reported(log.read()), f"{time.monotonic() - began:.1f}"
                cells = {bug: now for bug in target.bugs if lines and lines & places(work, target, bug)} | cells
    finally:
        fuzzer.kill()
        fuzzer.wait()
    return cells


def race(work: Path, target: Target) -> list[Row]:
    with ThreadPoolExecutor() as pool:
        tools = {"Brink": pool.submit(with_brink, work, target)}
        tools["libFuzzer"] = tools["libFuzzer, no casts"] = pool.submit(with_libfuzzer, work, target, "libfuzzer")
        if any(bug.is_cast for bug in target.bugs):
            tools["libFuzzer, no casts"] = pool.submit(with_libfuzzer, work, target, "uncast")
    rows = [
        {"Program": target.name, "Bug": bug.name, "Fix": bug.fix, "Kind": "Cast" if bug.is_cast else "Wrap"}
        | {tool: cells.result().get(bug, "-") for tool, cells in tools.items()}
        for bug in target.bugs
    ]
    print(*(" | ".join(row.values()) for row in rows), sep="\n", flush=True)
    return rows


def runs_per_second(work: Path, target: Target, trial: int, variant: str) -> float:
    """The runs of one campaign, over the processor time of all its processes."""
    out = fresh(work / "out" / "models" / target.name / f"{variant}-{trial}")
    _, status, usage = os.wait4(start_brink(work, target, variant, out, "--time", SPEED_SECONDS, "-s", trial).pid, 0)
    if status:
        raise SystemExit(f"the campaign on {target.name} failed; see {out / 'log'}")
    return int(report(out / "campaign")["stats"]["execs"]) / (usage.ru_utime + usage.ru_stime)


def builds(work: Path) -> None:
    for target in chosen():
        seeds(work, target)
        for variant in COMPILERS:
            build(work, target.program, variant)


def bugs(work: Path) -> None:
    builds(work)
    store("models", [row for rows in in_parallel(partial(race, work), chosen()) for row in rows], f"1 x {SECONDS}s")


def speed(work: Path) -> None:
    builds(work)
    rows, ratios = [], []
    for target in chosen():
        trials = (partial(runs_per_second, work, target, trial + 1) for trial in range(SPEED_TRIALS))
        pairs = [in_parallel(trial, ["lp64", "ilp32"]) for trial in trials]
        each = [with_flag / without for without, with_flag in pairs]
        speeds = (f"{median(column):,.0f}" for column in zip(*pairs, strict=True))
        row = {"Program": target.name} | dict(zip(["Without the flag", "With it"], speeds, strict=True))
        rows.append(row | {"Ratio": f"{median(each):.2f} ({min(each):.2f}–{max(each):.2f})"})
        print(*rows[-1].values(), sep=" | ", flush=True)
        ratios.append(median(each))
    store("models-speed", rows, f"{SPEED_TRIALS} x {SPEED_SECONDS}s")
    print(f"geometric mean: {geometric_mean(ratios):.2f}")


def build_time(work: Path) -> None:
    for program in dict.fromkeys(target.program for target in chosen()):
        without, with_flag = (
            float(build(work, program, it).with_name("seconds").read_text()) for it in ["lp64", "ilp32"]
        )
        print(f"{program.name}: {without:.1f} s without the flag, {with_flag:.1f} s with it: {with_flag / without:.2f}")


if __name__ == "__main__":
    main(__doc__, [builds, bugs, speed, build_time])
