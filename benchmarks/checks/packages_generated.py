"""The time to compile generated C that is nothing but arithmetic that can overflow."""

import random
from pathlib import Path
from statistics import median

from benchmarks.checks.packages_shell import COMPILERS, shell, warnings
from benchmarks.common import fresh

SITES = 5_000
VARIABLES = 16
TRIALS = 3


def source(functions: int) -> str:
    """Each statement has one signed operation on a value from memory, and its result is stored, so none is dead."""
    chance, lines = random.Random(1), []
    for function in range(functions):
        lines.append(f"void part{function}(const int *in, int *out) {{")
        lines += [f"  int v{index} = in[{index}];" for index in range(VARIABLES)]
        for site in range(SITES // functions):
            result, operand = chance.sample(range(VARIABLES), 2)
            lines.append(f"  out[{site}] = v{result} = v{operand} {chance.choice('+-*')} in[{VARIABLES + site}];")
        lines.append("}")
    return "\n".join([*lines, ""])


def generated(work: Path) -> None:
    """The compilers take turns, and the median of each counts."""
    for functions in [10, 1]:
        folder = fresh(work / "generated" / str(functions))
        (folder / "sites.c").write_text(source(functions))
        seconds: dict[str, list[float]] = {compiler: [] for compiler in COMPILERS}
        for compiler in [*COMPILERS] * TRIALS:
            step = shell('"$CC" -O2 -g -c sites.c', folder / f"{compiler}.log", COMPILERS[compiler])
            if not step.succeeded or warnings(step.output):
                raise SystemExit(f"{compiler} did not compile {folder / 'sites.c'} cleanly:\n{step.output[-2000:]}")
            seconds[compiler].append(step.seconds)
        plain, ours = (median(times) for times in seconds.values())
        print(
            f"{SITES} sites, {SITES // functions} to a function: "
            f"{plain:.2f} s with clang, {ours:.2f} s with Brink, {ours / plain:.2f} times",
            flush=True,
        )
