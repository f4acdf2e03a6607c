"""How many of GSL's public functions `brink function` fuzzes with no harness."""

import re
from collections import Counter
from pathlib import Path

from benchmarks.checks import gsl
from benchmarks.common import BRINK, CORES, fresh, main, run, share
from benchmarks.programs.sources import debian_source

FOLDERS = ["complex", "poly", "statistics", "cdf", "specfunc"]
RUNS = 200
# Describing the findings of every kind would take most of the time.
CHECKS = "divide-by-zero"


def public(work: Path, folder: str, archive: Path) -> set[str]:
    """The functions that `archive` defines and a header in `folder` names."""
    headers = "".join(path.read_text("latin-1") for path in (debian_source(work, "gsl") / folder).glob("gsl_*.h"))
    return set(re.findall(r"(?m) T (\w+)$", run("nm", archive))) & set(re.findall(r"\w+", headers))


def count(work: Path) -> None:
    reasons, fuzzed, total = Counter[str](), 0, 0
    for folder in FOLDERS:
        archive = gsl.library(work, "brink", folder)
        names = public(work, folder, archive)
        options = ["-o", fresh(work / "signatures" / folder), "-E", RUNS, "-s", 1, "-j", CORES, "--checks", CHECKS]
        options += ["--setup", "gsl_set_error_handler_off", *(word for name in names for word in ["--match", name])]
        said = run(BRINK, "function", *options, "--", archive, *gsl.LINK, check=False)
        outcomes = [outcome for name, outcome in re.findall(r"(?m)^(\w+): (.*)", said) if name in names]
        left = [outcome for outcome in outcomes if outcome.startswith(("skipped", "error"))]
        reasons.update(re.sub(r"`\w+`", "a parameter", outcome) for outcome in left)
        fuzzed, total = fuzzed + len(outcomes) - len(left), total + len(names)
        print(f"{folder}: {share(len(outcomes) - len(left), len(names))}", flush=True)
    print(f"all: {share(fuzzed, total)}", *(f"{times} {reason}" for reason, times in reasons.most_common()), sep="\n")


if __name__ == "__main__":
    main(__doc__, [count])
