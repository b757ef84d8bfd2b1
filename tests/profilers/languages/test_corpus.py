"""Real tools' files. pprof's figures are those of `go tool pprof -top -nodefraction=0`."""

import json
import re
from collections import Counter

import pytest


@pytest.mark.parametrize("name", ["folded", "speedscope", "pprof", "cpuprofile"])
def test_every_file_reads_and_its_stacks_add_up(read, shared, name):
    for path in shared(f"corpus/{name}").iterdir():
        tables = read(path)

        stacks = sum(row["value"] for row in tables["stacks"] if row["metric"] == tables.primary)
        assert tables.format == name
        assert 0 < stacks == sum(tables.costs().values()) == tables.figures[tables.primary], path


def test_py_spys_lines_are_one_function(read, shared):
    path = shared("corpus/folded/py-spy.txt")
    expected = Counter()
    for line in path.read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        expected[stack.split(";")[-1].partition(" (")[0] or "[unknown]"] += int(weight)

    found = Counter()
    for function, cost in read(path).costs().items():
        assert not re.search(r":\d+\)", function)
        found[function.partition(" (")[0]] += cost

    assert found == expected


def test_py_spys_speedscope_file_keeps_its_time_and_samples(read, shared):
    path = shared("corpus/speedscope/py-spy.json")
    weights = [w for part in json.loads(path.read_text())["profiles"] for w in part["weights"]]

    tables = read(path)

    assert tables.figures["profile_ns"] == pytest.approx(1e9 * sum(weights))
    assert sum(tables.costs("samples").values()) == len(weights)


@pytest.mark.parametrize(
    ("name", "metric", "total", "function", "own", "inclusive"),
    [
        (
            "folded/austin.txt",
            "profile_ns",
            291_000,
            "<module> (<frozen importlib._bootstrap_external>)",
            186_000,
            291_000,
        ),
        ("folded/differential.txt", "samples", 513, "cksum", 93, 96),
        ("speedscope/two-sampled.json", "profile_ns", 28e9, "b", 10e9, 28e9),
        ("cpuprofile/chrome-65.cpuprofile", "profile_ns", 35_614_000, "d", 34_554_000, 34_554_000),
        ("pprof/cpu-labels.pprof", "cpu", 27.22e9, "runtime.mallocgc", 2.75e9, 4.22e9),
        ("pprof/heap.pprof", "inuse_space", 13_434_904, "os.ReadFile", 2_106_894, 2_106_894),
        ("pprof/goroutine.pprof", "goroutine", 37, "runtime.netpollblock", 0, 18),
        (
            "pprof/contention.pprof",
            "delay",
            4114869210214492,
            "sync.(*Cond).Wait",
            463573159626,
            463573159626,
        ),
    ],
)
def test_figures(read, shared, name, metric, total, function, own, inclusive):
    tables = read(shared(f"corpus/{name}"))

    assert (tables.primary, tables.figures[metric]) == (metric, total)
    assert (tables.costs()[function], tables.costs("inclusive")[function]) == (own, inclusive)
