"""`summary` and `top`, and the figures per device."""

import csv
import io
import random
import statistics
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.analysis import devices
from profmatrix.errors import InputError
from support import ROOT

AWKWARD = 'k<"a", b>(x=[red]|' + "y" * 10_000 + ")"


def test_figures_equal_pythons_own_over_several_ranks(cli, rows, trace):
    generator, durations = random.Random(4), {}
    for rank in range(3):
        for index in range(200):
            key = (generator.choice("abc"), generator.randrange(2))
            length = generator.randrange(1, 900) * (rank + 1)
            durations.setdefault((key[0], f"GPU {key[1]}"), []).append(length)
            trace.kernel(key[0], 1000 * index + 1, 1000 * index + 1 + length, key[1])
        trace.save(f"in/{rank}.json")
    cli.load("t", cli.folder / "in")

    columns = "name device calls total_ns min_ns max_ns mean_ns stddev_ns percent"
    found = rows(columns, "summary", "t")
    everything = sum(map(sum, durations.values()))
    assert [row[:2] for row in found] == sorted(durations, key=lambda key: -sum(durations[key]))
    for row in found:
        own = durations[row[:2]]
        assert row[2:6] == (len(own), sum(own), min(own), max(own))
        expected = (statistics.mean(own), statistics.stdev(own), 100 * sum(own) / everything)
        assert row[6:] == pytest.approx(expected)
    longest = sorted((length for own in durations.values() for length in own), reverse=True)
    assert rows("duration_ns", "top", "t") == [(length,) for length in longest[:10]]


def test_the_shortest_and_longest_call_name_their_thread_and_place(rows, trace):
    # Spread over seconds and unsorted, since calls are counted by periods of time.
    for index, length in reversed(list(enumerate([50, 20, 90, 20, 90]))):
        start = 1000 + index // 2 * 10**9 + index * 1000
        trace.call(start, start + 5, tid=51, correlation=index + 1)
        trace.call(start - 100, start - 95, tid=52)
        trace.kernel("k", start + 10, start + 10 + length, correlation=index + 1)
    trace.kernel("unlaunched", 10, 11, correlation=99)
    trace.load()
    assert rows("duration_ns tid call_index", "top", "t") == [
        *((90, 51, 2), (90, 51, 4), (50, 51, 0), (20, 51, 1), (20, 51, 3)),
        (1, None, None),
    ]
    assert rows("min_tid min_call_index max_tid max_call_index stddev_ns", "summary", "t") == [
        (51, 3, 51, 4, pytest.approx(35.0714, abs=1e-4)),
        (None, None, None, None, 0),
    ]


def test_top_gives_exactly_n_among_ties_and_writes_na_for_what_is_unknown(rows, trace, verb):
    for start in range(100, 2100, 100):
        trace.kernel("k", start, start + 50)
    trace.kernel("backwards", 9000, 1000)
    trace.load()
    assert rows("start_ns", "top", "t", "-n", 3) == [(100,), (200,), (300,)]
    assert len(rows("name", "top", "t", "-n", 99)) == 20
    result = verb("top", "t", "-n", 1)
    assert " ".join(result.stdout.split()).endswith("k GPU 0 N/A 7 50 ns N/A N/A N/A N/A")
    assert "1 dispatch left out" in result.stderr


@pytest.mark.parametrize("calls_per_join", [1, 1000])
def test_a_devices_busy_time_bandwidth_and_launch_delay(rows, trace, monkeypatch, calls_per_join):
    monkeypatch.setattr(devices, "_CALLS_PER_JOIN", calls_per_join)
    trace.call(900, 950, correlation=1)
    trace.add("cuda_driver", "cuLaunchKernel", 910, 940, correlation=1)
    trace.call(1200, 1250, correlation=2)
    trace.kernel("outer", 1000, 3000, correlation=1)
    trace.kernel("inside", 1500, 2000, stream=9, correlation=2)
    trace.copy(2500, 3500, bytes=4000)
    trace.copy(5000, 6000)
    trace.add("gpu_user_annotation", "step", 10, 9000, pid=0, tid=7)
    trace.kernel("elsewhere", 3500, 5000, device=1)
    trace.load()
    columns = """device elapsed_ns busy_ns idle_ns copy_bytes_per_second launches
        launch_delay_min_ns launch_delay_mean_ns launch_delay_max_ns"""
    assert rows(columns, "summary", "t", "--kind", "device") == [
        ("GPU 0", 5000, 3500, 1500, 4e9, 2, 100, 200, 300),
        ("GPU 1", 1500, 1500, 0, None, None, None, None, None),
    ]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 9)), min_size=1))
def test_idle_time_is_what_no_interval_covers(intervals):
    starts = np.array([start for start, _ in intervals])
    ends = np.array([start + length for start, length in intervals])
    covered = {tick for start, length in intervals for tick in range(start, start + length)}
    expected = ends.max() - starts.min() - len(covered)
    assert devices.idle_time(starts, ends) == expected


def test_a_warp_log_keeps_spans_of_no_time_and_gives_cycles_per_sm(cli, rows, verb):
    # tag, SM, timer, clock
    events = [(1, 0, 100, 1000), (1, 3, 100, 70), (2, 0, 100, 1040), (2, 3, 420, 570)]
    records = (struct.pack("<4BQQ12x", tag, 0, sm, 0, *times) for tag, sm, *times in events)
    (cli.folder / "log").write_bytes(b"\xff" * 32 + b"".join(records))
    cli.load("t", cli.folder / "log")
    assert rows("duration_ns cycles", "top", "t") == [(320, 500), (0, 40)]
    assert "N/A" not in verb("top", "t").stdout
    assert rows("sm warps cycles", "summary", "t", "--kind", "sm") == [(0, 1, 40), (3, 1, 500)]
    figures = dict(rows("metric median", "summary", "t", "--kind", "measurement"))
    assert (figures["elapsed_ns"], figures["max_sm_cycles"]) == (320, 500)
    assert {"cycles", "elapsed_ns", "max_sm_cycles"} <= set(verb("summary", "t").stdout.split())


def test_without_kernels_calls_are_shown_and_an_absent_kind_is_said(rows, trace, verb):
    trace.call(100, 150)
    trace.add("user_annotation", "step", 10, 900)
    trace.load()
    assert rows("name", "summary", "t") == rows("name", "top", "t") == [("cudaLaunchKernel",)]
    for name in ("summary", "top"):
        result = verb(name, "t", "--kind", "kernel", "--format", "csv")
        assert result.stdout.startswith("name,") and result.stdout.count("\n") == 1
        assert "of kind kernel" in result.stderr and "api, marker" in result.stderr


def test_a_cpu_profile_gives_functions_by_the_chosen_metric(cli, rows, verb):
    cli.load("t", ROOT / "tests/profilers/perf/fixtures/script.txt")
    assert rows("name self inclusive", "summary", "t", "-n", 2) == [
        ("Pool::run(int)", 3000, 3000),
        ("walk", 3000, 3000),
    ]
    assert rows("name self percent", "summary", "t", "--metric", "page-faults") == [
        ("main", 7, 100)
    ]
    with pytest.raises(InputError, match=r"(?s)no metric 'typo'.*page-faults"):
        verb("summary", "t", "--metric", "typo")
    with pytest.raises(InputError, match="no timed spans"):
        verb("top", "t")


def test_an_awkward_name_survives_every_step(cli, rows, trace, verb):
    for build, length in (("a", 100), ("b", 900)):
        trace.kernel(AWKWARD, 1000, 1000 + length)
        trace.load(build)
    for name in ("summary", "top"):
        assert rows("name", name, "a") == [(AWKWARD,)]
        table = csv.DictReader(io.StringIO(verb(name, "a", "--format", "csv").stdout))
        assert [row["name"] for row in table] == [AWKWARD]
        assert max(map(len, verb(name, "a").stdout.splitlines())) <= 200
    assert ("program", "regressed", AWKWARD) in rows("scope verdict culprit", "compare", "a", "b")
    verb("timeline", "a", "-o", cli.folder / "a.svg")
    assert 'k<"a", b>' in "".join(ElementTree.parse(cli.folder / "a.svg").getroot().itertext())
    verb("export", "a", "--to", "rocprof-csv", "-o", cli.folder / "csv")
    cli.load("again", cli.folder / "csv")
    assert rows("name total_ns", "summary", "again") == [(AWKWARD, 100)]


@pytest.mark.parametrize("kept", [0, 700])
def test_a_bad_file_exits_2_and_the_build_stays(cli, rows, trace, kept):
    trace.kernel("k", 1, 5)
    trace.load()
    whole = (ROOT / "tests/profilers/traces/hsa.atp").read_bytes()
    (cli.folder / "bad").write_bytes(whole[:kept])
    before = sorted(cli.results.glob("runs/*"))
    assert cli("import", "t", "bad", status=2).stderr.startswith("bad:")
    assert rows("name total_ns", "summary", "t") == [("k", 4)]
    assert sorted(cli.results.glob("runs/*")) == before
