"""Gives libFuzzer and Brink the same harnesses and generated command lines, and compares their statuses and files."""

import itertools
import os
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import BRINK_CC, CLANG, HERE, fresh, in_parallel, main, run
from benchmarks.results import record

SOURCE = HERE.parent / "crates" / "cli" / "tests" / "libfuzzer" / "harness.c"
COMPILERS = {"libfuzzer": CLANG, "brink": str(BRINK_CC)}
SANITIZERS = {"none": "fuzzer", "ASan": "fuzzer,address", "UBSan": "fuzzer,undefined"}
SEED = 1
LINES_PER_HARNESS = 3
# These harnesses hang, and get a short timeout. On a busy machine it would race with the others' behaviours.
HANGING = ["spin", "sleep"]
SEARCH = "-seed=1 -runs=30000"
# `corpus` has a plain input. `more` also has one that shows the behaviour. The first task is given to every harness.
TASKS = [
    f"{SEARCH} corpus",
    f"{SEARCH} corpus more",
    f"{SEARCH} -seed_inputs=more/shows",
    f"{SEARCH} -jobs=2 -workers=2 corpus more",
    "-seed=1 -max_total_time=2 corpus more",
    "-seed=1 -max_total_time=3 -fork=1 -ignore_timeouts=0 -ignore_ooms=0 corpus more",
    "-runs=0 corpus more",
    "-runs=3 more/plain more/shows",
    "-merge=1 corpus more",
    "-seed=1 -runs=100 -minimize_crash=1 -exact_artifact_path=saved/least more/shows",
]
FLAGS = [
    "-artifact_prefix=saved/",
    "-artifact_prefix=new/deep/ -create_missing_dirs=1",
    "-close_fd_mask=3",
    "-detect_leaks=0",
    "-dict=words",
    "-error_exitcode=9",
    "-exact_artifact_path=saved/it",
    "-handle_abrt=0",
    "-len_control=0",
    "-malloc_limit_mb=4000",
    "-max_len=64",
    "-no_such_flag=1",
    "-only_ascii=1",
    "-print_final_stats=1",
    "-timeout_exitcode=8",
    "-use_value_profile=1",
    "-verbosity=0",
    "--own_option",
]
OPTIONS = ["", "halt_on_error=1", "halt_on_error=1:exitcode=77", "halt_on_error=1:handle_abort=2:exitcode=77"]


@dataclass(frozen=True)
class Case:
    behaviour: str
    sanitizer: str
    words: str
    # The value of both ASAN_OPTIONS and UBSAN_OPTIONS.
    options: str


def harness(work: Path, engine: str, behaviour: str, sanitizer: str) -> Path:
    return work / "engines" / engine / f"{behaviour}-{sanitizer}"


def build(work: Path, engine: str, behaviour: str, sanitizer: str) -> None:
    flags = ["-O1", "-g", "-w", f"-fsanitize={SANITIZERS[sanitizer]}", f"-DBEHAVIOUR=do_{behaviour}"]
    program, compiler = harness(work, engine, behaviour, sanitizer), Path(shutil.which(COMPILERS[engine]) or "")
    if not program.exists() or any(program.stat().st_mtime < path.stat().st_mtime for path in [SOURCE, compiler]):
        program.parent.mkdir(parents=True, exist_ok=True)
        run(COMPILERS[engine], *flags, SOURCE, "-o", program)


def limits(behaviour: str) -> list[str]:
    return [f"-timeout={2 if behaviour in HANGING else 25}", "-rss_limit_mb=500"]


def cases(behaviours: list[str]) -> list[Case]:
    rng = random.Random(SEED)
    return [
        Case(
            name, sanitizer, " ".join([*limits(name), *rng.sample(FLAGS, rng.randrange(4)), task]), rng.choice(OPTIONS)
        )
        for name, sanitizer in itertools.product(behaviours, SANITIZERS)
        for task in [TASKS[0], *rng.sample(TASKS[1:], LINES_PER_HARNESS - 1)]
    ]


def outcome(work: Path, engine: str, number: int, case: Case) -> str:
    """The status as a shell gives it, and the kinds of files outside the corpora."""
    folder = fresh(work / "engines" / "runs" / f"{number}-{engine}")
    given = {"corpus/seed": "0000", "more/plain": "1000", "more/shows": "X000", "words": '"ab"\n'}
    for name in ["corpus", "more", "saved", "tmp"]:
        (folder / name).mkdir()
    for name, text in given.items():
        (folder / name).write_text(text)
    options = f"symbolize=0:{case.options}"
    variables = os.environ | {"ASAN_OPTIONS": options, "UBSAN_OPTIONS": options, "TMPDIR": str(folder / "tmp")}
    command = ["timeout", "120", str(harness(work, engine, case.behaviour, case.sanitizer)), *case.words.split()]
    with (folder / "tmp" / "log").open("w") as log:
        status = subprocess.run(command, cwd=folder, env=variables, stdout=log, stderr=log, check=False).returncode
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    kinds = {re.sub("[0-9a-f]{40}$", "*", name) for name in names if not re.match("corpus/|more/|tmp/|words", name)}
    return " ".join([str(128 - status if status < 0 else status), *sorted(kinds)])


def compare(work: Path) -> None:
    behaviours = re.findall(r"(?m)^DEFINE\((\w+)\)", SOURCE.read_text())
    in_parallel(lambda which: build(work, *which), itertools.product(COMPILERS, behaviours, SANITIZERS))
    generated = cases(behaviours)
    pairs = []
    for number, case in enumerate(generated):
        theirs, ours = (outcome(work, engine, number, case) for engine in COMPILERS)
        pairs.append((theirs, ours))
        if theirs != ours:
            print(f"{number}: {case}\n  libFuzzer: {theirs}\n  Brink: {ours}", flush=True)
    rows = []
    for sanitizer in SANITIZERS:
        own = [pair for case, pair in zip(generated, pairs, strict=True) if case.sanitizer == sanitizer]
        counts = {
            "Harnesses": len(behaviours),
            "Command lines": len(own),
            "Failed under libFuzzer": sum(theirs.split()[0] != "0" for theirs, _ in own),
            "Same status": sum(theirs.split()[0] == ours.split()[0] for theirs, ours in own),
            "Same status and files": sum(theirs == ours for theirs, ours in own),
        }
        rows.append({"Sanitizer": sanitizer} | {name: str(count) for name, count in counts.items()})
    record("engines", rows, f"seed {SEED}")


if __name__ == "__main__":
    main(__doc__, [compare])
