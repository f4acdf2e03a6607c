"""Verdicts and the order of groups, scored against labels."""

import json
from collections import Counter
from pathlib import Path

from benchmarks.checks.labels import Finding, Key, distinct, findings, labels, sample, sheet
from benchmarks.common import BRINK, fresh, main, run, share
from benchmarks.programs.builds import command
from benchmarks.programs.registry import PROGRAMS, UNSEEN
from benchmarks.programs.seeds import seeds
from benchmarks.programs.sources import debian_source
from benchmarks.results import Row, record

VERDICTS = ["crash", "likely-harmful", "unknown", "likely-benign"]
# The budget of each program, in runs. The rules are tuned on the first two sets, and must not be on the last.
TUNING = {"dasm": 30_000, "vterm": 50_000, "mpeg2": 40_000, "flac": 25_000, "xmp": 15_000, "remind": 30_000}
TUNING |= {"opus": 2_000, "crasm": 20_000}
LIBRARIES = ["caca", "cjpeg", "file", "mad", "mujs", "sndfile", "sox", "theora"]
HELD_OUT = [program.name for program in UNSEEN]
RUNS = 40_000
FIRST_GROUPS = 5
THRESHOLDS = [0.95, 0.70]
# The valid files that each program's package ships for its tests or as samples.
ORDINARY = {
    "abc2midi": "samples/*.abc",
    "cjson": "tests/inputs/test*[0-9]",
    "dasm": "test/*.asm",
    "djpeg": "testimages/*.jpg",
    "file": "tests/*.testfile",
    "flac": "test/flac-to-flac-metadata-test-files/*.flac",
    "jhead": "tests/normal-digicams/*.jpg",
    "remind": "tests/*.rem",
    "stb_image-reader": "tests/pngsuite/primary/*.png",
    "tiff2ps": "test/images/*.tiff",
    "xmp": "test/*.it",
    "yajl": "test/parsing/cases/*.json",
}


def fuzz(work: Path, name: str, out: Path, *options: object) -> Path:
    """Fuzzes a program with a fixed random seed, unless that campaign is already in the scratch folder."""
    if not out.exists():
        # A budget of runs does not bound growth, whose runs can take minutes each.
        words = ["-o", out, "-s", 1, "--largest", 0, *options, "--", *command(work, PROGRAMS[name], "brink")]
        run(BRINK, "fuzz", *words, cwd=work, LC_ALL="C")
    return out


def campaign(work: Path, name: str, runs: int, purpose: str, *options: object) -> Path:
    return fuzz(work, name, work / purpose / name, "-i", seeds(work, PROGRAMS[name]), "-E", runs, "-t", 250, *options)


def findings_of(work: Path, names: list[str]) -> dict[str, list[Finding]]:
    """What each program gives with the default checks."""
    return {name: findings(name, campaign(work, name, RUNS, "sampled", "-m", 256)) for name in names}


def first_leaders(found: list[Finding]) -> list[Finding]:
    leaders = [it for it in found if it.told["id"] == it.told["group"] and it.verdict != "likely-benign"]
    return sorted(leaders, key=lambda it: int(it.told["rank"]))[:FIRST_GROUPS]


def record_verdicts(name: str, found: list[Finding], labelled: dict[Key, Row], budget: str) -> None:
    """Counts the labels under each verdict. Findings without a label are left out."""
    counts = Counter((it.verdict, labelled[it.key]["label"]) for it in distinct(found) if it.key in labelled)
    print(f"{counts.total()} of the {len(labelled)} labelled findings are in the campaigns")
    rows = [
        {"Verdict": f"`{verdict}`"} | {label.title(): str(counts[verdict, label]) for label in ["harmful", "benign"]}
        for verdict in VERDICTS
    ]
    record(f"verdicts-{name}", rows, budget)


def figures(name: str, truth: list[str], called_benign: list[bool]) -> Row:
    """How well one method picks out the benign findings."""
    totals = Counter(truth)
    taken = Counter(label for label, called in zip(truth, called_benign, strict=True) if called)
    return {
        "Picking out the benign findings": name,
        "Precision": share(taken["benign"], taken.total()),
        "Recall": share(taken["benign"], totals["benign"]),
        "Harmful ones taken in": f"{taken['harmful']} of {totals['harmful']}",
    }


def tuning(work: Path) -> None:
    outs = {
        name: campaign(work, name, runs, "tuning", "--checks", "integer", "-m", 256) for name, runs in TUNING.items()
    }
    found = [finding for name, out in outs.items() for finding in findings(name, out)]
    labelled, budget = labels("tuning"), "1 x 2,000 to 50,000 runs"
    record_verdicts("tuning", found, labelled, budget)

    guards = (it for out in outs.values() for it in json.loads(run(BRINK, "sites", out, "--format", "json"))["guards"])
    fired = {guard["id"]: guard["fired_traces"] / guard["traces"] for guard in guards if guard["traces"] > 0}
    found = [it for it in distinct(found) if it.key in labelled]
    methods = {"`likely-benign`": [it.verdict == "likely-benign" for it in found]}
    for threshold in THRESHOLDS:
        called = [fired.get(it.told["id"], 0) >= threshold for it in found]
        methods[f"Trace statistics alone, at {threshold:.2f}"] = called
    truth = [labelled[it.key]["label"] for it in found]
    record("benign", [figures(name, truth, called) for name, called in methods.items()], budget)


def unlabelled(work: Path) -> None:
    """Prints the sheet of the held-out findings that need a label: each program's sample, and its first leaders."""
    known = labels("held-out")
    for found in findings_of(work, HELD_OUT).values():
        is_sampled = any(it.key in known for it in found)
        wanted = first_leaders(found) + ([] if is_sampled else sample(found))
        print(sheet([it for it in wanted if it.key not in known]))


def score(work: Path, title: str, names: list[str]) -> None:
    """Scores the verdicts on the samples, and the first groups by the bugs that their leaders are labelled with."""
    found, labelled, budget = findings_of(work, names), labels(title), f"1 x {RUNS:,} runs"
    sampled = {key: row for key, row in labelled.items() if row["sampled"] == "yes"}
    record_verdicts(title, [it for each in found.values() for it in each], sampled, budget)
    if missing := [it for each in found.values() for it in first_leaders(each) if it.key not in labelled]:
        raise SystemExit(f"these need labels:\n{sheet(missing)}")
    counts = {}
    for name, each in found.items():
        rows = [labelled[it.key] for it in first_leaders(each)]
        bugs = [row["bug"] for row in rows if row["label"] == "harmful"]
        counts[name] = [len(rows), len(set(bugs)), len(bugs) - len(set(bugs)), len(rows) - len(bugs)]
    counts["All"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    titles = ["First groups", "Different bugs", "A bug again", "No bug"]
    table = [{"Program": name} | dict(zip(titles, map(str, row), strict=True)) for name, row in counts.items()]
    record(f"first-groups-{title}", table, budget)
    print("different bugs:", share(counts["All"][1], counts["All"][0]))


def libraries(work: Path) -> None:
    score(work, "libraries", LIBRARIES)


def held_out(work: Path) -> None:
    score(work, "held-out", HELD_OUT)


def ordinary(work: Path) -> None:
    """Replays each package's own files with no search. Whatever is then called harmful must have a label."""
    labelled, rows, missing = labels("ordinary"), [], []
    for name, pattern in ORDINARY.items():
        folder, files = (
            fresh(work / "ordinary-files"),
            sorted(debian_source(work, PROGRAMS[name].package).glob(pattern)),
        )
        for file in files:
            (folder / file.name).write_bytes(file.read_bytes())
        found = distinct(findings(name, fuzz(work, name, work / "ordinary" / name, "-i", folder, "-E", 1, "-m", 1024)))
        harmful = [it for it in found if it.verdict in VERDICTS[:2]]
        missing += [it for it in harmful if it.key not in labelled]
        real = sum(labelled.get(it.key, {}).get("label") == "harmful" for it in harmful)
        unknown = sum(it.verdict == "unknown" for it in found)
        cells = {"Files": len(files), "Findings": len(found), "`unknown`": unknown}
        cells |= {"`likely-harmful` or `crash`": len(harmful), "Of those, real bugs": real}
        rows.append({"Program": name.removesuffix("-reader")} | {title: str(count) for title, count in cells.items()})
    if missing:
        raise SystemExit(f"these need labels:\n{sheet(missing)}")
    record("verdicts-ordinary", rows, "1 x the files alone")


if __name__ == "__main__":
    main(__doc__, [tuning, libraries, unlabelled, held_out, ordinary])
