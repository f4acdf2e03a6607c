"""jhead, djpeg and readelf: unchanged output, the precision of colouring, and repeatable campaigns."""

import json
import subprocess
from pathlib import Path

from benchmarks.common import BRINK, fresh, main, run
from benchmarks.programs.builds import command
from benchmarks.programs.registry import PROGRAMS, Program
from benchmarks.programs.sources import debian_source
from benchmarks.results import Row, record

RUNS = 10_000
# Ordinary files in each package. The first is the seed.
SAMPLES = {"jhead": ["tests/comments.jpg", "tests/*.jpg"], "djpeg": ["testimages/testorig.jpg", "testimages/*.jpg"]}


def samples(work: Path, program: Program) -> list[Path]:
    if program.name in SAMPLES:
        source = debian_source(work, program.package)
        return [path for pattern in SAMPLES[program.name] for path in sorted(source.glob(pattern))]
    (work / "empty.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "empty.c", "-o", "empty", cwd=work)
    return [work / "empty", *sorted(Path("/usr/bin").glob("s[a-h]*"))]


def output(work: Path, program: Program, variant: str, file: Path) -> tuple[int, bytes]:
    done = subprocess.run(command(work, program, variant, file), capture_output=True, check=False)
    return done.returncode, done.stdout


def offsets(work: Path, program: Program, seed: Path, *options: object) -> list[set[int]]:
    """The bytes that feed each predicate on `seed`."""
    said = run(BRINK, "taint", seed, "--format", "json", *options, "--", *command(work, program, "brink"))
    ranges = (each["ranges"] for each in json.loads(said)["predicates"])
    return [{at for first, last in each for at in range(first, last + 1)} for each in ranges]


def queue(work: Path, program: Program, seed: Path) -> dict[str, bytes]:
    out = fresh(work / "out" / program.name)
    run(BRINK, "fuzz", "-i", seed, "-o", out, "-s", 1, "-E", RUNS, "--", *command(work, program, "brink"))
    return {path.name: path.read_bytes() for path in (out / "default" / "queue").iterdir()}


def figures(work: Path, program: Program) -> Row:
    files = samples(work, program)
    equal = sum(output(work, program, "brink", file) == output(work, program, "plain", file) for file in files)
    coloured, exact = offsets(work, program, files[0], "--runs", 32), offsets(work, program, files[0], "--exhaustive")
    pairs = list(zip(coloured, exact, strict=True))
    narrow = [found == truth for found, truth in pairs if 1 <= len(truth) <= 8]
    first, second = (queue(work, program, files[0]) for _ in range(2))
    return {
        "Program": program.name,
        "Outputs equal": f"{equal} of {len(files)}",
        "Narrow predicates exact": f"{sum(narrow):,} of {len(narrow):,}",
        "Predicates that lack a byte": f"{sum(not found >= truth for found, truth in pairs):,} of {len(pairs):,}",
        "Two queues": "identical" if first == second else "different",
    }


def measure(work: Path) -> None:
    record("drop_in", [figures(work, PROGRAMS[name]) for name in ["jhead", "djpeg", "readelf"]], f"2 x {RUNS:,} runs")


if __name__ == "__main__":
    main(__doc__, [measure])
