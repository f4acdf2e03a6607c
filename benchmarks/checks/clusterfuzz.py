"""A harness on ClusterFuzz's machines: under its own engine and stack parser, and alone in a root of Debian 11.

Both steps need root.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from benchmarks.checks.engines import COMPILERS, SOURCE, limits
from benchmarks.common import BRINK, BRINK_CC, CLANG, HERE, fresh, main, run
from benchmarks.results import record

PACKAGE = "clusterfuzz==2.6.0"
FLAGS = ["-O1", "-fno-omit-frame-pointer", "-gline-tables-only", "-w"]
SANITIZERS = {
    "address": ["-fsanitize=fuzzer,address"],
    "undefined": ["-fsanitize=fuzzer,undefined", "-fno-sanitize-recover=all"],
}
ERRORS = [
    ("overrun", "address"),
    ("leak", "address"),
    ("spin", "address"),
    ("memory", "address"),
    ("overflow", "undefined"),
    ("division", "undefined"),
]
# The package may look for cloud services, so it gets a network of its own with nothing but loopback.
OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
# Only the solver finds the one value that divides by zero.
PUZZLE = """#include <string.h>
volatile unsigned share;
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  unsigned x;
  if (size >= 4) memcpy(&x, data, 4), share = 100 / (x * 5u - 1234567890u);
  return 0;
}
"""
# What Debian 12's libFuzzer and UBSan need on Debian 11, in clang's build too. Its ASan does not run there.
SHIM = """void _ZSt28__throw_bad_array_new_lengthv(void) { __builtin_trap(); }
const char *__ubsan_default_options(void) { return "use_sigaltstack=0"; }
"""


def driven(work: Path, engine: str, behaviour: str, sanitizer: str) -> Any:
    folder = fresh(work / "clusterfuzz" / f"{behaviour}-{engine}")
    target = fresh(folder / "out") / "harness"
    run(COMPILERS[engine], *FLAGS, *SANITIZERS[sanitizer], f"-DBEHAVIOUR=do_{behaviour}", SOURCE, "-o", target)
    if engine == "brink":
        run(BRINK, "libfuzzer", "--bundle", target.parent)
    python, driver = work / "python" / "bin" / "python", HERE / "checks" / "clusterfuzz_driver.py"
    said = run(
        *OFFLINE, python, "-P", driver, target, sanitizer, folder, *limits(behaviour), cwd=folder, TMPDIR=str(folder)
    )
    return json.loads(next(line for line in said.splitlines() if line.startswith("{")))


def engine(work: Path) -> None:
    if not (work / "python").exists():
        run(sys.executable, "-m", "venv", work / "python")
        run(work / "python" / "bin" / "pip", "install", PACKAGE, "setuptools")
    rows = []
    for behaviour, sanitizer in ERRORS:
        theirs, ours = (driven(work, name, behaviour, sanitizer) for name in COMPILERS)
        print(f"{behaviour}\n  libFuzzer: {theirs}\n  Brink: {ours}", flush=True)
        differences = ", ".join(step for step in theirs if theirs[step] != ours[step])
        rows.append({"Error": behaviour, "Type": ours["fuzz"][0], "State": ours["fuzz"][1]})
        rows[-1] |= {"Minimised": "yes" if ours["is_minimised"] else "no", "Unlike clang's build": differences or "-"}
    record("clusterfuzz", rows, PACKAGE)


def debian_11(folder: Path, *packages: str) -> Path:
    if not folder.exists():
        run("debootstrap", "--variant=minbase", *(f"--include={name}" for name in packages), "bullseye", folder)
    return folder


def old_runner(work: Path) -> None:
    """Builds against Debian 11's libraries with this machine's Brink, and searches in a root that has no compiler."""
    headers, root = debian_11(work / "sysroot", "libstdc++-10-dev"), debian_11(work / "root")
    # A link to an absolute path would lead out of the root, to this machine's library.
    for link in [*(headers / "usr" / "lib").rglob("*.so"), *(headers / "lib64").iterdir()]:
        if link.is_symlink() and (target := link.readlink()).is_absolute() and not target.is_relative_to(headers):
            link.unlink()
            link.symlink_to(headers / target.relative_to("/"))
    out, source = fresh(root / "out"), work / "puzzle.c"
    source.write_text(PUZZLE)
    (work / "shim.c").write_text(SHIM)
    run(CLANG, "-c", "shim.c", cwd=work)
    run(BRINK, "libfuzzer", "--bundle", out)
    for name, flags in {"plain": ["-fsanitize=fuzzer"], "undefined": SANITIZERS["undefined"]}.items():
        print(run(BRINK_CC, f"--sysroot={headers}", *FLAGS, *flags, source, work / "shim.o", "-o", out / name), end="")
        needs = max(map(int, re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-T", out / name))))
        inside = f"mount -t proc proc /proc; cd /tmp; /out/{name} -seed=1 -runs=20000 -brink_out=campaign; echo $?"
        shutil.rmtree(root / "tmp" / "campaign", ignore_errors=True)
        mounts = f"mount --bind {root} {root} && mount --rbind /dev {root}/dev && exec chroot {root} sh -c '{inside}'"
        said = run("unshare", "--mount", "--net", "sh", "-c", mounts, PATH=os.defpath + ":/usr/sbin", TMPDIR="/tmp")
        runs = json.loads((root / "tmp" / "campaign" / "default" / "stats.json").read_text())["execs"]
        print(f"{name}: needs glibc 2.{needs}; {runs} runs", said, sep="\n")


if __name__ == "__main__":
    main(__doc__, [engine, old_runner])
