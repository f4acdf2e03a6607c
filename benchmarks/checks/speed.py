"""Brink's runs on each harness, beside those of libFuzzer with no sanitizer and no value profile."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import BRINK, fresh, main, run
from benchmarks.programs.builds import build
from benchmarks.programs.registry import LIBRARIES, Program
from benchmarks.programs.seeds import seeds
from benchmarks.results import Row, record

SECONDS = 15


def of_brink(work: Path, program: Program) -> int:
    out = fresh(work / "out" / "brink")
    options = ["-i", seeds(work, program), "-o", out, "-s", 1, "--time", SECONDS, "--checks", "integer", "-m", 1024]
    run(BRINK, "fuzz", *options, "--", build(work, program, "brink"), cwd=work)
    return int(json.loads((out / "default" / "stats.json").read_text())["execs"])


def of_libfuzzer(work: Path, program: Program) -> tuple[int, int]:
    """Its runs, and how often it has started. After a crash or a hang it starts again on its corpus."""
    out, end, runs, starts = fresh(work / "out" / "libfuzzer"), time.monotonic() + SECONDS, 0, 0
    harness = ["prlimit", f"--data={1 << 30}", build(work, program, "plain-libfuzzer")]
    while (left := round(end - time.monotonic())) > 0:
        starts += 1
        options = [f"-max_total_time={left}", f"-seed={starts}", "-timeout=1", "-print_final_stats=1", "-verbosity=0"]
        said = run(*harness, *options, out, seeds(work, program), cwd=fresh(work / "out" / "crashes"), check=False)
        runs += sum(map(int, re.findall(r"stat::number_of_executed_units: (\d+)", said)))
    return runs, starts


def harnesses(work: Path) -> None:
    rows: list[Row] = []
    for program in LIBRARIES:
        for variant in ["brink", "plain-libfuzzer"]:
            build(work, program, variant)
        seeds(work, program)
        with ThreadPoolExecutor() as pool:
            ours, (theirs, starts) = pool.submit(of_brink, work, program), of_libfuzzer(work, program)
        speeds = {"Brink": ours.result() // SECONDS, "libFuzzer": theirs // SECONDS, "libFuzzer's starts": starts}
        cells = {name: f"{value:,}" for name, value in speeds.items()}
        rows.append({"Harness": program.name, "Ratio": f"{ours.result() / theirs:,.2f}", **cells})
    record("speed", rows, f"1 x {SECONDS}s")


if __name__ == "__main__":
    main(__doc__, [harnesses])
