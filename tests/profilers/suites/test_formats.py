"""Each harness's output, from small files with its traps and from real ones."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

TIME = "time_ns"


def google(name, real, unit="ns", **more):
    row = {"name": name, "run_type": "iteration", "iterations": 10, "real_time": real}
    return {**row, "cpu_time": real, "time_unit": unit, **more}


def aggregate(name, kind, real):
    facts = {"run_type": "aggregate", "run_name": name, "aggregate_name": kind, "repetitions": 4}
    return google(f"{name}_{kind}", real, "ms", **facts)


def jmh(mode, unit, forks):
    metric = {"score": 1, "scoreError": "NaN", "scoreUnit": unit, "rawData": forks}
    return {"benchmark": "a.B.c", "mode": mode, "params": {"n": "8"}, "primaryMetric": metric}


def summary(tag, hint, value):
    return {
        "tag": tag,
        "hint": hint,
        "data": [{"name": "value", "type": "float64", "value": value}],
    }


GOOGLE = {
    "context": {"mhz_per_cpu": 1},
    "benchmarks": [
        google("rows", 1, "us", bytes_per_second=5, hits=float("nan")),
        google("rows", 3, "us", bytes_per_second=7),
        aggregate("rows", "mean", 99),
        *(aggregate("totals", *each) for each in [("mean", 3), ("median", 2), ("cv", 0.1)]),
        {"name": "rows_BigO", "run_type": "aggregate", "real_coefficient": 4},
        google("broken", 0, error_occurred=True, error_message="no device"),
        google("idle", 0, skipped=True),
        google("BM_mean", 8),
    ],
}
PYTEST = {
    "machine_info": {"node": "n"},
    "benchmarks": [
        {"fullname": "t.py::a", "stats": {"rounds": 3, "mean": 9, "data": [1e-6, 2e-6, 6e-6]}},
        {"fullname": "t.py::b", "stats": {"rounds": 50, "mean": 2e-3, "median": 1e-3}},
    ],
}
GO = """PASS
pkg: x/one
BenchmarkA/n=1-8 \t 10\t 20.5 ns/op\t 7.5 MB/s\t 16 B/op\t 2 allocs/op
BenchmarkA/n=1-8 \t 10\t 21.5 ns/op\t 7.5 MB/s\t 16 B/op\t 2 allocs/op
BenchmarkLoud-8 \tit prints
   100\t 3 ns/op
--- FAIL: BenchmarkB/bad
    b_test.go:9: no luck
--- FAIL: BenchmarkB
pkg: x/two
BenchmarkA/n=1-8 \t 10\t 5 ns/op
"""
LIBTEST = """test plain ... ignored
test m::a b   ... bench:   1,234.50 ns/iter (+/- 78) = 90 MB/s
test m::bad ... FAILED
test m::counted ... bench: 12 cycles/iter (+/- 1)
"""
CATCH2 = """<?xml version="1.0"?>
<Catch2TestRun>
<TestCase name="one"><Section name="s">
<BenchmarkResults name="x" samples="100" iterations="2"><mean value="1.5e+03"/></BenchmarkResults>
</Section></TestCase>
<TestCase name="two">
<BenchmarkResults name="x" samples="100"><mean value="7"/></BenchmarkResults>
<BenchmarkResults name="y" samples="100"><failed message="it threw"/></BenchmarkResults>
</TestCase>
</Catch2TestRun>
"""
HYPERFINE = {
    "results": [
        {"command": "a", "mean": 2, "times": [0, 1, 5], "user": 0.5, "exit_codes": [0, None, 0]},
        {"command": "a", "mean": 1, "stddev": None, "times": [1]},
    ]
}
JMH = [jmh("thrpt", "ops/ms", [[2, 2], [4, 4]]), jmh("avgt", "us/op", [[1, 2, 6]])]
STATES = [
    {"name": "N=1", "summaries": [summary("nv/cold/time/gpu/mean", "duration", "0.002")]},
    {"name": "N=2", "is_skipped": True, "skip_reason": "too large", "summaries": None},
]
NVBENCH = {"meta": {"version": {"nvbench": {}}}, "benchmarks": [{"name": "k", "states": STATES}]}

# The content, and by name and metric: samples, mean and median, or the status.
FORMATS = {
    "google-benchmark": (
        GOOGLE,
        {
            ("rows", TIME): (2, 2e3, 2e3),
            ("rows", "cpu_time"): (2, 2e3, 2e3),
            ("rows", "bytes_per_second"): (2, 6, 6),
            ("totals", TIME): (4, 3e6, 2e6),
            ("totals", "cpu_time"): (4, 3e6, 2e6),
            ("broken", None): "failed",
            ("idle", None): "skipped",
            ("BM_mean", TIME): (1, 8, 8),
            ("BM_mean", "cpu_time"): (1, 8, 8),
        },
    ),
    "pytest-benchmark": (
        PYTEST,
        {("t.py::a", TIME): (3, 3e3, 2e3), ("t.py::b", TIME): (50, 2e6, 1e6)},
    ),
    "go": (
        GO,
        {
            ("x/one.BenchmarkA/n=1-8", TIME): (2, 21, 21),
            ("x/one.BenchmarkA/n=1-8", "MB/s"): (2, 7.5, 7.5),
            ("x/one.BenchmarkA/n=1-8", "B/op"): (2, 16, 16),
            ("x/one.BenchmarkA/n=1-8", "allocs/op"): (2, 2, 2),
            ("x/one.BenchmarkLoud-8", TIME): (1, 3, 3),
            ("x/one.BenchmarkB/bad", None): "failed",
            ("x/two.BenchmarkA/n=1-8", TIME): (1, 5, 5),
        },
    ),
    "libtest": (
        LIBTEST,
        {
            ("m::a b", TIME): (1, 1234.5, 1234.5),
            ("m::a b", "MB/s"): (1, 90, 90),
            ("m::bad", None): "failed",
            ("m::counted", "cycles/iter"): (1, 12, 12),
        },
    ),
    "catch2": (
        CATCH2,
        {
            ("one/s/x", TIME): (100, 1500, None),
            ("two/x", TIME): (100, 7, None),
            ("y", None): "failed",
        },
    ),
    "hyperfine": (
        HYPERFINE,
        {("a", TIME): (3, 2e9, 1e9), ("a", "user"): (3, 5e8, None), ("a #2", TIME): (1, 1e9, 1e9)},
    ),
    "jmh": (
        JMH,
        {
            ("a.B.c:n=8 mode=thrpt", TIME): (4, 375e3, 375e3),
            ("a.B.c:n=8 mode=thrpt", "thrpt"): (4, 3, 3),
            ("a.B.c:n=8 mode=avgt", TIME): (3, 3e3, 2e3),
        },
    ),
    "nvbench": (NVBENCH, {("k N=1", TIME): (None, 2e6, None), ("k N=2", None): "skipped"}),
}


def figures(rows):
    return {
        key: approx((r["samples"], r["mean"], r["median"])) if r["status"] == "ok" else r["status"]
        for key, r in rows.items()
    }


def text_of(name):
    content = FORMATS[name][0]
    return content if isinstance(content, str) else json.dumps(content, indent=1)


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_its_figures_also_as_windows_saves_it(suites, name):
    path = suites.cli.folder / "file"
    path.write_bytes(text_of(name).replace("\n", "\r\n").encode("utf-16"))

    assert figures(suites.load(path)) == FORMATS[name][1]
    assert suites.format == name


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_anywhere_gives_no_figure_that_the_whole_file_lacks(tmp_path, name):
    def values(text):
        (tmp_path / "file").write_text(text)
        suite = profilers.reader(name).suite(Source(tmp_path / "file"))
        rounds = (each for r in suite.results for f in r.figures.values() for each in f.rounds)
        return suite.is_cut, {value for each in rounds for value in each}

    text = text_of(name)
    is_cut, whole = values(text)
    cuts = [values(text[:end]) for end in range(1, len(text) - 2, 1 + len(text) // 600)]

    assert not is_cut
    assert set().union(*(found for _, found in cuts)) - whole <= {3e6}  # a mean without its median
    assert any(is_cut and found for is_cut, found in cuts)


@pytest.mark.parametrize("name", FORMATS)
@given(data=st.data())
def test_damage_is_read_or_refused_with_the_files_name(tmp_path_factory, name, data):
    text = text_of(name)
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(
        st.sampled_from(["", "null", '"', "[", "-", "1e999", "\n", "9" * 30, "\\ud800"])
    )
    path = tmp_path_factory.getbasetemp() / f"damaged-{name}"
    path.write_text(text[:start] + junk + text[start + data.draw(st.integers(0, 12)) :])

    with suppress(InputError):
        batches = list(profilers.reader(name).read([Source(path)]))
        assert any(getattr(each, "table", "") == "benchmarks" for each in batches)
        return
    with pytest.raises(InputError, match=f"damaged-{name}"):
        list(profilers.reader(name).read([Source(path)]))


def test_criterion_divides_totals_and_leaves_baselines_out(suites):
    for saved, total in (("new", 40), ("base", 4000)):
        home = f"criterion/g/a__b/{saved}"
        suites.write(f"{home}/benchmark.json", {"group_id": "g", "full_id": "g/a::b"})
        suites.write(f"{home}/sample.json", {"iters": [1, 2, 4], "times": [10, 20, total]})
    suites.write("criterion/g/a__b/change/estimates.json", {"mean": {"point_estimate": 0.1}})
    folder = suites.cli.folder / "criterion"

    assert figures(suites.load(folder)) == {("g/a::b", TIME): (3, 10, 10)}
    assert suites.notes == ""
    assert suites.load(folder / "g/a__b/base")["g/a::b", TIME]["max"] == 1000


@pytest.mark.parametrize(
    ("file", "count", "name", "mean"),
    [
        ("google-benchmark/big-o.json", 14, "BM_NotBadTimeUnit", 4e8),
        ("google-benchmark/repetitions-nan.json", 4, 'BENCH_DFA/"sql"/0/real_time', 5.91884e9),
        (
            "pytest-benchmark/v2.5-stats-only.json",
            1,
            "tests/test_normal.py::test_xfast_parametrized[0]",
            262.2408,
        ),
        ("go-bench/custom-metric.txt", 8, "BenchmarkFib/my_tabled_benchmark_-_10-8", 325),
        (
            "go-bench/two-packages.txt",
            4,
            "github.com/gofiber/fiber/v3/middleware/csrf.BenchmarkAppendMsgitem-4",
            0.3733,
        ),
        ("libtest/criterion-bencher.txt", 4, "For loop (Execution)", 12314),
        ("criterion/groups", 8, "Batching/tokio::mpsc/64", 25745.968),
        (
            "jmh/avgt-gc.json",
            24,
            "pt.kcry.blake3.benchmark.Blake3Benchmark.newHasher:dataLen=16384,hashLen=256",
            26289.264,
        ),
        ("catch2/early.xml", 36, "(user) kernelPerInputValue Transposed (kernel 16)", 188623),
        ("hyperfine/no-exit-codes.json", 1, 'mdfind kMDItemFSName=="~/*.Rmd"', 38439256),
        (
            "nvbench/ref.json",
            126,
            "copy_sweep_grid_shape Device=0 BlockSize=2^6 NumBlocks=2^6",
            6485689.8,
        ),
    ],
)
def test_real_files(suites, shared, file, count, name, mean):
    rows = suites.load(shared(f"corpus/{file}"))

    assert len({name for name, _ in rows}) == count
    assert rows[name, TIME]["mean"] == approx(mean, rel=1e-6)


def test_a_real_file_of_2018_tells_aggregates_by_their_suffix(suites, shared):
    rows = suites.load(shared("corpus/google-benchmark/repetitions-rows.json"))

    assert {row["samples"] for row in rows.values()} == {5}


def test_a_real_interrupted_file_has_a_note(suites, shared):
    path = shared("corpus/google-benchmark/interrupted.json")
    rows = suites.load(path)

    assert len(rows) == 2 * path.read_text().count('"cpu_time"')
    assert "interrupted.json is cut off" in suites.notes
