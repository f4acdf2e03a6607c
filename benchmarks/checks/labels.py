"""The labels of findings in data/verdict-labels-*.tsv, and the sheets from which they are written."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.common import DATA, report, table
from benchmarks.results import Row

# What names a finding in any checkout. Crashes at one place differ in their callers.
KEY = ["program", "file", "line", "column", "kind", "caller"]
Key = tuple[str, ...]

# A program's sample has this many findings, and this many from one function.
SAMPLE, PER_FUNCTION = 20, 2


@dataclass
class Finding:
    key: Key
    # Its members in the JSON report.
    told: Any

    @property
    def verdict(self) -> str:
        return str(self.told["verdict"])


def findings(program: str, out: Path) -> list[Finding]:
    """A campaign's findings in order of id."""
    found = []
    for told in sorted(report(out)["findings"], key=lambda it: str(it["id"])):
        # A report names files by where the project lies, so the stored name is the one that stays the same.
        file = json.loads((out / told["input"]).with_name("finding.json").read_text())["file"]
        callers = [] if told["operation"] else told["stack"][1:2]
        caller = "".join(f"{Path(it['file']).name}:{it['line']}" for it in callers)
        name = Path(file).name if file.startswith(("/", "..")) else file
        found.append(Finding((program, name, str(told["line"]), str(told["column"]), told["kind"], caller), told))
    return found


def distinct(found: list[Finding]) -> list[Finding]:
    """Of the findings with one key, such as the operations of a macro, the first stands for all."""
    first: dict[Key, Finding] = {}
    for finding in found:
        first.setdefault(finding.key, finding)
    return list(first.values())


def labels(name: str) -> dict[Key, Row]:
    rows = table(DATA / f"verdict-labels-{name}.tsv")
    return {tuple(row.get(column, "") for column in KEY): row for row in rows}


def sample(found: list[Finding]) -> list[Finding]:
    """The first arithmetic errors among `found`. Their order is that of a hash, and so has nothing to do with verdicts."""
    taken, chosen = Counter[tuple[str, str]](), []
    for finding in (it for it in distinct(found) if it.told["operation"]):
        function = (finding.told["file"], finding.told["function"])
        taken[function] += 1
        if taken[function] <= PER_FUNCTION:
            chosen.append(finding)
    return chosen[:SAMPLE]


def sheet(found: list[Finding]) -> str:
    """What a labeller may see of `found`, in the order of the source: no verdict, reason, group or rank."""
    lines = []
    for finding in sorted(distinct(found), key=lambda it: (it.key[1], it.told["line"], it.key)):
        told = finding.told
        facts = [told["operation"], told["type"], *told["operands"]] if told["operation"] else [told["signal"]]
        calls = [f"{frame['function']}:{frame['line']}" for frame in told["stack"][:4]]
        lines.append("\t".join([*finding.key, " ".join(map(str, facts)), " < ".join(calls)]))
    return "\n".join(lines)
