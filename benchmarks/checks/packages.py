"""Brink's compilers in place of clang: packages' own test suites and fuzz harnesses, and the time to build."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks.checks.harnesses import harnesses
from benchmarks.checks.packages_generated import generated
from benchmarks.checks.packages_shell import COMPILERS, copy_of, prepare, shell, warnings
from benchmarks.checks.packages_table import PACKAGES, Package
from benchmarks.common import in_parallel, main

# json-c's tests would use any Valgrind that is installed, and Debian 12's cannot read clang's debugging information.
VARIABLES = {"CFLAGS": "-O2 -g", "CXXFLAGS": "-O2 -g", "USE_VALGRIND": "0"}
WHOLE_SUITE = "the suite as a whole"


@dataclass(frozen=True)
class Outcome:
    built: bool
    seconds: float
    passed: list[str]
    warnings: list[str]


def outcome(work: Path, package: Package, compiler: str) -> Outcome:
    """Builds and tests a package, unless its folder has the outcome of that. Only `package.make` is timed."""
    folder, variables = work / "packages" / compiler / package.name, COMPILERS[compiler] | VARIABLES
    saved = folder / "outcome.json"
    if saved.exists():
        return Outcome(**json.loads(saved.read_text()))
    copy_of(work, package.name, folder)
    configured = shell(package.configure, folder / "configuring.log", variables)
    made = shell(package.make, folder / "making.log", variables)
    if not (configured.succeeded and made.succeeded):
        return Outcome(False, made.seconds, [], warnings(made.output))
    tested = shell(package.test, folder / "testing.log", variables)
    passed = [name for pattern in package.passes for name in re.findall(pattern, tested.output, re.MULTILINE)]
    result = Outcome(
        True, made.seconds, passed + [WHOLE_SUITE] * tested.succeeded, warnings(made.output + tested.output)
    )
    saved.write_text(json.dumps(asdict(result)))
    return result


def suites(work: Path) -> None:
    """Builds and tests each package with both compilers, whose jobs are neighbours in one queue."""
    for package in PACKAGES:
        prepare(work, package.name, package.configure)
    jobs = [(package, compiler) for package in PACKAGES for compiler in COMPILERS]
    outcomes = in_parallel(lambda job: outcome(work, *job), jobs)
    ratios, agreeing = {}, 0
    for package, plain, ours in zip(PACKAGES, outcomes[::2], outcomes[1::2], strict=True):
        title = f"{package.name} ({package.language}, {package.system})"
        if not (plain.built and ours.built):
            print(f"{title}: FAILS to build with {'Brink' if plain.built else 'clang'}; see {work / 'packages'}")
            continue
        lost = Counter(plain.passed) - Counter(ours.passed)
        ratios[package.name] = ours.seconds / plain.seconds
        agreeing += not lost
        tests = len([name for name in plain.passed if name != WHOLE_SUITE]) or len(plain.passed)
        print(
            f"{title}: {tests} tests pass with clang{'' if WHOLE_SUITE in plain.passed else ', but not all'}; "
            f"{plain.seconds:.1f} s with clang, {ours.seconds:.1f} s with Brink, {ratios[package.name]:.2f} times"
        )
        for line in [*(f"FAILS with Brink: {name}" for name in lost), *ours.warnings]:
            print(f"  {line}")
    print(f"{agreeing} of {len(PACKAGES)} packages pass with Brink all that they pass with clang")
    if ratios:
        worst = max(ratios, key=lambda name: ratios[name])
        print(
            f"build time: {geometric_mean(ratios.values()):.2f} times clang's, at worst {ratios[worst]:.2f} ({worst})"
        )


if __name__ == "__main__":
    main(__doc__, [suites, harnesses, generated])
