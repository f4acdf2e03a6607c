"""Checking against the fixed source that an input shows a known bug, and not another error on the same line."""

import json
from pathlib import Path
from typing import Any

from benchmarks.common import BRINK, DATA, fresh, run, table
from benchmarks.programs.builds import build
from benchmarks.programs.registry import PROGRAMS
from benchmarks.programs.seeds import seeds
from benchmarks.results import Row, sheet

BUGS = table(DATA / "known-bugs.tsv")


def shows(work: Path, bug: Row, variant: str, places: list[str], inputs: Path) -> bool:
    """Whether the judge sees the bug's sort of error at any of `places`, each of which is FILE:RANGE,RANGE and so on."""
    said = run(BRINK, "judge", inputs, "--format", "json", "--", build(work, PROGRAMS[bug["program"]], variant), "@@")
    gains = json.JSONDecoder().raw_decode(said)[0]["gains"]
    seen = [
        place.rpartition(":") for gain in gains for place in gain["frames" if bug["kind"] == "overrun" else "lines"]
    ]
    for file, spans in (place.removeprefix("under ").split(":") for place in places):
        lines = [int(line) for path, _, line in seen if Path(path).match(file)]
        ranges = [span.split("-") for span in spans.split(",")]
        if any(int(ends[0]) <= line <= int(ends[-1]) for ends in ranges for line in lines):
            return True
    return False


def listed(experiment: Any) -> list[tuple[Row, list[str]]]:
    """Each bug of an experiment, with its places in the unfixed source."""
    known = {(bug["program"], bug["bug"]): bug for bug in BUGS}
    return [
        (known[target["name"], name], [places] if isinstance(places, str) else places)
        for target in experiment["target"]
        for name, places in target["bugs"].items()
    ]


def is_witness(work: Path, bug: Row, places: list[str], file: Path) -> bool:
    return shows(work, bug, "judge", places, file) and not shows(work, bug, "fixed", [bug["fixed"]], file)


def check_witnesses(work: Path, experiment: Any) -> None:
    """Each witness must count for its bug, and no seed may."""
    for bug, places in listed(experiment):
        ordinary, (seed, *edits) = seeds(work, PROGRAMS[bug["program"]]), bug["witness"].split()
        if shows(work, bug, "judge", places, ordinary):
            raise SystemExit(f"a seed triggers {bug['bug']}; the package is of another version")
        if edits:
            data, file = bytearray((ordinary / seed).read_bytes()), fresh(work / "witness") / "input"
            for at, text in (edit.split("=") for edit in edits):
                data[int(at) : int(at) + len(text) // 2] = bytes.fromhex(text)
            file.write_bytes(data)
            if not is_witness(work, bug, places, file):
                raise SystemExit(f"the witness of {bug['bug']} does not count; the package is of another version")
    print("every witness counts, and no seed does")


def confirmed(work: Path, experiment: Any, out: Path) -> list[Row]:
    """A row for each bug, with its seconds in each trial. `-` is a miss, and `?` an input that the fix does not mend."""
    triggers = {(row["target"], row["bug"], row["configuration"], row["trial"]): row for row in sheet(out, "bugs.csv")}

    def cell(bug: Row, places: list[str], name: str, trial: str) -> str:
        if not (row := triggers.get((bug["program"], bug["bug"], name, trial))):
            return "-"
        kept, seconds = out / "trials" / bug["program"] / name / trial / "kept", float(row["seconds"])
        inputs = kept.glob(f"{round(1000 * seconds):012}-*")
        return f"{seconds:.1f}" if any(is_witness(work, bug, places, file) for file in inputs) else "?"

    names = [configuration["name"] for configuration in experiment["configuration"]]
    trials = [str(number + 1) for number in range(experiment["trials"])]
    return [
        {"program": bug["program"], "bug": bug["bug"], "kind": bug["kind"]}
        | {name: " ".join(cell(bug, places, name, trial) for trial in trials) for name in names}
        for bug, places in listed(experiment)
    ]
