"""Calls in tests: `brink project` on libraries that have unit tests and no harness, and on public, fixed bugs.

BRINK_SECONDS in the environment sets the time of each campaign, and BRINK_PROGRAMS chooses some of the libraries.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from benchmarks.checks.calls_table import BUGS, SET_ASIDE, Library
from benchmarks.checks.projects import CHECKS, ERROR_LINE, SECONDS
from benchmarks.common import BRINK, BRINK_CC, CLANG, fresh, main, report, run
from benchmarks.programs.sources import package, take_back
from benchmarks.results import Row, record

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
        variables = {name: str(path) for name, path in compilers.items()} | dict.fromkeys(
            ["CFLAGS", "CXXFLAGS"], "-O1 -w"
        )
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
    said = run(BRINK, "project", "-o", out, "-s", 1, "--time", SECONDS, "--", *shlex.split(library.tests), cwd=tree)
    out.with_suffix(".log").write_text(said)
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
        findings = report(work / "out" / f"{library.name}-calls")["findings"]
        for function, code in BUGS[library].items():
            calls = [it["call"] for it in findings if it["function"] == function and code in it.get("source", "")]
            rows.append({"library": library.name, "function": function, "found by": f"`{calls[0]}`" if calls else "-"})
    record("calls-bugs", rows, f"1 x {SECONDS}s")


if __name__ == "__main__":
    main(__doc__, [builds, campaigns, scores, bug_builds, bug_campaigns, bug_scores])
