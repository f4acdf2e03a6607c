#!/usr/bin/env python3
"""Brink beside AFL++ on Integrity's nine programs, and Brink without each of its parts.

Each trial's score is kept in the scratch folder, so a step resumes. Remove `trials/*/NAME` to run a tool's again.
"""

import argparse
import json
import re
import statistics
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from builds import AFL_SETTINGS, MEGABYTES, PROGRAMS, Program, afl, command
from common import BRINK, fresh, in_parallel, run
from judge import Score, judge, saved_inputs
from seeds import seeds


@dataclass(frozen=True)
class Tool:
    name: str
    build: str
    options: str = ""


OURS = Tool("brink", "brink")
PEERS = [Tool("afl", "afl"), Tool("afl-ubsan", "afl-ubsan")]
ABLATIONS = [
    Tool("no-guard-solving", "brink", "--without guard-solving"),
    Tool("one-tier", "brink", "--schedule flat"),
    Tool("no-fields", "brink", "--without fields"),
    Tool("no-reduction", "unreduced"),
    Tool("angora-ubsan", "brink", "--solver angora --schedule flat --without guard-solving,fields"),
]
ABLATED = ["jhead", "readelf", "tiffcp"]


@dataclass(frozen=True)
class Trial:
    work: Path
    program: Program
    tool: Tool
    seconds: int
    number: int

    def out(self) -> Path:
        return self.work / "trials" / self.program.name / self.tool.name / f"{self.seconds}s-{self.number}"

    def words(self) -> list[object]:
        """Its fuzzer's command. Whatever that needs is built."""
        common = ["-i", seeds(self.work, self.program), "-o", self.out(), "-V", self.seconds, "-s", self.number]
        common += ["-m", MEGABYTES]
        target = ["--", *command(self.work, self.program, self.tool.build)]
        if self.tool not in PEERS:
            return [BRINK, "fuzz", *common, "--checks", "integer", *self.tool.options.split(), *target]
        logger = command(self.work, self.program, "afl-cmplog")[0]
        return [afl(self.work) / "afl-fuzz", *common, "-c", logger, *target]

    def fuzz(self) -> None:
        if not (self.out() / "ended").exists():
            fresh(self.out())
            with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
                settings = (f"{name}={value}" for name, value in (AFL_SETTINGS | {"AFL_TMPDIR": folder}).items())
                run("env", *settings, "AFL_TRY_AFFINITY=1", *self.words(), cwd=Path(folder))
            (self.out() / "ended").touch()

    def score(self) -> Score:
        stored = self.out() / "score.json"
        if not stored.exists():
            stored.write_text(json.dumps(asdict(judge(self.work, self.program, saved_inputs(self.out())))))
        return Score(**json.loads(stored.read_text()))

    def speed(self) -> float:
        stats = (self.out() / "default" / "fuzzer_stats").read_text()
        return int(re.findall(r"execs_done *: (\d+)", stats)[0]) / self.seconds


@dataclass(frozen=True)
class Medians:
    """Sites are those that the seeds do not trigger."""

    sites: float
    wraps: float
    branches: float
    speed: float


def measure(work: Path, programs: list[Program], tools: list[Tool], seconds: int, count: int) -> list[list[Medians]]:
    """Builds, fuzzes and judges in turn, so that a trial shares the machine with other trials alone."""
    trials = [Trial(work, each, tool, seconds, n + 1) for n in range(count) for each in programs for tool in tools]
    for trial in trials:
        trial.words()
    known = {each: judge(work, each, sorted(seeds(work, each).iterdir())).sites() for each in programs}
    in_parallel(Trial.fuzz, trials)
    scores = dict(zip(trials, in_parallel(Trial.score, trials), strict=True))

    def medians(program: Program, tool: Tool) -> Medians:
        old = known[program]
        rows = [
            (len(score.sites() - old), len(set(score.wraps) - old), score.branches, trial.speed())
            for trial, score in scores.items()
            if (trial.program, trial.tool) == (program, tool)
        ]
        return Medians(*(statistics.median(column) for column in zip(*rows, strict=True)))

    table = [[medians(program, tool) for tool in tools] for program in programs]
    print("| Program | Tool | Sites | Of those, unsigned wraps | Branches | Runs/s |\n|---|---|---|---|---|---|")
    for program, row in zip(programs, table, strict=True):
        for tool, got in zip(tools, row, strict=True):
            print(
                f"| {program.name} | {tool.name} | {got.sites:g} | {got.wraps:g} | {got.branches:g} | {got.speed:.0f} |"
            )
    return table


def compare(table: list[list[Medians]]) -> None:
    """On each program the peer is the set-up of AFL++ that finds more."""
    pairs = [(ours, max(peers, key=lambda peer: (peer.sites, peer.branches))) for ours, *peers in table]
    print(f"sites: {sum(ours.sites for ours, _ in pairs):g} to {sum(peer.sites for _, peer in pairs):g}")
    print(f"programs with fewer: {sum(ours.sites < peer.sites for ours, peer in pairs)}")
    print(f"branches: {statistics.geometric_mean(ours.branches / peer.branches for ours, peer in pairs):.2f} times")
    print(f"runs per second: {statistics.geometric_mean(ours.speed / peer.speed for ours, peer in pairs):.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder; builds in it are reused")
    parser.add_argument("step", choices=["peers", "ablation"])
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS)
    parser.add_argument("--peer", choices=[tool.name for tool in PEERS], help="run only this set-up of AFL++")
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    is_ablation = arguments.step == "ablation"
    programs = [PROGRAMS[name] for name in arguments.programs or (ABLATED if is_ablation else PROGRAMS)]
    arguments.work.mkdir(parents=True, exist_ok=True)
    peers = [tool for tool in PEERS if arguments.peer in (None, tool.name)]
    tools = [OURS, *(ABLATIONS if is_ablation else peers)]
    table = measure(arguments.work.resolve(), programs, tools, arguments.seconds, arguments.trials)
    if not is_ablation:
        compare(table)


if __name__ == "__main__":
    main()
