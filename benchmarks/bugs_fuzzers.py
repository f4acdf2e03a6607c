"""How each fuzzer is run on a harness, and when it saved each of its inputs."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bugs_builds import build
from bugs_programs import Program
from bugs_seeds import seeds
from builds import AFL_SETTINGS, MEGABYTES, afl
from common import BRINK, fresh, run

BRINK_OPTIONS = {"brink": "", "no-guards": "--without guard-solving"}
PEERS = ["afl", "libfuzzer"]
TOOLS = [*BRINK_OPTIONS, *PEERS]
# libFuzzer at its fastest, with no sanitizer and no value profile.
PLAIN = "plain"
GLANCE_SECONDS = 0.25
STUCK_GLANCES = 3


@dataclass(frozen=True)
class Outcome:
    # The seconds at which each input was saved, by its path within the trial's folder.
    times: dict[str, float]
    runs: int


@dataclass(frozen=True)
class Trial:
    work: Path
    program: Program
    tool: str
    seconds: int
    number: int

    def out(self) -> Path:
        return self.work / "trials" / self.program.name / self.tool / f"{self.seconds}s-{self.number}"

    def words(self) -> list[object]:
        """Its fuzzer's command. Whatever that needs is built."""
        start, out = seeds(self.work, self.program)[0].parent, self.out()
        harness = build(self.work, self.program, "brink" if self.tool in BRINK_OPTIONS else self.tool)
        common = ["-i", start, "-o", out, "-V", self.seconds, "-s", self.number, "-m", MEGABYTES]
        if self.tool in BRINK_OPTIONS:
            return [BRINK, "fuzz", *common, "--checks", "integer", *BRINK_OPTIONS[self.tool].split(), "--", harness]
        if self.tool == "afl":
            return [afl(self.work) / "afl-fuzz", *common, "-c", build(self.work, self.program, "cmplog"), "--", harness]
        flags = [f"-use_value_profile={int(self.tool != PLAIN)}", "-timeout=1", "-verbosity=0", "-print_final_stats=1"]
        flags.append(f"-artifact_prefix={out}/failed/")
        return ["prlimit", f"--data={MEGABYTES << 20}", harness, *flags, out / "corpus", start]

    def fuzz(self) -> Outcome:
        words = self.words()
        fresh(self.out())
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            outcome = (libfuzzer if self.tool in ("libfuzzer", PLAIN) else like_afl)(self, words, Path(folder))
        # Each tool takes a moment to stop.
        return Outcome({name: min(max(at, 0), self.seconds) for name, at in outcome.times.items()}, outcome.runs)


def like_afl(trial: Trial, words: list[object], folder: Path) -> Outcome:
    """Runs Brink or AFL++, which keep the same folders."""
    out, started = trial.out(), time.time()
    settings = AFL_SETTINGS | {"AFL_TMPDIR": str(folder), "AFL_NO_AFFINITY": "1"}
    (out / "log").write_text(run("env", *map("=".join, settings.items()), *words, cwd=folder))
    patterns = ["*/queue/id:*", "*/crashes/id:*", "*/hangs/id:*", "*/findings/*/*input"]
    times = {}
    for saved in (path for pattern in patterns for path in out.glob(pattern)):
        # AFL++ rewrites an entry when it trims it, and has the first time in the name.
        named = re.search(r",time:(\d+)", saved.name)
        times[str(saved.relative_to(out))] = int(named[1]) / 1000 if named else saved.stat().st_mtime - started
    runs = re.findall(r"execs_done *: (\d+)", (out / "default" / "fuzzer_stats").read_text())
    return Outcome(times, int(runs[0]))


def sleeping_since(pid: int) -> str | None:
    """The processor time of a process, if it is asleep."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return " ".join(fields[11:13]) if fields[0] == "S" else None


def keep(out: Path, kept: set[str]) -> None:
    """Links new entries of the corpus into `kept`, since libFuzzer deletes one when it finds a shorter like it."""
    for name in set(os.listdir(out / "corpus")) - kept:
        with suppress(FileNotFoundError):
            os.link(out / "corpus" / name, out / "kept" / name)
            kept.add(name)


def watch(process: subprocess.Popen[bytes], out: Path, kept: set[str], deadline: float) -> None:
    """Waits for libFuzzer. A crash within malloc deadlocks its handler, so it is ended if it stays asleep."""
    states: list[str | None] = []
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(GLANCE_SECONDS)
        keep(out, kept)
        if process.returncode is not None:
            return
        states.append(sleeping_since(process.pid))
        if states[-1] and states[-STUCK_GLANCES:] == [states[-1]] * STUCK_GLANCES:
            process.kill()
        elif time.time() > deadline:
            process.terminate()


def libfuzzer(trial: Trial, words: list[object], folder: Path) -> Outcome:
    """Runs libFuzzer, and starts it again on its corpus after each crash or hang.

    Its fork mode would go on too, but gives each job a small part of the corpus, and so finds less in a short trial.
    """
    out, started = trial.out(), time.time()
    for name in ("corpus", "kept", "failed"):
        fresh(out / name)
    kept: set[str] = set()
    deadline, seed = started + trial.seconds, count(trial.number * 1_000_000)
    environment = os.environ | {"UBSAN_OPTIONS": "symbolize=0"}
    with (out / "log").open("w") as log:
        while time.time() < deadline:
            command = [*map(str, words), f"-seed={next(seed)}"]
            with subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
                watch(process, out, kept, deadline)
    runs = re.findall(r"number_of_executed_units: (\d+)", (out / "log").read_text(errors="replace"))
    if not runs:
        raise SystemExit(f"libFuzzer did not run; see {out / 'log'}")
    saved = [*out.glob("kept/*"), *out.glob("failed/*")]
    return Outcome({str(file.relative_to(out)): file.stat().st_mtime - started for file in saved}, sum(map(int, runs)))
