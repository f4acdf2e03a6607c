"""Verdicts scored against labels, on programs on which no rule was tuned."""

import json
from collections import Counter
from pathlib import Path

from benchmarks.common import BRINK, DATA, fresh, main, report, run, share, table
from benchmarks.programs.builds import command
from benchmarks.programs.registry import PROGRAMS
from benchmarks.programs.seeds import seeds
from benchmarks.results import Row, record

THRESHOLDS = [0.95, 0.70]
# The budget of each program, in runs.
RUNS = {"dasm": 30_000, "vterm": 50_000, "mpeg2": 40_000, "flac": 25_000, "xmp": 15_000, "remind": 30_000}
RUNS |= {"opus": 2_000, "crasm": 20_000}
BUDGET = "1 x 2,000 to 50,000 runs"


def campaign(work: Path, name: str, runs: int, purpose: str, *options: object) -> Path:
    """Fuzzes a program with a fixed random seed, unless that campaign is already in the scratch folder."""
    out, program = work / purpose / name, PROGRAMS[name]
    if not out.exists():
        words = ["-i", seeds(work, program), "-o", out, "-E", runs, "-s", 1, "-t", 250, *options]
        run(BRINK, "fuzz", *words, "--", *command(work, program, "brink"), cwd=fresh(work / "scratch"), LC_ALL="C")
    return out


def figures(name: str, labels: list[str], called_benign: list[bool]) -> Row:
    """How well one method picks out the benign findings."""
    totals = Counter(labels)
    taken = Counter(label for label, called in zip(labels, called_benign, strict=True) if called)
    return {
        "Picking out the benign findings": name,
        "Precision": share(taken["benign"], taken.total()),
        "Recall": share(taken["benign"], totals["benign"]),
        "Harmful ones taken in": f"{taken['harmful']} of {totals['harmful']}",
    }


def score(work: Path) -> None:
    """Compares the verdicts, and trace statistics alone, with the labels. Findings without a label are left out."""
    # Each place's verdict, and the share of traces through its guard on which it fired.
    found: dict[tuple[str, ...], tuple[str, float]] = {}
    columns = ["file", "line", "column", "kind"]
    for name, runs in RUNS.items():
        out = campaign(work, name, runs, "verdicts", "--checks", "integer", "-m", 256)
        guards = json.loads(run(BRINK, "sites", out, "--format", "json"))["guards"]
        fired = {guard["id"]: guard["fired_traces"] / guard["traces"] for guard in guards if guard["traces"] > 0}
        for each in report(out)["findings"]:
            place = (name, *(str(each.get(column)) for column in columns))
            found[place] = (each["verdict"], fired.get(each["id"], 0.0))

    labelled = {
        (row["program"], *(row[key] for key in columns)): row["label"] for row in table(DATA / "verdict-labels.tsv")
    }
    places = [place for place in labelled if place in found]
    labels, verdicts = [labelled[place] for place in places], [found[place][0] for place in places]
    print(f"{len(places)} of the {len(labelled)} labelled findings are in the campaigns")
    counts = Counter(zip(verdicts, labels, strict=True))
    rows = [
        {
            "Verdict": f"`{verdict}`",
            "Harmful": str(counts[verdict, "harmful"]),
            "Benign": str(counts[verdict, "benign"]),
        }
        for verdict in ["crash", "likely-harmful", "unknown", "likely-benign"]
    ]
    record("verdicts", rows, BUDGET)
    methods = {"`likely-benign`": [verdict == "likely-benign" for verdict in verdicts]}
    for threshold in THRESHOLDS:
        methods[f"Trace statistics alone, at {threshold:.2f}"] = [found[place][1] >= threshold for place in places]
    record("benign", [figures(name, labels, called) for name, called in methods.items()], BUDGET)


if __name__ == "__main__":
    main(__doc__, [score])
