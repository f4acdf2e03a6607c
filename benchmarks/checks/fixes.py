"""Building a program with one of the fixes in data/fixes.tsv."""

import re
import shutil
from pathlib import Path

from benchmarks.common import DATA, fresh, table
from benchmarks.programs.builds import build, compile_files, files_of
from benchmarks.programs.registry import Program
from benchmarks.programs.sources import source
from benchmarks.results import Row


def fixes_of(program: Program) -> dict[str, list[Row]]:
    """The edits of each fix, by its name."""
    fixes: dict[str, list[Row]] = {}
    for edit in table(DATA / "fixes.tsv"):
        if edit["program"] == program.name:
            fixes.setdefault(edit["fix"], []).append(edit)
    return fixes


def apply(edit: Row, file: Path) -> None:
    ends, lines = edit["lines"].split("-"), file.read_bytes().decode("latin-1").split("\n")
    span = slice(int(ends[0]) - 1, int(ends[-1]))
    new = [re.sub(edit["pattern"], edit["replacement"], line) for line in lines[span]]
    if new == lines[span]:
        raise SystemExit(f"{file}:{edit['lines']} lacks {edit['pattern']}; the package is of another version")
    lines[span] = new
    file.write_bytes("\n".join(lines).encode("latin-1"))


def build_with(work: Path, program: Program, edits: list[Row]) -> Path:
    """Findings are named by absolute path, so a fix is made in the program's own tree, which is then made anew."""
    tree, binary = source(work, program), fresh(work / "with-fix") / program.name
    shutil.copytree(build(work, program, "brink").parent, binary.parent, dirs_exist_ok=True)
    changed = {Path(edit["file"]) for edit in edits}
    try:
        for edit in edits:
            apply(edit, tree / edit["file"])
        # A file that another includes may change any object. Otherwise only the changed files are compiled.
        is_included = not changed <= set(files_of(tree, program, "brink"))
        compile_files(work, program, "brink", binary, None if is_included else changed)
    finally:
        shutil.rmtree(tree)
    return binary
