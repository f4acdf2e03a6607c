#!/usr/bin/env python3
"""jhead, djpeg and readelf: drop-in builds, the precision of colouring, and findings."""

import json
import re
import subprocess
from pathlib import Path

import builds
from builds import Program
from common import BRINK, debian_source, fresh, in_parallel, main, report, run

PROGRAMS = [builds.PROGRAMS[name] for name in ["jhead", "djpeg", "readelf"]]
# Ordinary files in each package. The first is the seed.
SAMPLES = {"jhead": ["tests/comments.jpg", "tests/*.jpg"], "djpeg": ["testimages/testorig.jpg", "testimages/*.jpg"]}


def command(work: Path, program: Program, variant: str) -> list[str]:
    """The command for one build of a program, less its input, which comes last."""
    return builds.command(work, program, variant)[:-1]


def samples(work: Path, program: Program) -> list[Path]:
    if program.name in SAMPLES:
        source = debian_source(work, program.package)
        return [path for pattern in SAMPLES[program.name] for path in sorted(source.glob(pattern))]
    (work / "empty.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "empty.c", "-o", "empty", cwd=work)
    return [work / "empty", *sorted(Path("/usr/bin").glob("s[a-h]*"))]


def outputs(work: Path) -> None:
    """Compares each program's output and exit status with a plain build's."""
    for program in PROGRAMS:
        files = samples(work, program)

        def results(variant: str, program: Program = program, files: list[Path] = files) -> list[tuple[int, bytes]]:
            words = command(work, program, variant)
            runs = (subprocess.run([*words, file], capture_output=True, check=False) for file in files)
            return [(done.returncode, done.stdout) for done in runs]

        equal = sum(ours == plain for ours, plain in zip(results("brink"), results("plain"), strict=True))
        print(f"{program.name}: the output equals a plain build's on {equal} of {len(files)} files")


def colouring(work: Path) -> None:
    """Compares the offsets from 32 runs of colouring with those from labelling eight bytes in each run."""

    def compare(program: Program) -> str:
        def offsets(*options: object) -> list[set[int]]:
            words = [
                samples(work, program)[0],
                "--format",
                "json",
                *options,
                "--",
                *command(work, program, "brink"),
                "@@",
            ]
            predicates = json.loads(run(BRINK, "taint", *words))["predicates"]
            return [{at for first, last in each["ranges"] for at in range(first, last + 1)} for each in predicates]

        pairs = list(zip(offsets("--runs", 32), offsets("--exhaustive"), strict=True))
        narrow = [found == truth for found, truth in pairs if 1 <= len(truth) <= 8]
        short = sum(not found >= truth for found, truth in pairs)
        exact = f"{sum(narrow)} of {len(narrow)} narrow predicates exact ({100 * sum(narrow) / len(narrow):.2f}%)"
        return f"{program.name}: {exact}; {short} of all {len(pairs)} lack a byte"

    print(*in_parallel(compare, PROGRAMS), sep="\n")


def fuzz(work: Path, program: Program, name: str, *budget: object) -> Path:
    out = fresh(work / "out" / f"{program.name}-{name}")
    run(
        BRINK, "fuzz", "-i", samples(work, program)[0], "-o", out, *budget, "--", *command(work, program, "brink"), "@@"
    )
    return out


def repeatability(work: Path) -> None:
    """Compares the queues of two campaigns with one seed and budget."""
    for program in PROGRAMS:

        def queue(name: str, program: Program = program) -> dict[str, bytes]:
            out = fuzz(work, program, name, "--seed", 1, "--execs", 10_000)
            return {path.name: path.read_bytes() for path in (out / "default" / "queue").iterdir()}

        first, second = in_parallel(queue, ["first", "second"])
        print(
            f"{program.name}: the queues of {len(first)} inputs are {'identical' if first == second else 'different'}"
        )


def findings(work: Path) -> None:
    """Fuzzes each program for five minutes, and has a build with -fsanitize=integer check each finding.

    A campaign that is already in the work folder is checked as it is.
    """

    def judge(program: Program) -> str:
        out = work / "out" / f"{program.name}-findings"
        if not out.exists():
            fuzz(work, program, "findings", "--seed", 1, "--time", "5m")
        found = report(out)["findings"]
        checkable = [each for each in found if not re.match("crash|hang|negative|float", each["kind"])]
        unconfirmed = []
        for each in checkable:
            said = run("timeout", 20, *command(work, program, "ubsan"), out / each["input"], check=False)
            place = f"{Path(each['file']).name}:{each['line']}"
            # UBSan reports a narrowed overflow as a truncation, at the start of the expression.
            errors = re.findall(rf"{re.escape(place)}:(\d+): runtime error: (.*)", said)
            if not any(int(column) == each["column"] or "implicit conversion" in error for column, error in errors):
                unconfirmed.append(f"{place} {each['kind']}")
        on_seed = sum(each["on_seed"] for each in found)
        confirmed = f"UBSan confirms {len(checkable) - len(unconfirmed)} of the {len(checkable)} that it can check"
        return f"{program.name}: {len(found)} findings, {on_seed} of them on the seed; {confirmed} {unconfirmed or ''}"

    for program in PROGRAMS:
        command(work, program, "ubsan")
    print(*in_parallel(judge, PROGRAMS), sep="\n")


if __name__ == "__main__":
    main(__doc__, [outputs, colouring, repeatability, findings])
