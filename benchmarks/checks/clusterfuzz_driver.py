"""Drives one harness through ClusterFuzz's own libFuzzer engine, and prints what ClusterFuzz makes of it as JSON.

`clusterfuzz.py` runs this with a Python that has the package, and with no network.
"""

import importlib
import json
import os
import sys
from pathlib import Path

SECONDS = 300
# A minimisation ends when this many mutants have not failed.
TRIES = "-runs=2000"


def drive(target: str, sanitizer: str, folder: Path, limits: list[str]) -> dict[str, object]:
    fuzz, stacktraces, environment, system = (
        importlib.import_module(f"clusterfuzz.{name}")
        for name in ["fuzz", "stacktraces", "environment", "_internal.system.environment"]
    )

    def parsed(log: str) -> list[str]:
        crash = stacktraces.StackParser(fuzz_target=Path(target).name).parse(log)
        return [crash.crash_type.replace("\n", " "), " ".join(crash.crash_state.split())]

    corpus, more, merged, found = (folder / name for name in ["corpus", "more", "merged", "found"])
    for each in [corpus, more, merged, found]:
        each.mkdir()
    (corpus / "seed").write_text("0" * 40)
    for number, text in enumerate(["1000", "10000", "2000"]):
        (more / str(number)).write_text(text)
    with environment.Environment("libFuzzer", sanitizer, target):
        # These are the sanitizers' options on ClusterFuzz's own machines, in a job that looks for leaks.
        os.environ["LSAN"] = "True"
        system.reset_current_memory_tool_options(redzone_size=32, leaks=True)
        # ClusterFuzz adds the symbols later, with a tool that the package lacks. ClusterFuzzLite has ASan do it.
        variable = system.get_current_memory_tool_var()
        os.environ[variable] += ":symbolize=1:external_symbolizer_path=/usr/bin/llvm-symbolizer-19"
        engine = fuzz.get_engine("libFuzzer")
        options = engine.prepare(str(corpus), target, str(Path(target).parent))
        options.arguments = [*limits, "-seed=1"]
        # ClusterFuzzLite turns this off too. It would ask for a dictionary in cloud storage.
        options.analyze_dictionary = False
        result = engine.fuzz(target, options, str(found), SECONDS)
        if not result.crashes:
            raise SystemExit(f"no crash in:\n{result.logs}")
        crash = result.crashes[0]
        again = engine.reproduce(target, crash.input_path, limits, SECONDS)
        (folder / "long").write_bytes(Path(crash.input_path).read_bytes()[:2] + b"000")
        engine.minimize_testcase(target, [*limits, TRIES], str(folder / "long"), str(folder / "least"), SECONDS)
        engine.minimize_corpus(target, limits, [str(more)], str(merged), str(found), SECONDS)
        return {
            "targets": [Path(path).name for path in fuzz.get_fuzz_targets(str(Path(target).parent))],
            "file": Path(crash.input_path).name.split("-")[0],
            "fuzz": parsed(crash.stacktrace),
            "reproduce": [*parsed(again.output), again.return_code],
            "is_minimised": (folder / "least").exists() and (folder / "least").stat().st_size < 5,
            "merged": len(list(merged.iterdir())),
        }


if __name__ == "__main__":
    print(json.dumps(drive(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:])))
