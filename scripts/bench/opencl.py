"""What the OpenCL tracer adds to `clpeak --kernel-latency`. The aim is under 25%.

Method. clpeak launches 20,002 tiny kernels one at a time on the first device, and prints the mean
time from a kernel's enqueue to its start. After a warm-up that fills the kernel cache, each round
runs it three times in a seeded random order: bare, under the layer, and bare again, which shows the
noise. A ratio is the median of the rounds' ratios, with their quartiles. The process's wall time
also counts what the layer does outside that latency. Every traced run must hold all of its kernels.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from profmatrix import profilers
from profmatrix.profilers.common.base import Launch, Options

CLPEAK = ["clpeak", "--kernel-latency", "-p", "0", "-d", "0"]
KERNELS = 20_002
SIDES = ["bare", "traced", "bare again"]


def run_clpeak(traced):
    """Its latency in µs, and its wall time in ms."""
    tracer = profilers.profiler("opencl")
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path(scratch)
        launch = Launch(CLPEAK, os.environ, raw, raw, tracer.locate(), Options())
        environment = {**os.environ, **(tracer.command(launch).env if traced else {})}
        started = time.perf_counter()
        output = subprocess.run(CLPEAK, env=environment, capture_output=True, text=True, check=True)
        wall_ms = (time.perf_counter() - started) * 1000
        spans = (batch.data for batch in tracer.read_raw(raw) if batch.table == "spans")
        recorded = sum(data["kind"].to_pylist().count("kernel") for data in spans)
    if recorded != (KERNELS if traced else 0):
        sys.exit(f"{recorded:,} kernels were recorded")
    return float(re.search(r"latency : ([\d.]+) us", output.stdout)[1]), wall_ms


def figure_and_change(values, bare):
    changes = [100 * (value / base - 1) for value, base in zip(values, bare, strict=True)]
    low, middle, high = statistics.quantiles(changes, method="inclusive")
    change = "" if values == bare else f"{middle:+.1f}% ({low:+.1f} to {high:+.1f})"
    return f"{statistics.median(values):.2f} | {change}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=30, help="2 or more (default 30)")
    rounds = max(2, parser.parse_args().rounds)

    run_clpeak(traced=True)
    order, results = random.Random(0), {side: [] for side in SIDES}
    for _ in range(rounds):
        for side in order.sample(SIDES, len(SIDES)):
            results[side].append(run_clpeak(traced=side == "traced"))

    print(f"| clpeak, {rounds} rounds | latency, µs | added | wall time, ms | added |")
    print("|---|--:|--:|--:|--:|")
    bare = list(zip(*results["bare"], strict=True))
    for side, figures in results.items():
        cells = map(figure_and_change, zip(*figures, strict=True), bare)
        print(f"| {side} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
