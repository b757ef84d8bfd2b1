"""How soon `profmatrix versus` has a verdict, beside `hyperfine -N` with its defaults.

The commands are the C loop of verdicts.py, 50 and 60 ms long. Each tool is timed as a whole
process, from its start to its exit, and they take turns. One untimed start compiles the launcher.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from verdicts import build, steps_per_millisecond


def timed(*argv):
    started = time.monotonic()
    printed = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    return time.monotonic() - started, printed


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=10, help="comparisons by each tool")
    count = parser.parse_args().count
    if shutil.which("hyperfine") is None:
        raise SystemExit("hyperfine is not installed: apt install hyperfine")
    versus = Path(sys.executable).with_name("profmatrix"), "versus"
    with tempfile.TemporaryDirectory() as scratch:
        steps = steps_per_millisecond(Path(scratch)) * 50
        commands = build(Path(scratch, "a"), steps), build(Path(scratch, "b"), steps * 1.2)
        timed(*versus, "--repeats=1", *commands)
        turns = [
            (timed(*versus, *commands), timed("hyperfine", "-N", *commands)) for _ in range(count)
        ]
    ours, theirs = ([seconds for seconds, _ in tool] for tool in zip(*turns, strict=True))
    print(f"found: {sum('regressed' in printed for (_, printed), _ in turns)} of {count}")
    for name, seconds in (("versus", ours), ("hyperfine", theirs)):
        print(f"{name}: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s")
    print(f"ratio of the medians: {statistics.median(ours) / statistics.median(theirs):.2f}")


if __name__ == "__main__":
    main()
