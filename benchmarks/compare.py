"""Builds what an experiment in experiments/ names, has `brink compare` run it, and stores its results."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from benchmarks import known_bugs, results
from benchmarks.common import BRINK, HERE, fresh, main, run
from benchmarks.programs.builds import build, command
from benchmarks.programs.registry import PROGRAMS
from benchmarks.programs.seeds import seeds

EXPERIMENTS = HERE / "experiments"


def text_of(name: str) -> str:
    return (EXPERIMENTS / f"{name}.toml").read_text()


def prepare(work: Path, text: str) -> Any:
    """Makes the seeds of each target, and each build that `text` names as bin/VARIANT/. Gives the experiment."""
    experiment = tomllib.loads(text)
    for target in experiment["target"]:
        seeds(work, PROGRAMS[target["name"]])
        for variant in sorted(set(re.findall(r"\bbin/(\w+)/", text))):
            build(work, PROGRAMS[target["name"]], variant)
    return experiment


def compare(work: Path, name: str, text: str = "") -> Path:
    """Runs an experiment in the folder `runs`, where it resumes. Gives the folder of its page and sheets.

    `text` stands in for the file in experiments/.
    """
    runs = work / "runs"
    runs.mkdir(exist_ok=True)
    for part in ["afl", "bin", "build", "honggfuzz", "seeds", "sets"]:
        if not (runs / part).is_symlink():
            (runs / part).symlink_to(work / part)
    (runs / f"{name}.toml").write_text(text or text_of(name))
    if subprocess.run([BRINK, "compare", f"{name}.toml", "-o", name], cwd=runs, check=False).returncode:
        raise SystemExit(f"the experiment {name} did not end, so nothing is stored; run this step again to resume it")
    return runs / name


def race(work: Path, name: str) -> None:
    experiment, out = prepare(work, text_of(name)), compare(work, name)
    budget = f"{experiment['trials']} x {experiment['time']}"
    results.record(name, results.totals(out), budget)
    if any("bugs" in target for target in experiment["target"]):
        results.record(f"{name}-bugs", known_bugs.confirmed(work, experiment, out), budget)


def witnesses(work: Path) -> None:
    for name in ["held_out", "tuning"]:
        known_bugs.check_witnesses(work, tomllib.loads(text_of(name)))


def held_out(work: Path) -> None:
    race(work, "held_out")


def tuning(work: Path) -> None:
    race(work, "tuning")


def commands(work: Path) -> None:
    race(work, "commands")


def long(work: Path) -> None:
    race(work, "long")


def solvers(work: Path) -> None:
    """Fuzzes each program briefly, freezes a sample of its predicates, and gives those to every solver."""
    for program in (PROGRAMS[target["name"]] for target in prepare(work, text_of("solvers"))["target"]):
        out, frozen = work / "out" / program.name, work / "sets" / program.name
        if not (frozen / "set.json").exists():
            options = ["-i", seeds(work, program), "-o", fresh(out), "-s", 1, "-E", 20_000, "-m", 256]
            run(BRINK, "fuzz", *options, "--", *command(work, program, "brink"), cwd=work)
            run(BRINK, "predicates", out, "-o", fresh(frozen), "--sample", 200)
    shutil.copytree(HERE.parent / "examples" / "cma-es", work / "runs" / "cma-es", dirs_exist_ok=True)
    compare(work, "solvers")


if __name__ == "__main__":
    main(__doc__, [witnesses, held_out, tuning, commands, long, solvers])
