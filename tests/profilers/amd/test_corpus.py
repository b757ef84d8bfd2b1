"""Real files against their own tools' statistics, and the cases with their listed results."""

import csv
import sqlite3
from contextlib import closing

import pytest

from profmatrix.profilers.common.demangle import demangle


@pytest.mark.parametrize(
    ("folder", "statistics"),
    [
        ("rocprofv3-csv/flash-attn-1", {"discover_kernel_stats": "kernel"}),
        ("rocprofv3-csv/flash-attn-2", {"discover_kernel_stats": "kernel"}),
        ("rocprofv3-csv/paged-attention", {"discover_kernel_stats": "kernel"}),
        ("rocprof-legacy/v1-gunrock", {"results.stats": "kernel"}),
        ("rocprof-legacy/v1-laplacian-1", {"results.stats": "kernel"}),
        ("rocprof-legacy/v1-laplacian-2", {"results.stats": "kernel"}),
        (
            "rocprof-legacy/v1-hip-trace-db",
            {
                "results.stats": "kernel",
                "results.copy_stats": "copy",
                "results.hip_stats": "api",
                "results.hsa_stats": "api",
            },
        ),
    ],
)
def test_summaries_equal_the_tools_statistics(cli, shared, folder, statistics):
    folder = shared(f"corpus/{folder}")
    cli.load("real", folder)
    ours = {(row["kind"], row["name"]): row for row in cli.sql("FROM span_summaries")}
    for file, kind in statistics.items():
        for theirs in csv.DictReader((folder / f"{file}.csv").read_text().splitlines()):
            row = ours.pop((kind, demangle(theirs["Name"])))
            assert row["calls"] == int(theirs["Calls"])
            assert row["total_ns"] == int(theirs["TotalDurationNs"])
            if "StdDev" in theirs:
                assert (row["min_ns"], row["max_ns"]) == (
                    int(theirs["MinNs"]),
                    int(theirs["MaxNs"]),
                )
                assert row["stddev_ns"] == pytest.approx(float(theirs["StdDev"]), rel=1e-6)
                assert row["percent"] == pytest.approx(float(theirs["Percentage"]), abs=0.006)
    assert not ours


@pytest.mark.parametrize("name", ["bmm/21", "bmm-later/15", "ck-bmm/28"])
def test_databases_equal_their_own_views(traces, shared, name):
    path = shared(f"corpus/rocpd/{name}_results.db")
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        kernels = database.execute("SELECT name, total_calls, total_duration FROM top_kernels")
        expected = {demangle(name): (calls, round(us * 1000)) for name, calls, us in kernels}
        calls = database.execute("SELECT name, stack_id, tid, start, end FROM regions").fetchall()
    assert traces.totals(path) == expected
    columns = "name, correlation_id, tid, start_ns, end_ns"
    assert traces.rows("spans", columns, kind="api") == sorted(calls)


@pytest.mark.parametrize(
    ("case", "scale", "fill", "dropped"),
    [
        ("agent-id-two-ways", (3, 7000), None, []),
        ("end-before-start", (2, 4002), (1, 500), [(3,)]),
        ("overlap-on-one-queue", (2, 11000), (2, 4000), []),
        ("semicolons", (2, 4000), (1, 500), []),
        ("all-domains.db", (2, 4002), None, []),
    ],
)
def test_cases(traces, shared, case, scale, fill, dropped):
    totals = traces.totals(shared(f"cases/amd/{case}"))
    assert (totals.pop("scale(float*, int)"), totals.pop("fill(float*, int)", None)) == (
        scale,
        fill,
    )
    assert not totals
    assert traces.rows("findings", "count") == dropped
    assert len(traces.rows("spans", "device", kind="kernel")) == 1
    if case == "overlap-on-one-queue":
        assert traces.rows("device_summaries", "busy_ns, elapsed_ns") == [(13000, 16000)]
    if case == "all-domains.db":
        counts = dict(traces.rows("spans", "kind, count(*)"))
        assert counts == {"alloc": 3, "api": 9, "copy": 1, "kernel": 2, "marker": 2}
        assert traces.rows("spans", "name", kind="marker") == [("done",), ('step 1, "warm"',)]
        assert traces.rows("counters", "name, value, count(*)") == [("SQ_WAVES", 64, 2)]


@pytest.mark.parametrize("release", ["docs-2024", "docs-2025"])
def test_every_row_of_the_manuals_files_arrives(cli, shared, release):
    files = list(shared(f"corpus/rocprofv3-csv/{release}").iterdir())
    cli.load("manual", *files)
    rows = sum(len(file.read_text().strip().splitlines()) - 1 for file in files)
    assert cli.sql("SELECT count(*) AS spans FROM spans") == [{"spans": rows}]
