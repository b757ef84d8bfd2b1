"""A 1% slowdown within 2 s: `pairing: shared-core` beside interleaved rounds and hyperfine.

Each comparison times fresh copies of two builds of the C loop in verdicts.py, 50 ms long. They
differ by one byte of a string (`same`) or by 1% more iterations. The threshold is 0.25%. The
budget of 2 s is for the rounds; the mean time also has the warm-up and the shared core's trial.
A comparison that falls back to interleaved rounds counts with the verdict that it then gets.

The first `--peer-count` comparisons are repeated with interleaved rounds, and with hyperfine for
as many executions as fill the budget on a quiet machine. hyperfine counts a ratio of means that is
past the threshold and further from 1 than the sigma that it prints.
The load is that of verdicts.py.
"""

import argparse
import math
import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from paired_cells import compare_cells, sides_of
from verdicts import build, hyperfine, load, steps_per_millisecond

from profmatrix.measure.session import Measurer
from profmatrix.measure.task import INTERLEAVED, SHARED_CORE, Task
from profmatrix.stats.stopping import alpha_for
from profmatrix.store.folder import ResultsFolder

MILLISECONDS, BUDGET, THRESHOLD = 50, 2, 0.0025
SCENARIOS = {  # the slowdown, and whether there is load
    "1-quiet": (0.01, False),
    "1-load": (0.01, True),
    "same-quiet": (0, False),
    "same-load": (0, True),
}


def hyperfine_verdict(baseline, candidate):
    sides = hyperfine(baseline, candidate, BUDGET * 1000 // (2 * MILLISECONDS))
    ratio = statistics.mean(sides[1]) / statistics.mean(sides[0])
    sigma = ratio * math.hypot(*(statistics.stdev(s) / statistics.mean(s) for s in sides))
    if abs(ratio - 1) > max(sigma, THRESHOLD):
        return "regressed" if ratio > 1 else "improved"
    return None


def run_scenario(name, scratch, options):
    slowdown, loaded = SCENARIOS[name]
    steps = steps_per_millisecond(scratch) * MILLISECONDS
    builds = build(scratch / "first", steps), build(scratch / "second", steps * (1 + slowdown), "b")
    folder = ResultsFolder.create(scratch / "results")
    cells, verdicts, seconds = {}, {"hyperfine": [], SHARED_CORE: [], INTERLEAVED: []}, []
    deadline = time.monotonic() + options.seconds
    with load() if loaded else nullcontext(), Measurer(folder) as measurer:
        for number in range(options.count):
            a, b = (Path(shutil.copy(p, scratch / f"{number}-{n}")) for n, p in enumerate(builds))
            for pairing in [SHARED_CORE, INTERLEAVED][: 1 + (number < options.peer_count)]:
                limits = {"budget": BUDGET, "threshold": THRESHOLD, "alpha": alpha_for(1)}
                started = time.monotonic()
                runs = measurer.measure(Task("time", sides_of(a, b), pairing=pairing, **limits))
                seconds += [time.monotonic() - started] * (pairing == SHARED_CORE)
                cells[f"{pairing}.{number}"] = [runs]
            if number < options.peer_count:
                verdicts["hyperfine"].append(hyperfine_verdict(a, b))
            if time.monotonic() > deadline:
                break
    rows = [row for row in compare_cells(folder, cells, THRESHOLD) if row["is_headline"]]
    for row in rows:
        verdicts[row["program"].partition(".")[0]].append(row["verdict"])
    shared = [row for row in rows if row["metric"] == "cpu_ns"]
    wanted = {"regressed"} if slowdown else {"regressed", "improved"}
    counted = (verdicts[method] for method in (SHARED_CORE, INTERLEAVED, "hyperfine"))
    return [
        name,
        "found" if slowdown else "false alarms",
        *(f"{sum(each in wanted for each in found)} of {len(found)}" for found in counted),
        str(Counter(verdicts[SHARED_CORE])["inconclusive"]),
        str(len(seconds) - len(shared)),
        f"{statistics.median(row['ratio'] for row in shared):.4f}" if shared else "",
        f"{statistics.mean(seconds):.1f} s",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=100, help="comparisons in each scenario")
    parser.add_argument("--peer-count", type=int, default=5, help="how many the peers repeat")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="default: all")
    parser.add_argument("--seconds", type=float, default=160, help="a limit for each scenario")
    options = parser.parse_args()
    if shutil.which("hyperfine") is None:
        raise SystemExit("hyperfine is not installed: apt install hyperfine")
    print(
        "| scenario | counted | shared core | interleaved | hyperfine | inconclusive | fell back "
        "| median ratio | mean time |\n" + "|---" * 9 + "|"
    )
    for name in options.scenario or SCENARIOS:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {' | '.join(run_scenario(name, Path(scratch), options))} |", flush=True)


if __name__ == "__main__":
    main()
