"""One judge for every fuzzer: it replays saved inputs on a UBSan build and on a coverage build by plain clang."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from builds import Program, command, given
from common import run

ERROR = re.compile(rb"^(\S+:\d+:\d+): runtime error: (.*)", re.MULTILINE)
# A shift by too many places is undefined, and no wrap, whatever its type.
WRAP = re.compile(rb"unsigned integer overflow|(left shift|negation) of \d+ .*(type|aka) 'unsigned")
LIMITS = ["timeout", "--signal=KILL", "2", "prlimit", f"--data={2 << 30}", f"--fsize={1 << 28}"]


@dataclass(frozen=True)
class Score:
    """Sites are files, lines and columns."""

    wraps: list[str]
    others: list[str]
    branches: int

    def sites(self) -> set[str]:
        return {*self.wraps, *self.others}


def saved_inputs(out: Path) -> list[Path]:
    """All that a campaign of Brink's or AFL++'s has saved, each content once."""
    patterns = ["*/queue/id:*", "*/crashes/id:*", "*/hangs/id:*", "*/findings/*/*input"]
    return list({path.read_bytes(): path for pattern in patterns for path in sorted(out.glob(pattern))}.values())


def replay(words: list[str], folder: str, **variables: str) -> bytes:
    """Runs a command within the limits, and gives UBSan's messages."""
    environment = os.environ | variables | {"UBSAN_OPTIONS": f"symbolize=0:log_path={folder}/log"}
    null = subprocess.DEVNULL
    subprocess.run([*LIMITS, *words], cwd=folder, env=environment, stdin=null, stdout=null, stderr=null, check=False)
    said = b""
    for log in Path(folder).glob("log.*"):
        said += log.read_bytes()
        log.unlink()
    return said


def judge(work: Path, program: Program, inputs: list[Path]) -> Score:
    checked, counted = (command(work, program, variant) for variant in ("judge", "coverage"))
    wraps: set[str] = set()
    others: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        # tiffcp reads a comma in a file's name as a choice of images.
        file = Path(folder) / "input"
        for saved in inputs:
            shutil.copyfile(saved, file)
            for site, error in ERROR.findall(replay(given(checked, file), folder)):
                (wraps if WRAP.search(error) else others).add(site.decode())
            replay(given(counted, file), folder, LLVM_PROFILE_FILE=f"{folder}/%m.profraw")
        run("llvm-profdata-19", "merge", *Path(folder).glob("*.profraw"), "-o", f"{folder}/all")
        summary = run("llvm-cov-19", "export", "-summary-only", f"-instr-profile={folder}/all", counted[0])
    totals = json.JSONDecoder().raw_decode(summary)[0]["data"][0]["totals"]
    return Score(sorted(wraps - others), sorted(others), totals["branches"]["covered"])
