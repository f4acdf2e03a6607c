"""The branch coverage that Brink reaches in newlib's fdlibm, measured by gcov on a plain build."""

import gzip
import json
import statistics
from pathlib import Path

from benchmarks.common import BRINK, BRINK_CC, DATA, fresh, in_parallel, main, run, table
from benchmarks.programs.sources import debian_source

SECONDS = 5
SUPPORT = "int *__errno(void) { static int value; return &value; }\n"
# Runs a generated harness on each file that it is given.
REPLAYER = """#include <stdio.h>
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);
int main(int argc, char **argv) {
  for (unsigned char data[256]; *++argv;) {
    FILE *file = fopen(*argv, "rb");
    LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
    fclose(file);
  }
}
"""


def library(work: Path, name: str, *compiler: object) -> Path:
    """Builds the double-precision functions into an archive, with the objects beside it."""
    archive, newlib = work / "build" / name / "fdlibm" / "libfdlibm.a", debian_source(work, "newlib") / "newlib"
    if archive.exists():
        return archive
    folder = fresh(archive.parent)
    (folder / "support.c").write_text(SUPPORT)
    patterns = [
        "math/e_*.c",
        "math/er_lgamma.c",
        "math/k_*.c",
        "math/s_*.c",
        "math/w_*.c",
        "common/s_*.c",
        "common/math_err.c",
    ]
    sources = [folder / "support.c", *(path for pattern in patterns for path in (newlib / "libm").glob(pattern))]
    flags = ["-w", "-fno-builtin", "-ffp-contract=off", "-D__OBSOLETE_MATH=1", "-D_IEEE_LIBM"]
    flags += [f"-I{newlib}/libm/common", f"-I{newlib}/libc/include"]
    in_parallel(lambda source: run(*compiler, *flags, "-c", source, cwd=folder), sources)
    run("ar", "rcs", archive, *sorted(folder.glob("*.o")))
    return archive


def coverage(work: Path) -> None:
    """Fuzzes each function for five seconds, infinities and NaNs included, and replays its queue."""
    fuzzed = library(work, "brink", BRINK_CC, "-O2", "-nostdlibinc")
    builtin_headers = run("gcc", "-print-file-name=include").strip()
    plain = library(work, "gcov", "gcc", "-O0", "--coverage", "-nostdinc", "-isystem", builtin_headers)
    (work / "replayer.c").write_text(REPLAYER)

    def branches(name: str) -> list[tuple[int, bool]]:
        """The line of each branch of the function, and whether it was taken."""
        out = fresh(work / "out" / f"fdlibm-{name}")
        run(BRINK, "function", "-o", out, "--match", name, "--time", SECONDS, "--seed", 1, "--non-finite", "--", fuzzed)
        counts = fresh(out / ".counts")
        run("gcc", "--coverage", "-w", work / "replayer.c", out / ".harnesses" / f"{name}.c", plain, cwd=counts)
        run(counts / "a.out", *(out / name / "queue").iterdir(), GCOV_PREFIX=str(counts), GCOV_PREFIX_STRIP="99")
        data = [path for path in counts.glob("*.gcda") if (plain.parent / path.name).with_suffix(".gcno").exists()]
        for path in data:
            path.with_suffix(".gcno").symlink_to((plain.parent / path.name).with_suffix(".gcno"))
        run("gcov", "--json-format", "--branch-probabilities", *data, cwd=counts)
        files = [
            file
            for path in counts.glob("*.json.gz")
            for file in json.loads(gzip.decompress(path.read_bytes()))["files"]
        ]
        lines = [line for file in files for line in file["lines"] if line.get("function_name") == name]
        return [(line["line_number"], branch["count"] > 0) for line in lines for branch in line["branches"]]

    rows = table(DATA / "fdlibm-functions.tsv")
    percents = []
    for row, found in zip(rows, in_parallel(branches, [row["function"] for row in rows]), strict=True):
        missed = [line for line, taken in found if not taken]
        percents.append(100 * (1 - len(missed) / len(found)))
        ours = f"{percents[-1]:.1f}% of {len(found)}, missed on lines {missed}"
        print(f"{row['function']}: {ours}; NumFuzz {row['numfuzz']}% of {row['branches']}")
    theirs = statistics.mean(float(row["numfuzz"]) for row in rows)
    print(f"mean branch coverage {statistics.mean(percents):.1f}%; NumFuzz {theirs:.1f}%")


if __name__ == "__main__":
    main(__doc__, [coverage])
