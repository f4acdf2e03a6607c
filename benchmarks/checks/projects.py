"""`brink project` beside `brink fuzz` on the main tool, and beside AFL++ with its argv_fuzzing.

BRINK_SECONDS in the environment sets the time of each campaign. All that is not Brink runs under bubblewrap.
"""

import os
import re
import shlex
import shutil
import subprocess
import tarfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.checks.projects_table import SET_ASIDE, Package
from benchmarks.common import BRINK, BRINK_CC, CLANG, HARNESSES, fresh, in_parallel, main, report, run
from benchmarks.programs.compilers import UNDEFINED_CHECKS, afl
from benchmarks.programs.sources import debian_source
from benchmarks.results import Row, record

SECONDS = int(os.environ.get("BRINK_SECONDS", "300"))
CHECKS = f"{UNDEFINED_CHECKS},float-cast-overflow,array-bounds"
ERROR_LINE = re.compile(r"([^/\s]+:\d+):\d+: runtime error")


def confined(folder: Path, *writable: Path) -> list[str]:
    """The start of a command that runs in `folder`, with no network, and with only `writable` paths to change."""
    binds = [word for path in writable for word in ["--bind", str(path), str(path)]]
    own = ["--dev", "/dev", "--proc", "/proc", "--size", str(1 << 28), "--tmpfs", "/tmp", "--chdir", str(folder)]
    limits = ["prlimit", f"--data={1 << 31}", f"--fsize={1 << 26}"]
    isolation = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    return ["bwrap", "--ro-bind", "/", "/", *own, *binds, *isolation, *limits]


def check_confinement(work: Path) -> None:
    decoy = fresh(work / "decoy") / "file"
    decoy.write_text("whole")
    said = run(*confined(decoy.parent), "sh", "-c", "echo started; echo x >file; rm -f file", check=False)
    if "started" not in said or decoy.read_text() != "whole":
        raise SystemExit(f"bubblewrap does not confine runs here:\n{said}")


def argv_object(work: Path) -> Path:
    made = work / "argv.o"
    run(CLANG, "-O2", "-fPIC", "-c", f"-I{afl(work)}/utils/argv_fuzzing", HARNESSES / "argv.c", "-o", made)
    return made


def tree_of(work: Path, package: Package, variant: str) -> Path:
    """A build of `package`: for `brink`, for `afl`, or by plain clang with `ubsan`."""
    tree = work / "projects" / variant / package.name
    if not (tree / ".built").exists():
        shutil.copytree(debian_source(work, package.name), fresh(tree), symlinks=True, dirs_exist_ok=True)
        # With BRINK_ARGV set, a program of these two builds takes its words from standard input.
        wrap = f"-Qunused-arguments -Wl,--wrap=main,{work}/argv.o"
        compilers = {
            "brink": (f"{BRINK_CC}", f"{BRINK_CC.with_name('brink-c++')}", ""),
            "afl": (f"{work}/afl/afl-clang-fast", f"{work}/afl/afl-clang-fast++", f"{CHECKS} {wrap}"),
            "ubsan": (CLANG, CLANG.replace("clang", "clang++"), f"{CHECKS} {wrap}"),
        }
        c, cxx, flags = compilers[variant]
        flags += " -fsanitize-minimal-runtime" if variant == "afl" else ""
        usual = "-O1 -g -w"
        variables = {"CC": f"{c} {flags}", "CXX": f"{cxx} {flags}", "CFLAGS": usual, "CXXFLAGS": usual}
        run("sh", "-c", package.build, cwd=tree, check=True, AFL_QUIET="1", **variables)
        (tree / ".built").touch()
    return tree


def words_of(line: str, tree: Path) -> list[str]:
    return shlex.split(line.format(tree=tree))


def seeds_of(work: Path, package: Package) -> Path:
    folder = work / "projects" / "seeds" / package.name
    run("sh", "-c", package.seeds, cwd=debian_source(work, package.name), SEEDS=str(fresh(folder)))
    return folder


def lines_of(command: list[str], stdin: Path, tree: Path, **variables: str) -> set[str]:
    """The lines at which UBSan reports an error in one run."""
    variables = os.environ | {"LD_LIBRARY_PATH": f"{tree}/libjbig"} | variables
    script = 'timeout -s KILL 5 "${@:2}" <"$1" 2>&1 >/dev/null | grep -aF "runtime error" | head -n 1000'
    done = subprocess.run(["bash", "-c", script, "-", stdin, *command], env=variables, capture_output=True, check=False)
    return set(ERROR_LINE.findall(done.stdout.decode(errors="replace")))


def confirm(work: Path, package: Package, out: Path, finding: Any) -> set[str]:
    """Runs the UBSan build with a finding's `argv`, `env` and files."""
    tree, folder = tree_of(work, package, "ubsan"), fresh(out.with_name(f"{out.name}-replay"))
    scene = finding.get("scene", {"name": "input"} if "@@" in finding["argv"] else {})
    if "files" in scene:
        with tarfile.open(out / scene["files"]) as archive:
            archive.extractall(folder, filter="data")
    stdin, name = out / finding["input"], scene.get("name", "")
    if name:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(stdin, folder / name)
        stdin = folder / scene["stdin"] if "stdin" in scene else Path("/dev/null")
    program, *words = (word.replace("@@", name) for word in finding["argv"])
    variables = [f"{key}={value}" for key, value in finding["env"].items()]
    return lines_of([*confined(folder, folder), "env", *variables, str(tree / program), *words], stdin, tree)


def score(work: Path, package: Package, out: Path) -> Row:
    whole = report(out)
    lines = {finding["id"]: confirm(work, package, out, finding) for finding in whole["findings"]}
    claims = {f"{Path(it['file']).name}:{it['line']}" for it in whole["findings"] if it["undefined"]}
    confirmed = set().union(*lines.values())
    print(out.name, "not confirmed:", *sorted(claims - confirmed))
    guards = whole["guards"]["fired"] + whole["guards"]["reached"]
    return {"guards": str(guards), "lines": str(len(confirmed)), "unconfirmed": str(len(claims - confirmed))}


def of_project(work: Path, package: Package) -> Row:
    tree, out = tree_of(work, package, "brink"), fresh(work / "out" / f"{package.name}-project")
    tests = words_of(package.tests, tree)
    run(*tests, cwd=tree, check=False)
    start = time.monotonic()
    run(*tests, cwd=tree, check=False)
    plain, start = time.monotonic() - start, time.time()
    mark = out.with_name(f"{out.name}-tested")
    then = ["sh", "-c", f'"$@"; touch {shlex.quote(str(mark))}', "-", *tests]
    said = run(BRINK, "project", "-o", out, "-s", 1, "--time", SECONDS, "--", *then, cwd=tree)
    out.with_suffix(".log").write_text(said)
    changed = run("find", tree, Path.home(), "-xdev", "-cnewer", mark, "-not", "-path", "*/.cargo*").split()
    print(package.name, "changed:", *changed[:9])
    times = {"tests": plain, "recorded": mark.stat().st_mtime - start}
    times["with seeds"] = (out / ".project" / "plan.json").stat().st_mtime - start
    cells = {name: f"{seconds:.1f}" for name, seconds in times.items()}
    return score(work, package, out) | cells | {"changed": str(len(changed))}


def of_fuzz(work: Path, package: Package) -> Row:
    tree, out = tree_of(work, package, "brink"), fresh(work / "out" / f"{package.name}-fuzz")
    options = ["-i", seeds_of(work, package), "-o", out, "-s", 1, "--time", SECONDS]
    command = words_of(f"./{package.tool}", tree)
    run(BRINK, "fuzz", *options, "--", *command, cwd=tree, LD_LIBRARY_PATH=f"{tree}/libjbig")
    return score(work, package, out)


def of_afl(work: Path, package: Package) -> Row:
    tree, out = tree_of(work, package, "afl"), fresh(work / "out" / f"{package.name}-afl")
    program, *words = words_of(package.tool, tree)
    starts = fresh(out.with_name(f"{out.name}-seeds"))
    for seed in sorted((work / "projects" / "seeds" / package.name).iterdir()):
        (starts / seed.name).write_text("".join(f"{word.replace('@@', str(seed))}\0" for word in ["a", *words]))
    variables = {"BRINK_ARGV": str(seed)}
    quiet = dict.fromkeys(["AFL_NO_UI", "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"], "1")
    options = ["-i", starts, "-o", out, "-s", 1, "-V", SECONDS, "-t", "1000+", "--", tree / program]
    fuzzer = [*confined(Path("/tmp"), out), afl(work) / "afl-fuzz"]
    run(
        *fuzzer,
        *options,
        cwd=work,
        check=True,
        AFL_NO_AFFINITY="1",
        LD_LIBRARY_PATH=f"{tree}/libjbig",
        **variables,
        **quiet,
    )
    judge = tree_of(work, package, "ubsan")
    command = [*confined(Path("/tmp")), str(judge / program)]
    saved = [*out.glob("default/queue/id*"), *out.glob("default/crashes/id*")]
    return {"lines": str(len(set().union(*(lines_of(command, path, judge, **variables) for path in saved))))}


def peers(work: Path) -> None:
    argv_object(work)
    for package in SET_ASIDE:
        seeds_of(work, package)
        in_parallel(partial(tree_of, work, package), ["afl", "ubsan"])


def builds(work: Path) -> None:
    in_parallel(lambda package: tree_of(work, package, "brink"), SET_ASIDE)


def campaigns(work: Path) -> None:
    check_confinement(work)
    ways: dict[str, Callable[[Path, Package], Row]] = {"project": of_project, "fuzz": of_fuzz, "afl": of_afl}
    jobs = [(package, name) for package in SET_ASIDE for name in ways]
    rows: dict[str, Row] = {package.name: {"package": package.name} for package in SET_ASIDE}

    def measure(job: tuple[Package, str]) -> Row:
        cells = ways[job[1]](work, job[0])
        print(job[0].name, job[1], cells, flush=True)
        return cells

    for (package, name), cells in zip(jobs, in_parallel(measure, jobs), strict=True):
        rows[package.name] |= {f"{name} {key}": value for key, value in cells.items()}
    record("projects", list(rows.values()), f"1 x {SECONDS}s")


if __name__ == "__main__":
    main(__doc__, [peers, builds, campaigns])
