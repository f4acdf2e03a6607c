"""Long campaigns: where the shared state saturates, how soon a resume searches, and memory and overhead over time."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from benchmarks.common import BRINK, BRINK_CC, HARNESSES, fresh, main, run
from benchmarks.programs.builds import command
from benchmarks.programs.registry import PROGRAMS
from benchmarks.programs.seeds import seeds
from benchmarks.results import Row, record

READELF = PROGRAMS["readelf"]
ENTRIES = 50_000


def stats(out: Path) -> Any:
    return json.loads((out / "default" / "stats.json").read_text())


def start(work: Path, out: Path, *options: object) -> subprocess.Popen[bytes]:
    words = [BRINK, "fuzz", "-o", out, "-s", 1, "-m", 1024, *options, "--", *command(work, READELF, "brink")]
    return subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL, cwd=work)


def saturation(work: Path) -> None:
    """Runs up to 64 real workers on a simulated program, whose runs sleep for a millisecond."""
    program, rows = work / "simulated", []
    run(BRINK_CC, "-O1", "-fsanitize=fuzzer", "-DMICROSECONDS=1000", HARNESSES / "simulated.c", "-o", program)
    for workers in [1, 4, 16, 64]:
        out = fresh(work / "out" / "simulated")
        run(BRINK, "fuzz", "-o", out, "-j", workers, "--time", 10, "-G", 24, "--", program)
        totals = stats(out)
        name, held = max(totals["locked_seconds"].items(), key=lambda lock: float(lock[1]))
        speed, share = f"{totals['execs'] / totals['seconds']:,.0f}", f"{held / totals['seconds']:.1%}"
        rows.append({"Workers": str(workers), "Runs per second": speed, "Busiest lock": name, "Held for": share})
    record("saturation", rows, "1 x 10s")


def hours(work: Path) -> None:
    """Fuzzes readelf for two hours, and samples the fuzzer's own process every twenty minutes."""
    out, rows, (runs, ticks) = fresh(work / "out" / "hours"), [], (0, 0)
    with start(work, out, "-i", seeds(work, READELF)) as fuzzer:
        process = Path("/proc") / str(fuzzer.pid)
        for minutes in range(20, 121, 20):
            time.sleep(20 * 60)
            totals, all_ticks = stats(out), sum(map(int, (process / "stat").read_text().split()[13:15]))
            own = 1e6 * (all_ticks - ticks) / os.sysconf("SC_CLK_TCK") / (totals["execs"] - runs)
            resident = int(re.findall(r"VmRSS:\s*(\d+)", (process / "status").read_text())[0])
            runs, ticks = totals["execs"], all_ticks
            row = {"Minutes": minutes, "Entries": totals["corpus"], "Resident MB": resident // 1024}
            rows.append({name: f"{value:,}" for name, value in row.items()} | {"Own µs for a run": f"{own:.0f}"})
        fuzzer.terminate()
    record("hours", rows, "1 x 2h")


def seconds_to_search(work: Path, out: Path) -> float:
    """Resumes a campaign, and gives the time until it has kept a mutant."""
    queue, began = out / "default" / "queue", time.monotonic()
    changed = queue.stat().st_mtime_ns
    with start(work, out, "-j", 2) as fuzzer:
        while queue.stat().st_mtime_ns == changed and fuzzer.poll() is None:
            time.sleep(0.02)
        seconds = time.monotonic() - began
        fuzzer.terminate()
    return seconds


def resume(work: Path) -> None:
    """Fills a queue of readelf's with copies of its entries, each with another tail, and resumes that."""
    out = fresh(work / "out" / "resume")
    start(work, out, "-i", seeds(work, READELF), "--time", 20).wait()
    queue = sorted((out / "default" / "queue").iterdir())
    for number in range(len(queue), ENTRIES):
        copy = queue[number % len(queue)].read_bytes() + number.to_bytes(4)
        queue[0].with_name(f"id:{number:06},src:000000,op:havoc").write_bytes(copy)
    (out / "default" / ".index").unlink()
    rows: list[Row] = [
        {"The campaign": state, "Seconds to the first new entry": f"{seconds_to_search(work, out):.1f}"}
        for state in ["Has no index, or the program has been rebuilt", "Has its index"]
    ]
    shutil.rmtree(out)
    record("resume", rows, f"1 x {ENTRIES:,} entries, on two workers")


if __name__ == "__main__":
    main(__doc__, [saturation, resume, hours])
