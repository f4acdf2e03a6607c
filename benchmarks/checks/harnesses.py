"""Builds packages' own harnesses with OSS-Fuzz's flags, and fuzzes each under Brink's command line and libFuzzer's."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.checks.harnesses_table import PROJECTS, Project
from benchmarks.checks.packages_shell import COMPILERS, copy_of, prepare, shell, warnings
from benchmarks.common import BRINK, fresh, in_parallel

RUNS = 20_000
FLAGS = (
    "-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION "
    "-fsanitize=fuzzer-no-link"
)
FATAL_CHECKS = (
    "array-bounds,bool,builtin,enum,function,integer-divide-by-zero,null,object-size,return,"
    "returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound,vptr"
)
SANITIZERS = {
    "address": "-fsanitize=address -fsanitize-address-use-after-scope",
    "undefined": f"-fsanitize={FATAL_CHECKS},unsigned-integer-overflow -fno-sanitize-recover={FATAL_CHECKS}",
}
SEED_ALONE = '"$BRINK" fuzz -i corpus -o out -E 1 -- "$HARNESS"'
COMMANDS = {
    "brink": f'"$BRINK" fuzz -i corpus -o out -s 1 -E {RUNS} -- "$HARNESS"',
    "libfuzzer": f'"$HARNESS" -runs={RUNS} -seed=1 -brink_out=out corpus',
}


@dataclass(frozen=True)
class Campaign:
    runs: int
    edges: int
    solved: int
    # The inputs in the queue that the harness's own mutator made.
    mutants: int
    problems: list[str]


def build(work: Path, project: Project, compiler: str) -> tuple[Path, list[str]]:
    """Gives the folder of the build, and what went wrong in it."""
    folder, flags = work / "harnesses" / compiler / project.package, f"{FLAGS} {SANITIZERS[project.sanitizer]}"
    log = folder / "making.log"
    if not all((folder / harness).exists() for harness in project.seeds):
        variables = {"CFLAGS": flags, "CXXFLAGS": f"{flags} -stdlib=libc++", "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer"}
        copy_of(work, project.package, folder)
        if not shell(project.build, log, COMPILERS[compiler] | variables).succeeded:
            return folder, [f"FAILS to build; see {log}"]
    return folder, warnings(log.read_text(errors="replace"))


def campaign(command: str, harness: Path, seed: bytes, folder: Path) -> Campaign:
    (fresh(fresh(folder) / "corpus") / "seed").write_bytes(seed)
    step = shell(command, folder / "fuzzing.log", {"BRINK": str(BRINK), "HARNESS": str(harness)})
    out = folder / "out" / "default"
    if not (out / "stats.json").exists():
        raise SystemExit(f"`{command}` made no campaign of {harness}:\n{step.output[-2000:]}")
    stats = json.loads((out / "stats.json").read_text())
    problems = [line for line in step.output.splitlines() if line.startswith("brink: warning:")]
    problems += [] if step.succeeded else [f"it ends with a failure; see {folder}"]
    mutants = len(list((out / "queue").glob("*op:custom*")))
    return Campaign(stats["execs"], stats["edges"], stats["branches_solved"], mutants, problems)


def figures(harness: Path, seed: bytes, scratch: Path) -> list[str]:
    """Runs the seed alone, and then a campaign from it under each command line."""
    alone = campaign(SEED_ALONE, harness, seed, scratch / "seed")
    lines = [f"the seed: {alone.edges} edges, {alone.solved} branches solved"]
    for name, command in COMMANDS.items():
        after = campaign(command, harness, seed, scratch / name)
        custom = f", {after.mutants} inputs kept from its own mutator" if after.mutants else ""
        lines.append(f"{name}: {after.edges} edges, {after.solved} branches solved in {after.runs} runs{custom}")
        if after.edges <= alone.edges or after.solved <= alone.solved:
            lines.append(f"{name}: FAILS to solve a branch beyond the seed")
        lines += [f"{name}: {problem}" for problem in after.problems]
    return lines


def measure(work: Path, project: Project) -> list[str]:
    folder, problems = build(work, project, "brink")
    lines = [f"{project.package}: {problem}" for problem in problems]
    for harness, seed in project.seeds.items():
        if (folder / harness).exists():
            name = Path(harness).name
            scratch = work / "harnesses" / "campaigns" / project.package / name
            lines.append(f"{project.package}, {name} ({project.sanitizer})")
            lines += [f"  {line}" for line in figures(folder / harness, seed, scratch)]
    return lines


def harnesses(work: Path) -> None:
    for project in PROJECTS:
        prepare(work, project.package, project.build)
    for lines in in_parallel(lambda project: measure(work, project), PROJECTS):
        print(*lines, sep="\n")
