"""Getting sources from Debian, crates and PyPI, and the tree in which each program is compiled."""

import re
import shutil
import sys
from pathlib import Path

from benchmarks.common import fresh, run
from benchmarks.programs.registry import Program


def debian_source(work: Path, package: str) -> Path:
    """Unpacks a source package from the machine's own apt sources, leaving the system's apt state alone."""
    source = work / "src" / package
    if source.is_dir():
        return source
    state = work / "apt"
    options = [f"-oDir::{key}={state / name}" for key, name in [("State::lists", "lists"), ("Cache", "cache")]]
    options += [f"-oDir::Etc::sourceparts={state / 'sources'}", "-oDir::Etc::sourcelist=/dev/null"]
    if not state.is_dir():
        for name in ["lists/partial", "cache", "sources"]:
            (state / name).mkdir(parents=True)
        for listing in [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").iterdir()]:
            text = re.sub(r"(?m)^(Types: )?deb( |$)", r"\1deb-src\2", listing.read_text())
            (state / "sources" / listing.name).write_text(text)
        run("apt-get", *options, "update")
    said = "apt knows no such source package; check the apt sources"
    for version in re.findall(r"(?m)^Version: (\S+)", run("apt-cache", *options, "showsrc", "--only-source", package)):
        download = fresh(work / "download")
        said = run("apt-get", *options, "source", "--only-source", f"{package}={version}", cwd=download, check=False)
        for unpacked in download.glob("*/debian"):
            source.parent.mkdir(exist_ok=True)
            return unpacked.parent.rename(source)
    raise SystemExit(f"cannot get the source of {package}:\n{said}")


def crate_source(work: Path, name: str, version: str) -> Path:
    """Unpacks a crate from Cargo's own registry."""
    project = work / f"{name}-crate"
    if not (project / "vendor").is_dir():
        run("cargo", "init", "--vcs", "none", cwd=fresh(project))
        run("cargo", "add", f"{name}@={version}", cwd=project)
        run("cargo", "vendor", cwd=project)
    return project / "vendor" / name


def pypi_source(work: Path, name: str, version: str) -> Path:
    """Unpacks a source distribution from pip's own index."""
    source = work / "pypi" / f"{name}-{version}"
    if not source.is_dir():
        download = fresh(work / "download")
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--no-binary",
            name,
            f"{name}=={version}",
            cwd=download,
        )
        run("tar", "--extract", "--no-same-owner", "--file", f"{source.name}.tar.gz", cwd=download)
        source.parent.mkdir(exist_ok=True)
        (download / source.name).rename(source)
    return source


def package(work: Path, suite: str, name: str) -> Path:
    """A source package of one suite, from the mirror that the machine uses. See `Program.suite` for other origins."""
    match suite.split():
        case ["bookworm"]:
            return debian_source(work, name)
        case ["crate", carrier, version]:
            return crate_source(work, carrier, version)
        case ["pypi", carrier, version]:
            return pypi_source(work, carrier, version)
    state = work / suite / "apt"
    if not (state / "updated").exists():
        for folder in ["lists/partial", "cache", "sources"]:
            fresh(state / folder)
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise SystemExit("apt knows no mirror of Debian; run apt-get update")
        keys = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources" / "debian.list").write_text(f"deb-src [{keys}] {mirrors[0]} {suite} main\n")
        folders = {"State::lists": "lists", "Cache": "cache", "Etc::sourceparts": "sources"}
        options = [f"-oDir::{key}={state / folder}" for key, folder in folders.items()]
        run("apt-get", *options, "-oDir::Etc::sourcelist=/dev/null", "update")
        (state / "updated").touch()
    return debian_source(work / suite, name)


def take_back(tree: Path, patterns: str) -> None:
    """Reverses some of Debian's patches, the last one first."""
    folder = tree / "debian" / "patches"
    chosen = [list(folder.glob(pattern)) for pattern in patterns.split()]
    if not all(chosen):
        raise SystemExit(f"{folder} lacks one of {patterns}; the package is of another version")
    for name in reversed((folder / "series").read_text().split() if chosen else []):
        if any(folder / name in patches for patches in chosen):
            run("patch", "--reverse", "--force", "--strip=1", f"--input={folder / name}", cwd=tree)


def source(work: Path, program: Program, is_fixed: bool = False) -> Path:
    """A program's own copy of its package. With `is_fixed`, the copy has the fixes of its known bugs."""
    tree = work / ("fixed" if is_fixed else "unfixed") / program.name
    if not tree.is_dir():
        suite = program.fixed_in if is_fixed and program.fixed_in else program.suite
        made = fresh(work / "new-source")
        shutil.copytree(package(work, suite, program.package), made, symlinks=True, dirs_exist_ok=True)
        if not is_fixed:
            take_back(made, program.left_out)
        for name, text in program.added.items():
            (made / name).parent.mkdir(exist_ok=True)
            (made / name).write_text(text)
        tree.parent.mkdir(exist_ok=True)
        made.rename(tree)
    return tree
