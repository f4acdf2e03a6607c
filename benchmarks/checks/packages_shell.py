"""Running a package's own build commands in a copy of its source."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import BRINK_CC, CLANG, fresh, run
from benchmarks.programs.sources import debian_source

COMPILERS = {
    "clang": {"CC": CLANG, "CXX": CLANG.replace("clang", "clang++")},
    "brink": {"CC": str(BRINK_CC), "CXX": str(BRINK_CC.with_name("brink-c++"))},
}


@dataclass(frozen=True)
class Step:
    succeeded: bool
    # Processor time, user and system, with that of its children.
    seconds: float
    output: str


def shell(script: str, log: Path, variables: dict[str, str]) -> Step:
    """Runs a script in the folder of `log`."""
    with log.open("w") as file:
        child = subprocess.Popen(
            script,
            shell=True,
            cwd=log.parent,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
    return Step(not child.returncode, usage.ru_utime + usage.ru_stime, log.read_text(errors="replace"))


def warnings(output: str) -> list[str]:
    """The lines in which Brink's compiler says that a program has lost its twin or its guards."""
    return [line for line in output.splitlines() if "brink-cc: warning:" in line]


def prepare(work: Path, package: str, configure: str) -> None:
    """Gets a source. If the command `configure` needs a script that autoconf makes, makes that, as Debian does."""
    source = debian_source(work, package)
    for script in [source / "configure.ac", source / package / "configure.ac"]:
        if "./configure" in configure and script.exists() and not script.with_name("autom4te.cache").exists():
            run("autoreconf", "-fi", cwd=script.parent, GTKDOCIZE="true")


def copy_of(work: Path, package: str, folder: Path) -> Path:
    """Fills `folder` with a source that `prepare` has got."""
    shutil.copytree(debian_source(work, package), fresh(folder), symlinks=True, dirs_exist_ok=True)
    return folder
