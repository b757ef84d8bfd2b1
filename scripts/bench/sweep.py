"""How often a sweep of 100 points names one within 2% of the true best, under load, and its cost.

The program is a C loop of 16 to 24 ms, and its work is known for each point. In `bowl` the work
rises with the square of the distance from a best point, which is drawn anew for each try, by up to
a half; 5 to 9 points lie within 2%. In `needle` one point is best, and the others take from 5% to
50% more, evenly. The load is a spinning process for each core, which comes and goes
every 0.2 to 2 s. The program counts its own executions, warm-ups included. A try is a whole
campaign in a new folder, without Snakemake's start, and then what `sweep` names. The peer is
`hyperfine --parameter-scan` with ten runs a point, whose winner has the least mean; the least
median and the least minimum of the same runs are given too.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from verdicts import load

import profmatrix
from profmatrix.analysis.sweeps.points import load_field
from profmatrix.analysis.sweeps.table import sweep_of
from profmatrix.campaign.direct import run_directly
from profmatrix.campaign.request import Request
from profmatrix.config.loader import load_campaign

POINTS = 100
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
static const long work[] = {WORK};
int main(int argc, char **argv) {
    FILE *log = fopen("executions", "a");
    fputc('.', log);
    fclose(log);
    unsigned long x = 1;
    for (long i = work[atoi(argv[1])]; i > 0; i--) x = x * x + 3;
    return x == 2;
}
"""


def compile_program(folder, work):
    source = PROGRAM.replace("WORK", ", ".join(str(round(each)) for each in work))
    command = ["cc", "-O1", "-xc", "-", "-o", folder / "app"]
    subprocess.run(command, input=source, text=True, check=True)


def iterations_for(seconds, folder):
    count = 20_000_000
    compile_program(folder, range(count, count + POINTS))

    def once():
        started = time.perf_counter()
        subprocess.run(["./app", "0"], cwd=folder, check=True)
        return time.perf_counter() - started

    return count * seconds / min(once() for _ in range(10))


def costs_of(shape, draw):
    """Each point's work, relative to the best."""
    if shape == "needle":
        costs = [1] + [1.05 + 0.45 * n / (POINTS - 2) for n in range(POINTS - 1)]
        return draw.sample(costs, POINTS)
    best = draw.randrange(POINTS)
    return [min(1 + ((point - best) / 33) ** 2, 1.5) for point in range(POINTS)]


def ours(folder):
    program = {"command": "{build}/app {point}", "params": {"point": list(range(POINTS))}}
    config = {"builds": {"v1": {"path": "."}}, "programs": {"app": program}}
    (folder / "campaign.yaml").write_text(json.dumps(config))
    campaign = load_campaign(folder / "campaign.yaml")
    run_directly(Request(campaign=campaign, results=folder / "results"))
    with profmatrix.open(folder / "results") as database:
        best = sweep_of(database, load_field(database, "app")).best
    return {"profmatrix": int(json.loads(best["params"])["point"])}


def hyperfine(folder):
    scan = ["--parameter-scan", "point", "0", str(POINTS - 1), "./app {point}"]
    command = ["hyperfine", "-N", "--runs", "10", "--export-json", "scan.json", *scan]
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    results = json.loads((folder / "scan.json").read_text())["results"]
    return {
        f"hyperfine, by {figure}": min(range(POINTS), key=lambda point: results[point][figure])
        for figure in ("mean", "median", "min")
    }


def tries(tool, shape, seeds, iterations):
    """By way of naming: for each try, the winner's cost, the executions and the seconds."""
    found = {}
    for seed in seeds:
        costs = costs_of(shape, random.Random(seed))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            compile_program(folder, [iterations * cost for cost in costs])
            started = time.monotonic()
            with load():
                winners = tool(folder)
            spent = (folder / "executions").stat().st_size, time.monotonic() - started
        for name, point in winners.items():
            found.setdefault(name, []).append((costs[point], *spent))
            print(f"  {shape} {seed}, {name}: {costs[point] - 1:+.1%}, {spent[0]}", file=sys.stderr)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20, help="tries for each shape")
    parser.add_argument("--peer-count", type=int, default=20)
    parser.add_argument(
        "--shapes", nargs="*", choices=["bowl", "needle"], default=["bowl", "needle"]
    )
    parser.add_argument("--seed", type=int, default=0, help="of the first try")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        iterations = iterations_for(0.016, Path(scratch))
    for shape in options.shapes:
        for tool, count in ((ours, options.count), (hyperfine, options.peer_count)):
            seeds = range(options.seed, options.seed + count)
            for name, results in tries(tool, shape, seeds, iterations).items():
                costs, executions, seconds = zip(*results, strict=True)
                print(
                    f"{shape}, {name}: {sum(cost <= 1.02 for cost in costs)} of {count} within 2%, "
                    f"at worst {max(costs) - 1:+.1%}; "
                    f"{statistics.mean(executions):.0f} executions, "
                    f"at most {max(executions)}; {statistics.mean(seconds):.0f} s a try",
                    flush=True,
                )


if __name__ == "__main__":
    main()
