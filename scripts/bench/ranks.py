"""Time and peak memory of the verbs on profiles of many ranks.

Method. Each of 1,024 ranks has a file of folded stacks with 500 functions and a barrier. In a
second set, one rank does five times the work in one function, and the others wait for it. Each
verb runs once, in a fresh process. The peer reads the same files with pandas, and takes each
function's mean, maximum and largest rank. It takes about a minute.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PEER = """
import pathlib, pandas
paths = pathlib.Path("slow").iterdir()
read = lambda path: pandas.read_csv(path, sep=" ", names=["stack", "cost"])
rows = pandas.concat({int(path.stem[4:]): read(path) for path in paths})
print(rows.groupby(rows["stack"].str.rpartition(";")[2])["cost"].agg(["mean", "max", "idxmax"]))
"""
VERBS = (
    "import even even",
    "import slow slow",
    "summary slow --kind rank --format json",
    "compare even slow --format json",
    "report",
)


def write_ranks(folder: Path, ranks: int, functions: int, slow: int | None) -> None:
    folder.mkdir()
    usual = 20_000 / np.arange(1, functions + 1)
    costs = np.random.default_rng(slow or 0).poisson(usual, (ranks, functions))
    if slow is not None:
        costs[slow, 0] *= 5
    waits = costs.sum(axis=1).max() - costs.sum(axis=1) + 100
    for rank, (own, wait) in enumerate(zip(costs.tolist(), waits.tolist(), strict=True)):
        lines = [f"main;phase_{n % 20};work_{n} {cost}\n" for n, cost in enumerate(own)]
        lines.append(f"main;PMPI_Barrier;opal_progress {wait}\n")
        (folder / f"rank{rank}.folded").write_text("".join(lines))


def measured(label: str, argv: list[str], folder: Path) -> str:
    started = time.perf_counter()
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(argv, cwd=folder, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, label
    print(f"{label:40} {time.perf_counter() - started:5.1f} s {usage.ru_maxrss / 1024:5.0f} MiB")
    return (folder / "output").read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--functions", type=int, default=500)
    size = parser.parse_args()
    slow, command = size.ranks * 2 // 3, str(Path(sys.executable).with_name("profmatrix"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, rank in (("even", None), ("slow", slow)):
            write_ranks(folder / name, size.ranks, size.functions, rank)
        measured("pandas", [sys.executable, "-c", PEER], folder)
        printed = [measured(verb, [command, *verb.split()], folder) for verb in VERBS]
        first, total = (json.loads(text)[0] for text in printed[2:4])
        print(f"planted: work_0 on rank {slow}; summary: {first['name']} on {first['max_rank']};")
        print(f"culprit: {total['culprit']} on {total['culprit_rank']}")
        print(f"report: {(folder / 'results/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
