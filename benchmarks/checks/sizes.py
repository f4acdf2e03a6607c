"""Errors that need a large input. Brink and the peers seek known ones, and Brink seeks others in Debian's parsers.

Each campaign gets BRINK_SECONDS, or 600. BRINK_PROGRAMS may name some of the programs, and then nothing is stored.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.common import BRINK, DATA, fresh, main, report, share, table
from benchmarks.compare import compare, prepare, text_of
from benchmarks.programs.builds import build
from benchmarks.programs.registry import PARSERS, PROGRAMS, Program
from benchmarks.programs.seeds import seeds
from benchmarks.results import Row, record, sheet, totals

SECONDS = int(os.environ.get("BRINK_SECONDS", "600"))
CHOSEN = os.environ.get("BRINK_PROGRAMS", "").split()
BUGS = [bug for bug in table(DATA / "size-bugs.tsv") if not CHOSEN or bug["program"] in CHOSEN]
# The limits on one run of a plain build. Some unfixed builds loop for ever after their overflow.
RUN_SECONDS, RUN_BYTES = 300, 10 << 30
CHUNK = 1 << 20
POLL_SECONDS = 5
# A report of UBSan's. Conversions to 8 bits are left out, since ordinary code makes one for each byte above 127.
REPORT = re.compile(r"(\S+):(\d+):\d+: runtime error(?!.*changed the value to \S+ \(8-bit)")
# Inputs of the peers from this size on get a run of their own, with the limits above.
LARGE = 32 << 10
PEERS = {"afl": "AFL++", "libfuzzer": "libFuzzer"}


@dataclass(frozen=True)
class Outcome:
    """One run of a plain UBSan build."""

    has_report: bool
    status: int

    @property
    def is_clean(self) -> bool:
        return not self.has_report and self.status == 0


def pieces(bug: Row) -> list[tuple[bytes, int]]:
    """The witness's pieces, each with its count."""
    counted = ((piece, 1) if isinstance(piece, str) else piece for piece in json.loads(bug["witness"]))
    return [(text.encode("latin-1"), count) for text, count in counted]


def witness(bug: Row) -> Iterator[bytes]:
    for piece, count in pieces(bug):
        step = max(1, CHUNK // len(piece))
        for done in range(0, count, step):
            yield piece * min(step, count - done)


def expanded(stored: Path) -> Iterator[bytes]:
    """The real bytes of an input that Brink has stored."""
    with subprocess.Popen([BRINK, "expand", stored], stdout=subprocess.PIPE) as expander:
        assert expander.stdout
        while chunk := expander.stdout.read(CHUNK):
            yield chunk
    if expander.returncode:
        raise SystemExit(f"brink expand {stored} exited with {expander.returncode}")


def is_at(place: str, file: str, line: int) -> bool:
    """Whether a line is within `place`, which is FILE:LINE or FILE:FIRST-LAST."""
    name, _, span = place.partition(":")
    ends = span.split("-")
    return Path(file).match(name) and int(ends[0]) <= line <= int(ends[-1])


def piped(binary: Path, place: str, chunks: Iterable[bytes]) -> Outcome:
    """Pipes an input into a plain build, and ends the run at UBSan's first report within `place`."""
    words = ["prlimit", f"--as={RUN_BYTES}", f"--cpu={RUN_SECONDS}", "--core=0", str(binary)]
    variables, pipe = os.environ | {"UBSAN_OPTIONS": "symbolize=0"}, subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stderr=pipe, env=variables) as child:
        assert child.stdin and child.stderr
        # The build reads all of its input before it prints anything, so the two pipes cannot block each other.
        with suppress(BrokenPipeError), child.stdin:
            child.stdin.writelines(chunks)
        reports = (REPORT.match(line.decode(errors="replace")) for line in child.stderr)
        has_report = any(is_at(place, found[1], int(found[2])) for found in reports if found)
        if has_report:
            child.kill()
    return Outcome(has_report, child.returncode)


def unfixed(work: Path, bug: Row, chunks: Iterable[bytes]) -> Outcome:
    return piped(build(work, PROGRAMS[bug["program"]], "piped"), bug["place"], chunks)


def fixed(work: Path, bug: Row, chunks: Iterable[bytes]) -> Outcome:
    return piped(build(work, PROGRAMS[bug["program"]], "piped-fixed"), bug["fixed"], chunks)


def by_program(bugs: list[Row]) -> dict[str, list[Row]]:
    return {name: [bug for bug in bugs if bug["program"] == name] for name in (bug["program"] for bug in bugs)}


def store(name: str, rows: list[Row]) -> None:
    if CHOSEN:
        print(*("\t".join(row) for row in [rows[0], *(row.values() for row in rows)]), sep="\n")
    else:
        record(name, rows, f"1 x {SECONDS}s")


def witnesses(work: Path) -> None:
    """Each witness must show its bug and leave the fixed build clean. Each seed must leave both builds clean."""
    for bug in BUGS:
        name, began = f"{bug['program']}, {bug['bug']}", time.monotonic()
        for seed in seeds(work, PROGRAMS[bug["program"]]).iterdir():
            if not all(plain(work, bug, [seed.read_bytes()]).is_clean for plain in [unfixed, fixed]):
                raise SystemExit(f"{name}: the run of {seed} is not clean; the package is of another version")
        if not (outcome := unfixed(work, bug, witness(bug))).has_report:
            raise SystemExit(f"{name}: the witness gives no report at {bug['place']}: {outcome}")
        if not (outcome := fixed(work, bug, witness(bug))).is_clean:
            raise SystemExit(f"{name}: the fixed build is not clean on the witness: {outcome}")
        size = sum(len(piece) * count for piece, count in pieces(bug))
        print(f"{name}: {size:,} bytes, confirmed in {time.monotonic() - began:.0f} s", flush=True)


def findings_of(bug: Row, findings: list[Any]) -> list[Any]:
    """The findings of guards at the bug's place, the earliest first."""
    guards = (finding for finding in findings if finding["kind"] not in ("crash", "hang") and finding.get("file"))
    there = (finding for finding in guards if is_at(bug["place"], finding["file"], finding["line"]))
    return sorted(there, key=lambda finding: float(finding["found_at_seconds"]))


def campaign(work: Path, name: str, bugs: list[Row]) -> Path:
    """Fuzzes one program until its time is up, or until it has some `bugs` and each has a finding."""
    out, program = fresh(work / "out" / "sizes" / name), PROGRAMS[name]
    options = ["--checks", "integer,lossy", "--time", SECONDS, "-s", 1, "-i", seeds(work, program), "-o", out]
    words = [str(word) for word in [BRINK, "fuzz", *options, "--", build(work, program, "brink")]]
    log = out.with_name(f"{name}.log")
    with log.open("wb") as said, subprocess.Popen(words, stdout=said, stderr=said, cwd=work) as fuzzer:
        try:
            while not has_ended(fuzzer, POLL_SECONDS if bugs else None):
                findings = report(out)["findings"] if (out / "default" / "stats.json").exists() else []
                if all(findings_of(bug, findings) for bug in bugs):
                    return out
        finally:
            fuzzer.terminate()
    if fuzzer.returncode:
        raise SystemExit(f"the campaign on {name} exited with {fuzzer.returncode}; see {log}")
    return out


def has_ended(fuzzer: subprocess.Popen[bytes], seconds: int | None) -> bool:
    with suppress(subprocess.TimeoutExpired):
        fuzzer.wait(seconds)
    return fuzzer.returncode is not None


def judged(work: Path, bug: Row, out: Path) -> Row:
    """The bug's row, for its first finding that passes both plain builds, or else for its last."""
    row = {"program": bug["program"], "bug": bug["bug"], "found": "no"}
    row |= dict.fromkeys(["seconds", "size", "confirmed", "fixed_is_clean"], "-")
    for finding in findings_of(bug, report(out)["findings"]):
        stored = out / finding["input"]
        row |= {"found": "yes", "seconds": f"{finding['found_at_seconds']:.1f}", "size": str(finding["size"])}
        row["confirmed"] = "yes" if unfixed(work, bug, expanded(stored)).has_report else "no"
        outcome = fixed(work, bug, expanded(stored))
        # A run that fails without a report may only have passed RUN_BYTES or RUN_SECONDS, so it is told apart.
        row["fixed_is_clean"] = "yes" if outcome.is_clean else "no" if outcome.has_report else f"exit {outcome.status}"
        if counts(row):
            break
    return row


def counts(row: Row) -> bool:
    return row["confirmed"] == row["fixed_is_clean"] == "yes"


def large_runs(out: Path) -> Row:
    stats = report(out)["stats"]
    return {"large runs": str(stats["large_runs"]), "as predicted": str(stats["large_runs_confirmed"])}


def search(work: Path, half: str) -> None:
    rows, runs = [], []
    for name, bugs in by_program([bug for bug in BUGS if bug["half"] == half]).items():
        print(f"fuzzing {name}", flush=True)
        out = campaign(work, name, bugs)
        rows += [judged(work, bug, out) for bug in bugs]
        runs.append({"program": name} | large_runs(out))
    if rows:
        store(f"sizes-{half}", rows)
        store(f"sizes-{half}-runs", runs)
        print(f"found, confirmed, and clean when fixed: {share(sum(map(counts, rows)), len(rows))}")


def tuning(work: Path) -> None:
    search(work, "tuning")


def held_out(work: Path) -> None:
    search(work, "held_out")


def reaches_size(finding: Any) -> bool:
    sinks = finding.get("flow", {}).get("sinks", [])
    return any(sink["role"] in ("size", "overrun") and sink["form"] in ("wrong", "signed") for sink in sinks)


def of_parser(work: Path, program: Program) -> Row:
    """Counts the lines with an error whose witness is a recipe. A crash is counted apart, and not confirmed."""
    out, plain = campaign(work, program.name, []), build(work, program, "piped")
    grown = [finding for finding in report(out)["findings"] if finding.get("recipe")]
    errors = {f"{Path(it['file']).name}:{it['line']}": it for it in reversed(grown) if it["kind"] != "crash"}
    sizing = {place: finding for place, finding in errors.items() if reaches_size(finding)}
    runs = (piped(plain, place, expanded(out / finding["input"])) for place, finding in sizing.items())
    counts = {"lines": len(errors), "reach a size": len(sizing), "confirmed": sum(run.has_report for run in runs)}
    counts["crashes"] = sum(finding["kind"] == "crash" for finding in grown)
    return {"program": program.name} | {title: str(count) for title, count in counts.items()} | large_runs(out)


def parsers(work: Path) -> None:
    if rows := [of_parser(work, program) for program in PARSERS if not CHOSEN or program.name in CHOSEN]:
        store("sizes-parsers", rows)


def experiment(work: Path) -> str:
    """The text of experiments/sizes.toml, with the time and the targets. Makes the builds and seeds that it names."""
    lines = [f'time = "{SECONDS}s"', text_of("sizes")]
    for name, bugs in by_program(BUGS).items():
        seeds(work, PROGRAMS[name])
        for variant in ["afl", "brink", "cmplog", "judge", "libfuzzer"]:
            build(work, PROGRAMS[name], variant)
        keys = {"name": name, "command": f"bin/brink/{name}", "seeds": f"seeds/{name}", "judge": f"bin/judge/{name} @@"}
        keys |= {f'bugs."{bug["bug"]}"': bug["place"] for bug in bugs}
        lines += ["[[target]]", *(f'{key} = "{value}"' for key, value in keys.items())]
    return "\n".join(lines) + "\n"


def peer_seconds(work: Path, bug: Row, peer: str, out: Path) -> str:
    """When a peer saved an input with an error at the bug's place, or `-`. No run of the fixed build is asked for."""
    for row in sheet(out, "bugs.csv"):
        if (row["target"], row["bug"], row["configuration"]) == (bug["program"], bug["bug"], peer):
            return f"{float(row['seconds']):.1f}"
    # The judge stops a run after 2 s, which may be before the bug. Each file's name starts with its milliseconds.
    for file in sorted((out / "trials" / bug["program"] / peer / "1" / "kept").iterdir()):
        if file.stat().st_size >= LARGE and unfixed(work, bug, [file.read_bytes()]).has_report:
            return f"{int(file.name.partition('-')[0]) / 1000:.1f}"
    return "-"


def peers(work: Path) -> None:
    out = compare(work, "-".join(["sizes", str(SECONDS), *CHOSEN]), experiment(work))
    rows = [
        {key: bug[key] for key in ["half", "program", "bug"]}
        | {peer: peer_seconds(work, bug, peer, out) for peer in PEERS}
        for bug in BUGS
    ]
    store("sizes-peers", rows)
    for peer, title in PEERS.items():
        print(f"{title}: {share(sum(row[peer] != '-' for row in rows), len(rows))}")


def cost(work: Path) -> None:
    """Brink with and without growth, on the known bugs that need no large input."""
    text = text_of("held_out").partition("[[configuration]]")[0]
    for name, option in {"brink": "", "no-growth": "--largest 0"}.items():
        text += f'[[configuration]]\nname = "{name}"\noptions = "--checks integer -m 1024 {option}"\n'
    plan = prepare(work, text)
    record("sizes-cost", totals(compare(work, "sizes-cost", text)), f"{plan['trials']} x {plan['time']}")


if __name__ == "__main__":
    main(__doc__, [witnesses, tuning, held_out, peers, parsers, cost])
