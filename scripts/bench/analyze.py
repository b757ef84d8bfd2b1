"""Times `profmatrix analyze` beside `rocprof-compute analyze`, on one block of one workload.

Each is a whole process, from start to exit. After one unmeasured run of each, which also fills
a bytecode cache for both, they take turns in random order. profmatrix reads a workload that it
has imported; the import is timed too, and has a row of its own. rocprof-compute writes into a
workload, so both get a copy. Its Python source needs no GPU:

    analyze.py --tool CHECKOUT/src/rocprof-compute --python ITS_VENV/bin/python
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOAD = Path(__file__).resolve().parents[3] / "shared/corpus/rocprof-compute/mi300x-bmm1"


def seconds(argv: list, env: dict[str, str], cwd: Path) -> float:
    start = time.perf_counter()
    result = subprocess.run(argv, env=env, cwd=cwd, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, argv))} failed:\n{result.stdout}{result.stderr}")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tool", type=Path, required=True, help="rocprof-compute")
    parser.add_argument("--python", type=Path, help="the Python that has the tool's requirements")
    parser.add_argument("--workload", type=Path, default=WORKLOAD)
    parser.add_argument("--block", default="12", help="a number, or roofline")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if not arguments.workload.is_dir():
        parser.error(f"{arguments.workload} is no folder; name one with --workload")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        copy = scratch / "workload"
        shutil.copytree(arguments.workload, copy, copy_function=shutil.copyfile)
        copy.chmod(0o755)
        env = {**os.environ, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        ours = [sys.executable, "-m", "profmatrix"]
        theirs = [path.absolute() for path in (arguments.python, arguments.tool) if path]
        block = arguments.block
        their_block = "4" if block == "roofline" else block
        commands = {
            "rocprof-compute analyze": [*theirs, "analyze", "--path", copy, "--block", their_block],
            "profmatrix analyze": [*ours, "analyze", "w", block, "--results", "analyzed"],
            "profmatrix import (once)": [*ours, "import", "w", copy, "--results", "imported"],
        }
        seconds([*ours, "import", "w", copy, "--results", "analyzed"], env, scratch)
        for argv in commands.values():
            seconds(argv, env, scratch)
        times: dict[str, list[float]] = {label: [] for label in commands}
        for _ in range(arguments.rounds):
            shutil.rmtree(scratch / "imported")
            for label in random.sample(list(commands), len(commands)):
                times[label].append(seconds(commands[label], env, scratch))

    peer = statistics.median(times["rocprof-compute analyze"])
    print(f"Block {block} of {arguments.workload.name}, {arguments.rounds} rounds\n")
    print("| command | median | range | rocprof-compute ÷ this |\n|---|---:|---:|---:|")
    for label, values in times.items():
        median = statistics.median(values)
        spread = f"{min(values):.2f}–{max(values):.2f} s"
        print(f"| {label} | {median:.2f} s | {spread} | {peer / median:.1f}× |")


if __name__ == "__main__":
    main()
