"""Writes the tables of docs/benchmarks.md from results/. Each follows a comment that names its form and its results."""

import argparse
import re
from statistics import geometric_mean

from benchmarks.common import HERE, table
from benchmarks.results import RESULTS, Row

MANUAL = HERE.parent / "docs" / "benchmarks.md"
TABLE = re.compile(r"(?s)(<!-- (\w+) ([\w-]+) -->\n).*?(<!-- end -->)")
TOOLS = {
    "brink": "Brink",
    "no-guards": "No guard solving",
    "no-growth": "No growth",
    "afl": "AFL++",
    "libfuzzer": "libFuzzer",
}
MEASURES = {"lines": "Lines", "wraps": "Wraps", "crashes": "Crashes", "edges": "Edges", "speed": "Runs per second"}


def stored(name: str) -> list[Row]:
    return table(RESULTS / f"{name}.tsv")


def by_tool(name: str) -> dict[str, list[Row]]:
    """The rows of each tool, in the order of the programs."""
    tools: dict[str, list[Row]] = {}
    for row in stored(name):
        tools.setdefault(row["configuration"], []).append(row)
    return tools


def median(row: Row, measure: str) -> float:
    return 0 if row[measure] == "-" else float(row[measure].split()[0])


def estimate(text: str) -> str:
    middle, *ends = ("–" if word == "-" else f"{float(word):,.10g}" for word in text.split())
    return f"{middle} ({'–'.join(ends)})" if ends else middle


def programs(name: str) -> list[Row]:
    """A row for each program and measure, unless no tool has any of it."""
    tools, rows = by_tool(name), []
    for alike in zip(*tools.values(), strict=True):
        for measure in (each for each in MEASURES if any(row[each] not in ("-", "0") for row in alike)):
            cells = {TOOLS.get(tool, tool): estimate(row[measure]) for tool, row in zip(tools, alike, strict=True)}
            rows.append({"Program": alike[0]["target"], "Measure": MEASURES[measure], **cells})
    return rows


def bugs(name: str) -> list[Row]:
    def cell(times: str) -> str:
        return times.replace(" ", ", ").replace("-", "–")

    return [
        {"Program": row["program"], "Bug": row["bug"], "Kind": row["kind"]}
        | {TOOLS.get(tool, tool): cell(times) for tool, times in list(row.items())[3:]}
        for row in stored(name)
    ]


def bug_counts(name: str, tool: str) -> Row:
    def hits(tool: str) -> list[list[bool]]:
        return [[time not in ("-", "?") for time in row[tool].split()] for row in stored(f"{name}-bugs")]

    alone = sum(any(theirs) and not any(ours) for theirs, ours in zip(hits(tool), hits("brink"), strict=True))
    return {
        "Known bugs in each trial": ", ".join(str(sum(trial)) for trial in zip(*hits(tool), strict=True)),
        "Known bugs in any trial": str(sum(map(any, hits(tool)))),
        "Of those, never triggered by Brink": str(alone),
    }


def summary(name: str) -> list[Row]:
    """A column for each tool. A ratio is the geometric mean over the programs on which both have any."""
    tools, columns = by_tool(name), {}
    for tool, rows in tools.items():
        column = bug_counts(name, tool) if (RESULTS / f"{name}-bugs.tsv").exists() else {}
        for measure in (
            each for each in ["lines", "wraps", "crashes"] if any(row[each] != "-" for row in stored(name))
        ):
            column[f"{MEASURES[measure]}, summed over the programs"] = f"{sum(median(row, measure) for row in rows):g}"
        missed, ever = (sum(int(row[key]) for row in rows) for key in ["not_brink", "ever"])
        column["Places in any trial that Brink never reports"] = f"{missed:,} of {ever:,}"
        for measure in ["lines", "edges", "speed"] if "Known bugs in any trial" in column else ["edges", "speed"]:
            pairs = [(median(a, measure), median(b, measure)) for a, b in zip(tools["brink"], rows, strict=True)]
            ratios = [ours / theirs for ours, theirs in pairs if ours and theirs]
            some = f" on {len(ratios)} programs" if len(ratios) < len(pairs) else ""
            title = f"Brink's {MEASURES[measure].lower()} over the tool's"
            column[title] = f"{geometric_mean(ratios):.2f}{some}" if ratios else "–"
        columns[TOOLS.get(tool, tool)] = column
    return [{"": title} | {tool: column[title] for tool, column in columns.items()} for title in columns["Brink"]]


def rendered(found: re.Match[str]) -> str:
    start, form, name, end = found.groups()
    rows = {"table": stored, "summary": summary, "programs": programs, "bugs": bugs}[form](name)
    header, *body = (f"| {' | '.join(cells)} |" for cells in [rows[0], *(row.values() for row in rows)])
    commit, budget = (RESULTS / f"{name}.tsv").read_text().splitlines()[0].removeprefix("# commit ").split("; ")
    note = f"Trials and budget: {budget.replace(' x ', ' × ')}. Commit: {commit}."
    return "\n".join([start, header, "|---" * len(rows[0]) + "|", *body, "", note, "", end])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a table is out of date")
    is_check, old = parser.parse_args().check, MANUAL.read_text()
    new = TABLE.sub(rendered, old)
    if not is_check:
        MANUAL.write_text(new)
    elif new != old:
        raise SystemExit(f"{MANUAL} does not agree with the results; run python3 -m benchmarks.manual")


if __name__ == "__main__":
    main()
