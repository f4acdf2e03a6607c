#!/usr/bin/env python3
"""Five Debian packages of different build systems: the time to build each unmodified, and a short campaign on it."""

import io
import os
import shutil
import subprocess
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import BRINK, BRINK_CC, CLANG, debian_source, fresh, in_parallel, main, report, run

SECONDS = 20
COMPILERS = {"plain": (CLANG, CLANG.replace("clang", "clang++")), "brink": (BRINK_CC, BRINK_CC.with_name("brink-c++"))}


@dataclass(frozen=True)
class Package:
    """Its commands are for the shell, in a copy of the source."""

    name: str
    configure: str
    make: str
    target: str
    seed: Callable[[Path], bytes]


def sound() -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(range(200)))
    return file.getvalue()


def wavpack_seed(folder: Path) -> bytes:
    (folder / "seed.wav").write_bytes(sound())
    run(folder / "cli" / "wavpack", "-y", "seed.wav", cwd=folder)
    return (folder / "seed.wv").read_bytes()


PACKAGES = [
    Package(
        "yaml-cpp",
        "cmake -B out -DCMAKE_BUILD_TYPE=None -DYAML_CPP_BUILD_TESTS=OFF",
        "make -C out",
        "out/util/parse @@",
        lambda _: b"name: text\nlist: [1, 2]\n",
    ),
    Package(
        "libspng",
        "meson setup out",
        "ninja -j1 -C out",
        "out/examples/example @@",
        lambda folder: (folder / "tests" / "images" / "basn3p02.png").read_bytes(),
    ),
    # It loads the code for each format with `dlopen`.
    Package(
        "libextractor",
        'autoreconf -fi && ./configure --prefix="$PWD/out" --disable-static --disable-nls',
        "make -C src install",
        "out/bin/extract -i -n -l wav:riff:nsfe @@",
        lambda _: sound(),
    ),
    Package(
        "lz4",
        "true",
        "make -C ossfuzz LIB_FUZZING_ENGINE=-fsanitize=fuzzer decompress_frame_fuzzer",
        "ossfuzz/decompress_frame_fuzzer",
        lambda _: bytes(32),
    ),
    Package("wavpack", "autoreconf -fi && ./configure", "make", "cli/wvunpack -q -y @@.wv -o -", wavpack_seed),
]


def seconds_of(script: str, folder: Path, variant: str) -> float:
    """Runs a script with one of the compilers, and gives its processor time."""
    c, cxx = COMPILERS[variant]
    variables = {"CC": str(c), "CXX": str(cxx), "CFLAGS": "-O2 -g", "CXXFLAGS": "-O2 -g"}
    with (folder / "build.log").open("a") as log:
        shell = subprocess.Popen(script, shell=True, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
        _, status, usage = os.wait4(shell.pid, 0)
    if status:
        raise SystemExit(f"`{script}` failed; see {log.name}")
    return usage.ru_utime + usage.ru_stime


def build(work: Path) -> None:
    """Builds each package with both compilers at once. Configuring is not timed."""

    def timed(job: tuple[Package, str]) -> float:
        package, variant = job
        folder = fresh(work / "packages" / variant / package.name)
        shutil.copytree(work / "src" / package.name, folder, symlinks=True, dirs_exist_ok=True)
        seconds_of(package.configure, folder, variant)
        return seconds_of(package.make, folder, variant)

    for package in PACKAGES:
        debian_source(work, package.name)
        plain, ours = in_parallel(timed, [(package, variant) for variant in COMPILERS])
        print(
            f"{package.name}: {plain:.1f} s with clang, {ours:.1f} s with Brink, {ours / plain:.2f} times", flush=True
        )


def fuzz(work: Path) -> None:
    """Fuzzes what `build` has left."""

    def campaign(package: Package) -> str:
        folder = work / "packages" / "brink" / package.name
        (folder / "seed").write_bytes(package.seed(folder))
        reports = []
        for budget in [["--execs", "1"], ["--time", str(SECONDS)]]:
            out = fresh(work / "packages" / "out" / package.name)
            run(BRINK, "fuzz", "-i", "seed", "-o", out, "-s", 1, *budget, "--", *package.target.split(), cwd=folder)
            reports.append(report(out))
        before, after = (each["stats"] for each in reports)
        return (
            f"{package.name}: {before['edges']} edges from the seed, {after['edges']} after {after['execs']} runs, "
            f"{after['branches_solved']} branches solved, {len(reports[1]['findings'])} findings"
        )

    print(*in_parallel(campaign, PACKAGES), sep="\n")


if __name__ == "__main__":
    main(__doc__, [build, fuzz])
