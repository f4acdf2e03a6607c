"""Losses of digits in GSL and Cephes against mpmath, and in the accurate functions of fdlibm."""

import contextlib
import ctypes
import random
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.checks import fdlibm as newlib
from benchmarks.checks import gsl as gnu
from benchmarks.checks.accuracy_references import CEPHES, GSL, POLE, Reference, error_of
from benchmarks.common import BRINK, BRINK_CC, CLANG, fresh, in_parallel, main, report, run, share
from benchmarks.programs.sources import crate_source

SECONDS, THRESHOLD = 2, 1e-3
SETUP = "gsl_set_error_handler_off"
# The calls in one run of random search. They fit the longest tape.
BATCH = 200
# Prints FUNCTION of each double of its input.
CALLER = """#include <gsl/gsl_errno.h>
#include <gsl/gsl_sf.h>
int main(void) {
  gsl_set_error_handler_off();
  gsl_sf_result result;
  for (double x; fread(&x, sizeof x, 1, stdin);)
    if (x - x == 0 && !FUNCTION(x, MODE &result)) printf("%g\\n", result.val);
}
"""


def losses(out: Path, name: str, options: list[object], link: list[object]) -> list[Any]:
    """The losses of digits that Brink finds in one function. Results in the work folder are reused."""
    if not out.exists():
        budget = ["--time", SECONDS, "--seed", 1]
        run(BRINK, "function", "-o", out, "--match", name, "--checks", "accuracy", *budget, *options, "--", *link)
    return [finding for finding in report(out)["findings"] if finding["kind"] == "float-inaccurate"]


def score(found: dict[str, list[Any]], references: dict[str, Reference], plain: Any) -> None:
    """Has mpmath judge each reported call, on what `plain` gives for a function's name and its argument."""
    calls, confirmed = 0, dict[str, set[str]]()
    for name, findings in found.items():
        for finding in findings:
            x = float(re.split("[(,)]", finding["call"])[1])
            error, calls = error_of(plain(name, x), references[name], x), calls + 1
            if THRESHOLD <= error < POLE:
                confirmed.setdefault(finding["verdict"], set()).add(f"{name} {finding['id']}")
            else:
                said = "a pole" if error == POLE else f"{error:.1e}"
                print(f"  {finding['call']} at {Path(finding['file']).name}:{finding['line']}: {said} by mpmath")
    unstable, others = ({it.split()[0] for it in confirmed.get(f"likely-{key}", [])} for key in ["harmful", "benign"])
    print(f"{sum(map(bool, found.values()))} of {len(found)} functions are reported")
    print(f"confirmed: {share(sum(map(len, confirmed.values())), calls)} calls, in {len(unstable | others)} functions")
    print(f"{len(unstable)} unstable: {' '.join(sorted(unstable))}")
    print(f"{len(others - unstable)} only ill-conditioned: {' '.join(sorted(others - unstable))}")


def has_mode(name: str) -> bool:
    return name.startswith(("airy", "ellint"))


def plain_gsl(name: str, x: float) -> float:
    """The value that the system's own build of GSL gives."""
    library, result = ctypes.CDLL("libgsl.so"), (ctypes.c_double * 2)()
    library[SETUP]()
    library[f"gsl_sf_{name}_e"](ctypes.c_double(x), *([0] if has_mode(name) else []), result)
    return float(result[0])


def gsl(work: Path) -> None:
    link: list[object] = [gnu.library(work, "brink"), *gnu.LINK]

    def search(name: str) -> list[Any]:
        options: list[object] = ["--setup", SETUP, *(["--range", "mode=0..0"] if has_mode(name) else [])]
        return losses(work / "accuracy" / name, f"gsl_sf_{name}_e", options, link)

    score(dict(zip(GSL, in_parallel(search, GSL), strict=True)), GSL, plain_gsl)


def sample(numbers: random.Random) -> float:
    """A number of any size, or one near a value that formulas single out."""
    near = numbers.choice([0.5, 1, 2, 3, 10, 100]) * (1 + numbers.choice([-1, 1]) * 10 ** numbers.uniform(-16, -1))
    return numbers.choice([-1, 1]) * numbers.choice([near, *(10 ** numbers.uniform(-it, it) for it in [3, 20, 300])])


def sampling(work: Path) -> None:
    """Has mpmath judge a sample of calls of each function in which `gsl` has found nothing. It gives up slow ones."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    for name in (name for name in GSL if not losses(work / "accuracy" / name, name, [], [])):
        numbers, errors, end = random.Random(1), [0.0], time.process_time() + SECONDS
        while time.process_time() < end:
            x = sample(numbers)
            if sys.float_info.min < abs(value := plain_gsl(name, x)) < sys.float_info.max:
                with contextlib.suppress(TimeoutError):
                    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS / 20)
                    errors.append(error_of(value, GSL[name], x))
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        print(f"{name}: the greatest error of {len(errors) - 1} calls is {max(errors):.1e}")


def random_search(work: Path) -> None:
    """Gives the judge of `brink replay` uniformly random bits for as long."""
    library, folder = gnu.library(work, "brink"), fresh(work / "accuracy-random")
    (folder / "caller.c").write_text(CALLER)

    def is_reported(name: str) -> bool:
        program, file, bits = folder / name, folder / f"{name}.input", random.Random(1)
        defines = [f"-DFUNCTION=gsl_sf_{name}_e", f"-DMODE={'0,' if has_mode(name) else ''}"]
        run(BRINK_CC, "-O2", *defines, folder / "caller.c", library, *gnu.LINK, "-o", program)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            file.write_bytes(bits.randbytes(8 * BATCH))
            if "float-inaccurate" in run(BRINK, "replay", file, "--checks", "accuracy", "--", program, check=False):
                return True
        return False

    reported = [name for name, found in zip(GSL, in_parallel(is_reported, GSL), strict=True) if found]
    print(f"{len(reported)} of {len(GSL)} functions are reported: {' '.join(reported)}")


def cephes(work: Path) -> None:
    source, folder = crate_source(work, "special-fun", "0.3.1") / "cephes-double", fresh(work / "build" / "cephes")
    files = [source / f"{name}.c" for name in [*CEPHES, "chbevl", "polevl", "const", "expx2", "isnan", "mtherr"]]
    flags = ["-O2", "-w", "-std=gnu89", "-fno-builtin", "-fPIC"]
    run(BRINK_CC, *flags, "-c", *files, cwd=folder)
    run(CLANG, *flags, "-shared", "-Wl,-Bsymbolic", *files, "-lm", "-o", folder / "plain.so")
    library, link = ctypes.CDLL(str(folder / "plain.so")), [*sorted(folder.glob("*.o")), "-lm"]
    references = {name: reference for file in CEPHES.values() for name, reference in file.items()}

    def plain(name: str, x: float) -> float:
        return float(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, library))(x))

    found = in_parallel(lambda name: losses(work / "accuracy" / f"cephes-{name}", name, [], link), references)
    score(dict(zip(references, found, strict=True)), references, plain)


def fdlibm(work: Path) -> None:
    link: list[object] = [newlib.library(work, "brink", BRINK_CC, "-O2", "-nostdlibinc")]
    for name in ["exp", "log", "sin", "cos", "pow", "log1p", "expm1"]:
        found = losses(work / "accuracy" / f"fdlibm-{name}", name, [], link)
        print(f"{name}: {len(found)} reported, {sum(it['verdict'] == 'likely-harmful' for it in found)} likely-harmful")


if __name__ == "__main__":
    main(__doc__, [gsl, sampling, random_search, cephes, fdlibm])
