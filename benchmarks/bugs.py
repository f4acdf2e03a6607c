#!/usr/bin/env python3
"""Brink beside AFL++ and libFuzzer on known, fixed bugs.

`witnesses` checks the judge. `held_out` and `tuning` fuzz one half each, and print its tables. Each trial's score is kept
in the scratch folder, so a step resumes. `held_out` also draws docs/bugs-over-time.svg. `speed` compares runs per second
with a plain libFuzzer's, in one trial.
"""

import argparse
import json
import os
import statistics
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue

from bugs_fuzzers import BRINK_OPTIONS, PEERS, PLAIN, TOOLS, Outcome, Trial
from bugs_judge import Score, first_confirmed, judge, replay
from bugs_known import BUGS
from bugs_programs import PROGRAMS, Program
from bugs_report import Result, Results, plot, tables
from bugs_seeds import seeds
from common import HERE, fresh, in_parallel


def witnesses(work: Path, programs: list[Program]) -> None:
    """Each witness must count for its bug, and no seed may."""
    mistakes = []
    for program in programs:
        ordinary = seeds(work, program)
        shown = replay(work, program, ordinary)
        for bug in (bug for bug in BUGS if bug.program == program.name):
            if first_confirmed(work, program, bug, zip(ordinary, shown, strict=True)):
                mistakes.append(f"{program.name}, {bug.name}: a seed triggers it")
            if bug.witness:
                data = bytearray((ordinary[0].parent / bug.witness.seed).read_bytes())
                for at, text in bug.witness.edits.items():
                    data[at : at + len(text) // 2] = bytes.fromhex(text)
                file = fresh(work / "witness") / "input"
                file.write_bytes(data)
                if not first_confirmed(work, program, bug, [(file, replay(work, program, [file])[0])]):
                    mistakes.append(f"{program.name}, {bug.name}: its witness does not count")
    if mistakes:
        raise SystemExit("\n".join(mistakes))
    print("every witness counts, and no seed does")


def outcome(trial: Trial) -> Outcome:
    """Fuzzes, unless that has been done."""
    stored = trial.out() / "outcome.json"
    if not stored.exists():
        text = json.dumps(asdict(trial.fuzz()))
        stored.write_text(text)
    return Outcome(**json.loads(stored.read_text()))


def side_by_side(trials: list[Trial]) -> list[Outcome]:
    """Builds first, and then gives each trial a core, so that the machine's noise hits the tools alike."""
    for trial in trials:
        trial.words()
    free: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        free.put(core)

    def on_a_core(trial: Trial) -> Outcome:
        core = free.get()
        try:
            os.sched_setaffinity(0, {core})
            return outcome(trial)
        finally:
            free.put(core)

    return in_parallel(on_a_core, trials)


def result(trial: Trial) -> Result:
    """Judges, unless that has been done."""
    fuzzed, judged = outcome(trial), trial.out() / "score.json"
    if not judged.exists():
        times = {trial.out() / name: at for name, at in fuzzed.times.items()}
        judged.write_text(json.dumps(asdict(judge(trial.work, trial.program, times, seeds(trial.work, trial.program)))))
    return Result(Score(**json.loads(judged.read_text())), fuzzed.runs / trial.seconds)


def measure(work: Path, programs: list[Program], seconds: int, count: int) -> Results:
    order = [tool for pair in zip(BRINK_OPTIONS, PEERS, strict=True) for tool in pair]
    trials = [Trial(work, each, tool, seconds, n + 1) for n in range(count) for each in programs for tool in order]
    side_by_side(trials)
    results: Results = {program.name: {tool: [] for tool in TOOLS} for program in programs}
    for trial in trials:
        results[trial.program.name][trial.tool].append(result(trial))
    return results


def speed(work: Path, programs: list[Program], seconds: int) -> None:
    outcomes = side_by_side([Trial(work, each, tool, seconds, 1) for each in programs for tool in ("brink", PLAIN)])
    ratios = [ours.runs / plain.runs for ours, plain in zip(outcomes[::2], outcomes[1::2], strict=True)]
    for program, ratio in zip(programs, ratios, strict=True):
        print(f"{program.name}: {ratio:.2f} times the runs of libFuzzer with no sanitizer")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder; builds in it are reused")
    parser.add_argument("step", choices=["witnesses", "held_out", "tuning", "speed"])
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, help="only these; no plot is drawn")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.trials) < 1:
        parser.error("--seconds and --trials must be at least 1")
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    programs = [PROGRAMS[name] for name in arguments.programs or PROGRAMS]
    if arguments.step == "witnesses":
        witnesses(work, programs)
        return
    if arguments.step == "speed":
        speed(work, programs, arguments.seconds)
        return
    is_held_out = arguments.step == "held_out"
    half = [program for program in programs if program.is_held_out == is_held_out]
    if not half:
        parser.error("none of those programs is in that half")
    results = measure(work, half, arguments.seconds, arguments.trials)
    print(tables(results))
    if is_held_out and not arguments.programs:
        plot(results, arguments.seconds, work / "plot.gp", HERE.parent / "docs" / "bugs-over-time.svg")


if __name__ == "__main__":
    main()
