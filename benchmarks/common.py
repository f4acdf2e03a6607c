"""What the benchmarks share: running commands, folders, and tables of data."""

import argparse
import csv
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
DATA, HARNESSES = HERE / "data", HERE / "harnesses"
TOOLS = Path(os.environ.get("BRINK_TOOLS", HERE.parent / "target" / "release")).resolve()
BRINK, BRINK_CC, CLANG = TOOLS / "brink", TOOLS / "brink-cc", "clang-19"
CORES = len(os.sched_getaffinity(0))

Item = TypeVar("Item")
Result = TypeVar("Result")


def run(*command: object, cwd: Path | None = None, check: bool = True, **variables: str) -> str:
    """Runs a command with extra environment variables, and gives all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    if check and done.returncode:
        raise SystemExit(f"{' '.join(words)[:300]} exited with {done.returncode}:\n{output[-2000:]}")
    return output


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Runs `work` on each item, one for each core at a time."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def fresh(folder: Path) -> Path:
    """Makes `folder` anew, empty."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def report(out: Path) -> Any:
    """A campaign's JSON report."""
    return json.loads(run(BRINK, "report", out, "--format", "json"))


def table(path: Path) -> list[dict[str, str]]:
    """The rows of a tab-separated file. Lines that start with # are comments."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def share(part: int, whole: int) -> str:
    return f"{100 * part / whole:.1f}% ({part} of {whole})" if whole else "undefined (0 of 0)"


def main(description: str | None, steps: list[Callable[[Path], None]]) -> None:
    """Runs the steps that the command line names, or all of them."""
    named = {step.__name__: step for step in steps}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path, help="a scratch folder; builds in it are reused")
    parser.add_argument("steps", nargs="*", help=f"any of: {', '.join(named)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(named):
        parser.error(f"no step is called {', '.join(unknown)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.steps or named:
        named[name](arguments.work.resolve())
