"""Groups of findings against real fixes, and `undefined` against UBSan."""

import json
import re
from itertools import combinations
from pathlib import Path

from benchmarks.checks.fixes import build_with, fixes_of
from benchmarks.checks.verdicts import campaign
from benchmarks.common import BRINK, fresh, main, report, run, share
from benchmarks.programs.builds import command
from benchmarks.programs.registry import PROGRAMS
from benchmarks.results import record

RUNS = {"audiofile-reader": 40_000, "stb_image-reader": 55_000, "stb_vorbis": 20_000, "freetype": 20_000}
LIMITS = ["timeout", 5, "prlimit", f"--data={2 << 30}"]

Pair = tuple[str, str]


def removed(work: Path, name: str, out: Path) -> list[set[str]]:
    """For each fix, the findings that `brink check` calls gone. They are kept in the scratch folder."""
    stored, gone = out.with_suffix(".json"), []
    if not stored.exists():
        for edits in fixes_of(PROGRAMS[name]).values():
            fixed, scratch = build_with(work, PROGRAMS[name], edits), fresh(work / "scratch")
            said = run(BRINK, "check", out, "-o", scratch, "--", fixed, "@@", cwd=scratch, check=False)
            if " checked: " not in said:
                raise SystemExit(said)
            # A crash that has only moved is not removed.
            gone.append(re.findall(r"(?m)^(\w+)  .*(?:(?<!crash)(?<!hang): gone.*|: gone)$", said))
        stored.write_text(json.dumps(gone))
    return [set(ids) for ids in json.loads(stored.read_text())]


def pairs(work: Path, name: str) -> tuple[set[Pair], set[Pair]]:
    """The grouped pairs of which a fix removes at least one, and the pairs that one fix removes."""
    out = campaign(work, name, RUNS[name], "grouped")
    group = {it["id"]: it["group"] for it in report(out)["findings"] if it["verdict"] != "likely-benign"}
    gone, all_pairs = removed(work, name, out), list(combinations(sorted(group), 2))
    fixed = set().union(*gone)
    grouped = {(a, b) for a, b in all_pairs if group[a] == group[b] and (a in fixed or b in fixed)}
    return grouped, {(a, b) for a, b in all_pairs if any(a in ids and b in ids for ids in gone)}


def score(work: Path) -> None:
    found, rows = {name: pairs(work, name) for name in RUNS}, []
    for title, names in [*((name.removesuffix("-reader"), [name]) for name in found), ("All", list(found))]:
        grouped, together = (set().union(*(found[name][side] for name in names)) for side in (0, 1))
        both, fixes = len(grouped & together), sum(len(fixes_of(PROGRAMS[name])) for name in names)
        precision, recall = share(both, len(grouped)), share(both, len(together))
        rows.append({"Program": title, "Fixes": str(fixes), "Precision": precision, "Recall": recall})
    record("groups", rows, "1 x 20,000 to 55,000 runs")


def undefined(work: Path) -> None:
    """UBSan must report a finding's place on its input just if that finding, or another there, is `undefined`."""
    for name, runs in RUNS.items():
        out = campaign(work, name, runs, "grouped")
        guards = [finding for finding in report(out)["findings"] if finding["operation"]]
        agreed = 0
        for finding in guards:
            path, place = out / finding["input"], f"{Path(finding['file']).name}:{finding['line']}:{finding['column']}:"
            is_reported = place in run(*LIMITS, *command(work, PROGRAMS[name], "ubsan", path), check=False)
            replay = [BRINK, "replay", path, "--checks", "undefined", "--", *finding["setup"]["command"]]
            if is_reported == finding["undefined"] or is_reported and place in run(*replay, check=False):
                agreed += 1
            else:
                print(f"  {place} {finding['kind']} is undefined: {finding['undefined']}; UBSan: {is_reported}")
        count = sum(finding["undefined"] for finding in guards)
        print(f"{name}: UBSan agrees on {share(agreed, len(guards))}, of which {count} are undefined")


if __name__ == "__main__":
    main(__doc__, [score, undefined])
