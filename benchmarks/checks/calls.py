"""Calls in tests: `brink project` on libraries that have unit tests and no harness, and on public, fixed bugs.

BRINK_SECONDS in the environment sets the time of each campaign, and BRINK_PROGRAMS chooses some of the libraries.
"""

import json
import os
import random
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.checks.calls_table import BUGS, SET_ASIDE, Library
from benchmarks.checks.projects import CHECKS, ERROR_LINE, SECONDS
from benchmarks.common import BRINK, BRINK_CC, CLANG, DATA, fresh, main, report, run, table
from benchmarks.programs.sources import package, take_back
from benchmarks.results import Row, record

SAMPLE = 60
LABELS = ["real", "forbidden", "meant", "broken", "unlabelled"]
TEST_SOURCE = re.compile(r"(^|/)tests?/|_test\.cc$|(^|/)testapi\.c$")
# The judge's library comes from plain clang with UBSan. Only its tests come from Brink, which passes their arguments.
# Code in a header is compiled with them. It keeps clang's own checks, and hiding the flag lets those speak in a replay.
JUDGE_COMPILER = """#!/bin/sh
case "$PWD/ $*" in
*" -c "*) case "$PWD/ $*" in *{tree}/*test*|*" "test*.c*) ;; *) exec {plain} {flags} "$@" ;; esac ;;
*" -shared "*) exec {plain} {flags} "$@" ;;
esac
exec {brink} {flags} -Wl,--wrap=__brink_is_quiet "$@"
"""


def chosen(libraries: list[Library]) -> list[Library]:
    names = os.environ.get("BRINK_PROGRAMS", "").split()
    return [library for library in libraries if not names or library.name in names]


def tree_of(work: Path, library: Library, variant: str) -> Path:
    """A build of `library`: by `brink`, or for the `judge`."""
    tree = work / "calls" / variant / library.name
    if not (tree / ".built").exists():
        shutil.copytree(package(work, library.suite, library.name), fresh(tree), symlinks=True, dirs_exist_ok=True)
        take_back(tree, library.left_out)
        compilers = {"CC": BRINK_CC, "CXX": BRINK_CC.with_name("brink-c++")}
        if variant == "judge":
            flags = f"{CHECKS},pointer-overflow -fprofile-instr-generate -fcoverage-mapping"
            for (name, brink), plain in zip(
                list(compilers.items()), [CLANG, CLANG.replace("clang", "clang++")], strict=True
            ):
                compilers[name] = tree / f".{name}"
                compilers[name].write_text(JUDGE_COMPILER.format(tree=tree, plain=plain, brink=brink, flags=flags))
                compilers[name].chmod(0o755)
        # Optimising C++ takes most of a build's time, and the judge needs no speed.
        levels = {"CFLAGS": "-O1 -w", "CXXFLAGS": "-O0 -w" if variant == "judge" else "-O1 -w"}
        variables = {name: str(path) for name, path in compilers.items()} | levels
        run("sh", "-c", library.build, cwd=tree, check=True, LLVM_PROFILE_FILE=os.devnull, **variables)
        (tree / ".built").touch()
    return tree


def tested_lines(work: Path, library: Library) -> set[tuple[str, int]]:
    """The lines that the tests execute by themselves, each with its file's name."""
    tree, profiles = tree_of(work, library, "judge"), fresh(work / "calls" / "profiles" / library.name)
    run(*shlex.split(library.tests), cwd=tree, check=False, LLVM_PROFILE_FILE=f"{profiles}/%m.raw")
    run(CLANG.replace("clang", "llvm-profdata"), "merge", *profiles.glob("*.raw"), "-o", profiles / "all")
    programs = [
        it for it in tree.rglob("*") if it.is_file() and os.access(it, os.X_OK) and b"__llvm_covmap" in it.read_bytes()
    ]
    export = [CLANG.replace("clang", "llvm-cov"), "export", "-format=lcov", f"-instr-profile={profiles / 'all'}"]
    lines, name = set(), ""
    for line in run(*export, *(f"-object={program}" for program in programs)).splitlines():
        if line.startswith("SF:"):
            name = Path(line).name
        elif hit := re.fullmatch(r"DA:(\d+),[1-9]\d*", line):
            lines.add((name, int(hit[1])))
    return lines


def is_confirmed(work: Path, library: Library, out: Path, finding: Any) -> bool:
    """Whether UBSan reports the finding's line when the judge's library is given its arguments."""
    tree, program = tree_of(work, library, "judge"), finding["argv"][0]
    said = run(
        BRINK, "replay", out / finding["input"], "--", program, cwd=tree, check=False, LLVM_PROFILE_FILE=os.devnull
    )
    told_by_ubsan = "\n".join(line for line in said.splitlines() if f": {finding['kind']}: " not in line)
    return f"{Path(finding['file']).name}:{finding['line']}" in ERROR_LINE.findall(told_by_ubsan)


def search(work: Path, library: Library) -> Path:
    tree, out = tree_of(work, library, "brink"), fresh(work / "out" / f"{library.name}-calls")
    command = [BRINK, "project", "-o", out, "-s", 1, "--time", SECONDS, "--", *shlex.split(library.tests)]
    out.with_name(f"{out.name}.log").write_text(run(*command, cwd=tree, check=False))
    return out


def score(work: Path, library: Library, out: Path) -> Row:
    top, tested = tree_of(work, library, "brink"), tested_lines(work, library)
    guards = json.loads(run(BRINK, "sites", out, "--format", "json"))["guards"]
    guards = [it for it in guards if not TEST_SOURCE.search(os.path.relpath(it["path"], top))]
    is_tested = [(Path(it["path"]).name, it["line"]) in tested for it in guards]
    claims = [it for it in report(out)["findings"] if it["undefined"] and "test" in it]
    confirmed = {(it["path"], it["line"]) for it in claims if is_confirmed(work, library, out, it)}
    cells = {
        "guards": len(guards),
        "tests alone": sum(is_tested),
        "Brink": sum(it["state"] != "unreached" for it in guards),
        "lines": len(confirmed),
        "unconfirmed": len({(it["path"], it["line"]) for it in claims} - confirmed),
    }
    return {"library": library.name} | {name: str(count) for name, count in cells.items()}


def sampled_groups(work: Path) -> list[tuple[str, Any]]:
    """The leaders of some of the groups that the reports show, each with its library. All, if they are few."""
    leaders = []
    for library in chosen(SET_ASIDE):
        whole = report(work / "out" / f"{library.name}-calls")
        shown = [it for it in whole["findings"] if it["rank"] <= whole["summary"]["groups"]]
        leaders += [(library.name, it) for it in shown if it["group"] == it["id"]]
    return random.Random(1).sample(leaders, min(SAMPLE, len(leaders)))


def label_scores(work: Path) -> None:
    """Counts the sample by the labels of data/calls-labels.tsv, and prints the groups that have none."""
    labels = {(it["library"], it["place"], it["kind"]): it["label"] for it in table(DATA / "calls-labels.tsv")}
    counts: dict[str, Counter[str]] = {library.name: Counter() for library in chosen(SET_ASIDE)}
    for name, leader in sampled_groups(work):
        key = (name, f"{Path(leader['file']).name}:{leader['line']}:{leader['column']}", leader["kind"])
        counts[name][labels.get(key, "unlabelled")] += 1
        if key not in labels:
            print(*key, leader.get("call", ""), sep="\t")
    counts["all"] = sum(counts.values(), Counter())
    rows = [
        {"library": name, "groups": str(count.total())} | {label: str(count[label]) for label in LABELS}
        for name, count in counts.items()
    ]
    record("calls-labels", rows, f"1 x {SECONDS}s")


def bug_builds(work: Path) -> None:
    for library in chosen(list(BUGS)):
        tree_of(work, library, "brink")


def builds(work: Path) -> None:
    for library in chosen(SET_ASIDE):
        tree_of(work, library, "brink")
        tree_of(work, library, "judge")


def campaigns(work: Path) -> None:
    for library in chosen(SET_ASIDE):
        search(work, library)


def scores(work: Path) -> None:
    rows = [score(work, library, work / "out" / f"{library.name}-calls") for library in chosen(SET_ASIDE)]
    record("calls", rows, f"1 x {SECONDS}s")


def bug_campaigns(work: Path) -> None:
    for library in chosen(list(BUGS)):
        search(work, library)


def bug_scores(work: Path) -> None:
    rows = []
    for library in chosen(list(BUGS)):
        out = work / "out" / f"{library.name}-calls"
        # Brink refuses a project whose tests are all too slow, and so misses its bugs.
        findings = report(out)["findings"] if (out / ".project" / "plan.json").exists() else []
        for function, code in BUGS[library].items():
            hits = [it for it in findings if it["function"] == function and code in it.get("source", "")]
            best = min((it for it in hits if "test" in it), key=lambda it: it["rank"], default=None)
            cells = {"found by": "-", "verdict": "-"}
            if best:
                changed = [call.rsplit(" at line ", 1)[0] for call in best["test"]["changed_calls"]]
                cells["found by"] = ", ".join(f"`{call}`" for call in [*changed, best["call"]])
                cells["verdict"] = best["verdict"] + (", set aside" if "set_aside" in best else "")
            rows.append({"library": library.name, "function": function} | cells)
    record("calls-bugs", rows, f"1 x {SECONDS}s")


if __name__ == "__main__":
    main(__doc__, [builds, campaigns, scores, label_scores, bug_builds, bug_campaigns, bug_scores])
