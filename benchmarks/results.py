"""Storing results in results/, each with the commit that it was measured at."""

import csv
from collections import defaultdict
from pathlib import Path

from benchmarks.common import HERE, run

RESULTS = HERE / "results"
MEASURES = ["lines", "wraps", "crashes", "edges", "speed"]

Row = dict[str, str]


def record(name: str, rows: list[Row], budget: str) -> None:
    """Writes and prints one table. The commit is that of the checkout, so Brink must have been built from it."""
    commit = run("git", "rev-parse", "--short", "HEAD", cwd=HERE).strip()
    lines = [f"# commit {commit}; {budget}", "\t".join(rows[0]), *("\t".join(row.values()) for row in rows)]
    (RESULTS / f"{name}.tsv").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


def sheet(out: Path, name: str) -> list[Row]:
    """The rows of a sheet of `brink compare`, less those that the seeds give."""
    with (out / name).open(newline="") as file:
        return [row for row in csv.DictReader(file) if row.get("on_seed") != "true"]


def totals(out: Path) -> list[Row]:
    """A row for each target and configuration. A measure has its median, and then its interval if that is no point.

    `ever` counts the lines with any report in any trial, and `not_brink` those of them that `brink` never has.
    """
    rows: dict[tuple[str, str], Row] = defaultdict(lambda: dict.fromkeys(MEASURES, "-"))
    for row in sheet(out, "medians.csv"):
        numbers = [row["median"]] if row["low"] == row["high"] else [row["median"], row["low"], row["high"]]
        digits = 0 if row["measure"] == "speed" else 1
        if row["measure"] in MEASURES:
            cell = " ".join(f"{round(float(number), digits):.10g}" for number in numbers)
            rows[row["target"], row["configuration"]][row["measure"]] = cell
    places = defaultdict(set)
    for row in sheet(out, "findings.csv"):
        if row["kind"] != "crash":
            places[row["target"], row["configuration"]].add(row["place"])
    return [
        {"target": target, "configuration": name, **row}
        | {
            "ever": str(len(places[target, name])),
            "not_brink": str(len(places[target, name] - places[target, "brink"])),
        }
        for (target, name), row in rows.items()
    ]
