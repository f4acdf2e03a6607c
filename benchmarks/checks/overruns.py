"""The overruns that Brink reports, against builds with ASan and -fsanitize=bounds."""

import json
import re
from pathlib import Path

from benchmarks.checks import groups, verdicts
from benchmarks.common import BRINK, fresh, main, report, run
from benchmarks.programs.builds import command
from benchmarks.programs.registry import READERS, Program
from benchmarks.programs.seeds import seeds
from benchmarks.programs.sources import debian_source

RUNS = groups.RUNS | verdicts.TUNING
JUDGE_OPTIONS = (
    "halt_on_error=0:detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=2048:hard_rss_limit_mb=4096:"
    "redzone=256:external_symbolizer_path=/usr/bin/llvm-symbolizer-19"
)


def judged(work: Path, program: Program, file: Path) -> set[str]:
    """Each `name:line` at which the sanitizers report an overrun on `file`, or from which a library makes one."""
    words = command(work, program, "asan", file)
    said = run("timeout", 20, *words, cwd=fresh(work / "scratch"), check=False, ASAN_OPTIONS=JUDGE_OPTIONS)
    indices = re.findall(r"([^/\s]+:\d+):\d+: runtime error: index", said)
    errors = re.findall(r"(?s)ERROR: AddressSanitizer.*?(#0 .*?)\n\n", said)
    return {*indices, *(place for stack in errors for place in re.findall(r"/([^/\s:]+:\d+)", stack)[:2])}


def confirm(work: Path) -> None:
    for program in READERS:
        out, claims = verdicts.campaign(work, program.name, RUNS[program.name], "grouped"), []
        for finding in report(out)["findings"]:
            file = out / finding["input"]
            sinks = json.loads(file.with_name("finding.json").read_text()).get("flow", {}).get("sinks", [])
            places = [finding] if finding["kind"] == "out-of-bounds" else [it for it in sinks if "overrun" in it]
            claims += [(finding, f"{Path(place['file']).name}:{place['line']}", file) for place in places]
        refuted = [(finding, place) for finding, place, file in claims if place not in judged(work, program, file)]
        indices = sum(finding["kind"] == "out-of-bounds" for finding, _, _ in claims)
        print(f"{program.name}: {indices} indices, {len(claims) - indices} consequences, {len(refuted)} unconfirmed")
        for finding, place in refuted:
            print(f"  {finding['id']} {finding['kind']}: {place}")


def ordinary(work: Path) -> None:
    """On the seeds, and on the files of their sorts that the package ships."""
    for program in READERS:
        files = sorted(seeds(work, program).iterdir())
        suffixes = {file.suffix for file in files} - {"", ".txt"}
        shipped = [path for path in sorted(debian_source(work, program.package).rglob("*")) if path.suffix in suffixes]
        files += [path for path in shipped if not re.search("fuzz|crash|cve|/f/", str(path).lower())][:100]
        reported, refuted = 0, 0
        for file in files:
            replay = [BRINK, "replay", file, "--checks", "out-of-bounds", "--", *command(work, program, "brink")]
            said = run(*replay, cwd=fresh(work / "scratch"), check=False)
            places = set(re.findall(r"([^/\s]+:\d+):\d+: runtime error: out-of-bounds", said))
            reported += len(places)
            refuted += len(places - judged(work, program, file)) if places else 0
        print(f"{program.name}: {len(files)} ordinary files, {reported} reports, {refuted} unconfirmed")


if __name__ == "__main__":
    main(__doc__, [confirm, ordinary])
