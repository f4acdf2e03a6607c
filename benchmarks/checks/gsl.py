"""GSL's special functions: the known exceptions, and Brink beside libFuzzer and uniform random bits."""

import json
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.common import BRINK, BRINK_CC, CLANG, DATA, HARNESSES, fresh, in_parallel, main, report, run, table
from benchmarks.programs.sources import debian_source
from benchmarks.results import record

SECONDS = 2
# What the special functions need of the rest of GSL comes from libgsl-dev, unchecked for every tool.
LINK = ["-lgsl", "-lm"]
# A function with a precision mode counts as one of doubles alone. Every tool passes 0, full precision.
MODE = "gsl_mode_t"
# Each file's sites are numbered from its index times this.
SITES_PER_FILE = 2048

# A (file, line, column, kind) that a tool found.
Pair = tuple[str, int, int, str]


def add_checks(ir: str, first_site: int) -> str:
    """Calls one of gsl-peer.c's checks after each operation on doubles in LLVM's textual IR."""
    lines: list[str] = []
    site = first_site
    for line in ir.splitlines():
        lines.append(line)
        value = r"(?:noundef )?([^,)\s]+)"
        if found := re.match(rf"  (%\S+) = f(add|sub|mul|div) double {value}, {value}", line):
            check, operands = "check_sum" if found[2] in ("add", "sub") else "check", [found[3], found[4], found[1]]
        elif found := re.match(rf"  (%\S+) = call double @([a-z0-9]+)\(double {value}(?:, double {value})?[,)]", line):
            check, operands = "check", [found[3], found[4] or found[3], found[1]]
        elif found := re.match(rf"  %\S+ = fpto([su])i double {value} to i(\d+)", line):
            high = 2 ** (int(found[3]) - (found[1] == "s"))
            check, operands = "check_cast", [found[2], f"{-high - 1 if found[1] == 's' else -1:.1f}", f"{high:.1f}"]
        else:
            continue
        lines.append(f"  call void @{check}(i32 {site}, {', '.join(f'double {each}' for each in operands)})")
        site += 1
    assert site - first_site <= SITES_PER_FILE
    declarations = [
        f"declare void @{name}(i32, double, double, double)" for name in ["check", "check_sum", "check_cast"]
    ]
    return "\n".join(lines + declarations)


def library(work: Path, tool: str, folder: str = "specfunc") -> Path:
    """One folder of GSL, built for `tool`: brink, libfuzzer or random."""
    archive, source, configured = work / f"gsl-{folder}-{tool}.a", debian_source(work, "gsl"), work / "gsl-configured"
    if archive.exists():
        return archive
    if not (configured / "config.h").exists():
        run(source / "configure", cwd=fresh(configured))
        run("make", "-C", "gsl", cwd=configured)
    objects = fresh(work / "build" / tool / "gsl")
    flags = ["-O2", "-w", "-ffp-contract=off", "-DHAVE_CONFIG_H", f"-I{configured}", f"-I{source}"]
    listed = re.findall(r"(?m)^libgsl\w+_la_SOURCES *=(.*)", (source / folder / "Makefile.am").read_text())
    files = [source / folder / name for name in listed[0].split() if name.endswith(".c")]

    def compile_one(index: int) -> Path:
        output = objects / f"{index}.o"
        if tool == "brink":
            run(BRINK_CC, *flags, "-c", files[index], "-o", output)
            return output
        ir = run(CLANG, *flags, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", files[index], "-o", "-")
        output.with_suffix(".ll").write_text(add_checks(ir, index * SITES_PER_FILE))
        coverage = ["-fsanitize=fuzzer-no-link"] if tool == "libfuzzer" else []
        run(CLANG, "-O2", "-ffp-contract=off", *coverage, "-c", output.with_suffix(".ll"), "-o", output)
        return output

    run("ar", "rcs", archive, *in_parallel(compile_one, range(len(files))))
    return archive


def functions(work: Path) -> dict[str, list[str]]:
    """The argument types of each function that takes only numbers and gives one result."""
    headers = "".join(path.read_text() for path in sorted((debian_source(work, "gsl") / "specfunc").glob("gsl_sf_*.h")))
    headers = re.sub(r"(?s)/\*.*?\*/", "", headers)
    found = re.findall(r"\bint\s+(gsl_sf_\w+_e)\s*\(([^)*]*),\s*gsl_sf_result\s*\*\s*\w+\s*\)", headers)
    return {
        name: [" ".join(each.replace("const", "").split()[:-1]) for each in listed.split(",")] for name, listed in found
    }


def brink_command(work: Path, out: Path, name: str, *options: object) -> list[str]:
    words = ["function", "-o", fresh(out), "--match", name, "--setup", "gsl_set_error_handler_off", "--checks", "float"]
    return [str(word) for word in [BRINK, *words, *options, "--", library(work, "brink"), *LINK]]


def pairs(out: Path) -> set[Pair]:
    found = (each for each in report(out)["findings"] if each["kind"].startswith("float"))
    return {(Path(each["file"]).name, each["line"], each["column"], each["kind"]) for each in found}


def known(work: Path) -> None:
    """Gives Brink ten seconds for each known exception, under five seeds, and stops it once that is found."""
    library(work, "brink")

    def seconds_to_find(case: tuple[dict[str, str], int]) -> float:
        row, seed = case
        out, wanted = work / "out" / f"known-{row['function']}-{seed}", (row["file"], int(row["line"]), row["kind"])
        command = brink_command(work, out, row["function"], "--time", 10, "--seed", seed)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as fuzzer:
            while True:
                time.sleep(0.3)
                has_ended = fuzzer.poll() is not None
                for each in (json.loads(path.read_text()) for path in out.glob("*/findings/*/finding.json")):
                    if (Path(each["file"]).name, each["line"], each["kind"]) == wanted:
                        fuzzer.send_signal(signal.SIGINT)
                        return float(each["found_at_seconds"])
                if has_ended:
                    return float("inf")

    for row in table(DATA / "gsl-known.tsv"):
        times = in_parallel(seconds_to_find, [(row, seed) for seed in range(1, 6)])
        print(f"{row['function']}: {sum(each <= 10 for each in times)} of 5, in at most {max(times):.2f} s", flush=True)


def contest(work: Path, name: str, types: list[str]) -> dict[str, tuple[set[Pair], float]]:
    """What each tool finds in one function, and its runs per second."""
    out = work / "out" / name
    arity, has_mode = types.count("double"), MODE in types
    if not out.exists():
        mode = ["--range", "mode=0..0"] if has_mode else []
        run(*brink_command(work, out, name, "--time", SECONDS, "--seed", 1, *mode))
    stats = report(out)["stats"]
    results = {"brink": (pairs(out), stats["execs"] / stats["seconds"])}
    for tool in ["libfuzzer", "random"]:
        folder = work / "out" / f"{name}-{tool}"
        if not (folder / "runs").exists():
            saved, driver = fresh(fresh(folder) / "saved"), folder / "driver"
            defines = [f"-DFUNCTION={name}", f"-DARITY={arity}", f"-DMODE={'0,' if has_mode else ''}"]
            defines += [f"-DSECONDS={SECONDS}", *(["-DRANDOM"] if tool == "random" else [])]
            run(CLANG, "-O2", "-w", *defines, "-c", HARNESSES / "gsl-peer.c", "-o", folder / "peer.o")
            engine = ["-fsanitize=fuzzer"] if tool == "libfuzzer" else []
            run(CLANG, *engine, folder / "peer.o", library(work, tool), *LINK, "-o", driver)
            options = ["-use_value_profile=1", "-len_control=0", f"-max_len={8 * arity}", "-seed=1"]
            said = run(driver, *options, "-handle_segv=0", "-handle_fpe=0", cwd=saved)
            judge = ["--checks", "float", "--execs", 1, "-t", 20, "--", out / ".harnesses" / name]
            run(BRINK, "fuzz", "-i", saved, "-o", folder / "judged", *judge)
            (folder / "runs").write_text(re.findall(r"Done (\d+)", said)[0])
        results[tool] = (pairs(folder / "judged"), int((folder / "runs").read_text()) / SECONDS)
    return results


def peers(work: Path) -> None:
    """Gives each tool two seconds on each function of doubles alone. Results in the work folder are reused."""
    tools = ["brink", "libfuzzer", "random"]
    for tool in tools:
        library(work, tool)
    chosen = [(name, types) for name, types in functions(work).items() if set(types) - {MODE} == {"double"}]
    results = in_parallel(lambda each: contest(work, *each), chosen)
    rows = []
    for tool, title in zip(tools, ["Brink", "libFuzzer", "Uniform random bits"], strict=True):
        found = [pair for result in results for pair in result[tool][0]]
        poles = [pair for pair in found if pair[3] == "float-divide-by-zero"]
        speed = statistics.median(result[tool][1] for result in results)
        counts = [f"{len(each):,} ({len(set(each)):,})" for each in (found, poles)]
        rows.append(
            {
                "Tool": title,
                "Pairs": counts[0],
                "Divisions by zero": counts[1],
                "Median runs per second": f"{round(speed, -3):,.0f}",
            }
        )
    record("gsl", rows, f"1 x {SECONDS}s on each of {len(chosen)} functions")


def integers(work: Path) -> None:
    """Runs Brink on the functions that have integer arguments too."""
    library(work, "brink")
    chosen = [name for name, types in functions(work).items() if {"double"} < set(types) - {MODE}]

    def count(name: str) -> int:
        run(*brink_command(work, work / "out" / name, name, "--time", SECONDS, "--seed", 1))
        return len(pairs(work / "out" / name))

    print(f"{len(chosen)} functions with integer arguments ran, with {sum(in_parallel(count, chosen))} pairs")


if __name__ == "__main__":
    main(__doc__, [known, peers, integers])
