#!/usr/bin/env python3
"""Long campaigns: speed with more workers, where the shared state saturates, and memory and overhead over time."""

import json
import os
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from common import BRINK, BRINK_CC, HERE, fresh, main, run
from programs import PROGRAMS, command, fuzz, samples

JHEAD, _, READELF = PROGRAMS


def stats(out: Path) -> Any:
    return json.loads((out / "default" / "stats.json").read_text())


def speed(out: Path) -> float:
    return float(stats(out)["execs"] / stats(out)["seconds"])


def busiest_locks(out: Path) -> str:
    """The share of the time for which each of the three busiest locks was held."""
    totals = stats(out)
    held = sorted(totals["locked_seconds"].items(), key=lambda lock: -lock[1])
    return ", ".join(f"{name} {100 * seconds / totals['seconds']:.2f}%" for name, seconds in held[:3])


def scaling(work: Path, trials: int = 3, seconds: int = 15) -> None:
    """Runs one worker and two on jhead, in turns."""
    rates = [[speed(fuzz(work, JHEAD, "scaling", "-j", jobs, "-V", seconds)) for jobs in (1, 2)] for _ in range(trials)]
    shown = ", ".join(f"{two:.0f} to {one:.0f}" for one, two in rates)
    print(f"jhead: -j 2 makes {statistics.median(two / one for one, two in rates):.2f} times the runs ({shown})")


def saturation(work: Path, seconds: int = 10, microseconds: int = 1000) -> None:
    """Runs up to 64 real workers on a simulated program, whose runs sleep."""
    program = work / "simulated"
    run(BRINK_CC, "-O1", "-fsanitize=fuzzer", f"-DMICROSECONDS={microseconds}", HERE / "simulated.c", "-o", program)
    for jobs in (1, 4, 16, 64):
        out = fresh(work / "out" / "simulated")
        run(BRINK, "fuzz", "-o", out, "-j", jobs, "-V", seconds, "-G", 24, "--", program)
        print(
            f"-j {jobs}: {speed(out):.0f} runs/s, {stats(out)['corpus']} inputs; held: {busiest_locks(out)}", flush=True
        )


@dataclass(frozen=True)
class Sample:
    """The fuzzer's own process at one moment, without the program's."""

    execs: int
    processor_seconds: float
    peak_megabytes: float


def watch(work: Path, name: str, seed: Path, minutes: int) -> list[Sample]:
    """Fuzzes readelf, and takes a sample each minute."""
    out = fresh(work / "out" / name)
    words = [BRINK, "fuzz", "-i", seed, "-o", out, "-s", 1, "--", *command(work, READELF, "brink"), "@@"]
    taken = [Sample(0, 0, 0)]
    with subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL) as fuzzer:
        process = Path("/proc") / str(fuzzer.pid)
        for _ in range(minutes):
            time.sleep(60)
            ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
            peak = int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0])
            taken.append(Sample(stats(out)["execs"], ticks / os.sysconf("SC_CLK_TCK"), peak / 1024))
            print(f"minute {len(taken) - 1}: {taken[-1]}, {stats(out)['corpus']} inputs", flush=True)
        fuzzer.terminate()
    print(f"{name}: at most {taken[-1].peak_megabytes:.0f} MB; held: {busiest_locks(out)}")
    return taken


def hour(work: Path) -> None:
    """Compares the fuzzer's own processor time per run in each ten minutes of an hour."""
    taken = watch(work, "hour", samples(work, READELF)[0], 60)[::10]
    costs = [1e6 * (b.processor_seconds - a.processor_seconds) / (b.execs - a.execs) for a, b in pairwise(taken)]
    print(f"microseconds per run: {', '.join(f'{cost:.0f}' for cost in costs)}; {costs[-1] / costs[0] - 1:+.0%}")


def large(work: Path) -> None:
    """Measures taint time and memory with the usual seed, and with one that has ten times the size in symbols."""
    usual = samples(work, READELF)[0]
    (work / "large.c").write_text(
        "int main(void) { return 0; }\n" + "".join(f"int symbol{n} = 1;\n" for n in range(3650))
    )
    run("gcc", "large.c", "-o", "large", cwd=work)
    readelf = command(work, READELF, "brink")
    for seed in (usual, work / "large"):
        before = sum(os.times()[2:4])
        runs = json.loads(run(BRINK, "taint", seed, "--format", "json", "--", *readelf, "@@"))["runs"]
        print(f"{seed.stat().st_size} bytes: {runs} colourings take {sum(os.times()[2:4]) - before:.2f} s", flush=True)
        watch(work, f"size-{seed.name}", seed, 2)


if __name__ == "__main__":
    main(__doc__, [scaling, saturation, large, hour])
