"""A real pytest-benchmark suite. Its timer counts work, so no verdict hangs on the machine."""

import sys

SOURCE = """
import os
import pytest

FACTOR = {factor}
now, calls = 0.0, 0


def clock():
    global now
    now += 1e-9
    return now


def scan():
    global now, calls
    now, calls = now + FACTOR * 0.01, calls + 1
    for _ in range(FACTOR**3 * 10_000):
        pass


@pytest.fixture
def prepared():
    for _ in range(FACTOR**2 * 30_000):
        pass
    yield
    with open(os.environ["LOG"], "a") as log:
        print(FACTOR, calls, os.getpid(), file=log)


@pytest.mark.benchmark(timer=clock)
@pytest.mark.parametrize("case", ["a b"])
def test_scan(benchmark, prepared, case):
    benchmark(scan)


def test_skips(benchmark):
    pytest.skip("not today")


def test_dies(benchmark):
    os._exit(9) if FACTOR > 1 else pytest.fail("wrong")


def test_dies_later(benchmark):
    with open(os.environ["LOG"]) as log:
        is_warm = len(log.readlines()) > 2
    os._exit(7) if is_warm and FACTOR > 1 else benchmark.pedantic(int)


def test_unwanted(benchmark):
    benchmark(int)


def test_ordinary():
    assert False
"""


def test_each_benchmark_has_its_outcome_and_culprit(suite):
    for build, factor in (("old", 1), ("new", 3)):
        suite.write(f"{build}/test_parse.py", SOURCE.format(factor=factor))
    command = [sys.executable, "-m", "pytest", "{build}/test_parse.py", "-k", "not unwanted"]
    suite.program["env"]["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command += ["-p", "pytest_benchmark.plugin", "--benchmark-disable"]
    keys = {
        "harness": "pytest-benchmark",
        "command": command,
        "repeats": 5,
        "profilers": "cprofile",
    }

    rows = suite.campaign(keys=keys)

    assert suite.outcomes(rows) == {
        "test_parse.py::test_scan[a b]": "regressed",
        "test_parse.py::test_skips": "skipped",
        "test_parse.py::test_dies": "failed",
        "test_parse.py::test_dies_later": "failed",
    }
    row = rows["test_parse.py::test_scan[a b]", "time_ns"]
    assert round(row.ratio, 3) == 3
    assert row.culprit == "scan (test_parse.py)"
    assert not suite.sql("FROM costs WHERE regexp_matches(function, 'pytest|prepared|marshal')")
    rounds = suite.ran[2:12]
    assert all({a[0], b[0]} == {"1", "3"} for a, b in zip(rounds[::2], rounds[1::2], strict=True))
    assert len({calls for _, calls, _ in rounds}) == 1
    assert len({process for _, _, process in rounds}) == 10

    suite.campaign(keys=keys)
    assert suite.ran == []
