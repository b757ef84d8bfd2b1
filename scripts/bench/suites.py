"""One slower benchmark among 30, by `harness: google-benchmark` and by Google Benchmark's own way.

The suite has six kernels (hashing, sorting, searching, a matrix product, string building and a
tree) at five sizes. In the second build, the kernel under one benchmark does 15% more work.
profmatrix runs a whole campaign from prebuilt executables, with `time` and `callgrind`, a
threshold of 5% and no other setting; its time includes the report.

The peer is what Google Benchmark's compare.py does: all of one side with ten repetitions, then all
of the other, and a Mann-Whitney U test on real time at p < 0.05. `past 5%` also wants the medians
to differ by the threshold. With the library's own 0.5 s a repetition it takes about seven minutes;
`--peer-min-time` shortens that.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from scipy.stats import mannwhitneyu

SLOWER, CULPRIT, THRESHOLD = "hashing<3>", "mix<3>", 0.05
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>
using Numbers = std::vector<unsigned>;
#define KERNEL template <int N> __attribute__((noinline)) unsigned
volatile int extra_percent = EXTRA;  // data, so that both builds have the same code

KERNEL mix(const Numbers &in) {
    unsigned hash = 1;
    size_t count = in.size() * (100 + (N == 3 ? extra_percent : 0)) / 100;
    for (size_t i = 0; i < count; i++) hash = (hash ^ in[i & (in.size() - 1)]) * 16777619;
    return hash;
}
KERNEL order(Numbers in) {
    std::sort(in.begin(), in.end());
    return in[0];
}
KERNEL count_small(const Numbers &in) {
    return std::count_if(in.begin(), in.end(), [](unsigned x) { return x % 7 < 2; });
}
KERNEL multiply(const Numbers &in) {
    const int side = 6 + 2 * N;
    unsigned sum = 0;
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++)
            for (int k = 0; k < side; k++) sum ^= in[i * side + k] * in[k * side + j];
    return sum;
}
KERNEL join(const Numbers &in) {
    std::string text;
    for (unsigned x : in) text += std::to_string(x);
    return text.size();
}
KERNEL insert(const Numbers &in) {
    std::map<unsigned, unsigned> tree;
    for (unsigned x : in) tree[x]++;
    return tree.size();
}
#define FAMILY(name, kernel) \
    template <int N> void name(benchmark::State &state) { \
        Numbers in(128 << N); \
        std::generate(in.begin(), in.end(), std::mt19937(N)); \
        for (auto _ : state) { \
            benchmark::DoNotOptimize(kernel<N>(in)); \
            benchmark::ClobberMemory(); \
        } \
    } \
    BENCHMARK(name<1>); BENCHMARK(name<2>); BENCHMARK(name<3>); \
    BENCHMARK(name<4>); BENCHMARK(name<5>);
FAMILY(hashing, mix)
FAMILY(sorting, order)
FAMILY(searching, count_small)
FAMILY(product, multiply)
FAMILY(strings, join)
FAMILY(tree, insert)
BENCHMARK_MAIN();
"""


def build(scratch):
    (scratch / "bench.cc").write_text(SOURCE)
    for name, extra in (("old", 0), ("new", 15)):
        (scratch / name).mkdir()
        flags = ["-O2", "-g", f"-DEXTRA={extra}", "-lbenchmark", "-o", f"{name}/bench"]
        subprocess.run(["c++", "bench.cc", *flags], cwd=scratch, check=True)


def ours(scratch):
    config = {
        "builds": {name: {"path": name} for name in ("old", "new")},
        "programs": {"micro": {"command": "{build}/bench", "harness": "google-benchmark"}},
        "profilers": ["time", "callgrind"],
        "threshold": THRESHOLD,
    }
    (scratch / "campaign.yaml").write_text(json.dumps(config))
    command = [Path(sys.executable).with_name("profmatrix"), "campaign", "--remeasure"]
    started = time.monotonic()
    done = subprocess.run(
        [*command, "--format", "json"], cwd=scratch, capture_output=True, check=True
    )
    seconds, rows = time.monotonic() - started, json.loads(done.stdout)
    times = {row["name"]: row for row in rows if row["metric"] == "time_ns"}
    moved = {row["name"] for row in rows if row["verdict"] in ("regressed", "improved")}
    settled = sum(row["verdict"] != "inconclusive" for row in times.values())
    found = times[SLOWER]
    print(
        f"profmatrix: {seconds:.0f} s; {SLOWER} {found['verdict']} at {found['ratio']:.3f}, "
        f"culprit {'right' if CULPRIT in (found['culprit'] or '') else found['culprit']}; "
        f"{len(moved - {SLOWER})} false alarms; {settled} of {len(times)} settled",
        flush=True,
    )


def peer(scratch, min_time):
    flags = ["--benchmark_repetitions=10", "--benchmark_format=json"]
    flags += [f"--benchmark_min_time={min_time}"] if min_time else []
    started, sides = time.monotonic(), []
    for name in ("old", "new"):
        done = subprocess.run([scratch / name / "bench", *flags], capture_output=True, check=True)
        sides.append(samples := defaultdict(list))
        for row in json.loads(done.stdout)["benchmarks"]:
            if row["run_type"] == "iteration":
                samples[row["name"]].append(row["real_time"])
    seconds, (old, new) = time.monotonic() - started, sides
    ratios = {name: statistics.median(new[name]) / statistics.median(old[name]) for name in old}
    moved = {name for name in old if mannwhitneyu(old[name], new[name]).pvalue < 0.05}
    far = {name for name in moved if abs(ratios[name] - 1) > THRESHOLD}
    is_found = SLOWER in moved and ratios[SLOWER] > 1
    print(
        f"U test: {seconds:.0f} s; {SLOWER} {'found' if is_found else 'missed'} at "
        f"{ratios[SLOWER]:.3f}; {len(moved - {SLOWER})} false alarms, "
        f"{len(far - {SLOWER})} past 5%",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1)
    parser.add_argument("--peer-count", type=int, default=1)
    parser.add_argument("--peer-min-time", help="as --benchmark_min_time takes it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        build(scratch := Path(folder))
        for number in range(max(options.count, options.peer_count)):
            if number < options.count:
                ours(scratch)
            if number < options.peer_count:
                peer(scratch, options.peer_min_time)


if __name__ == "__main__":
    main()
