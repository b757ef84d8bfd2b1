import sqlite3
from contextlib import closing

import pytest

from profmatrix.errors import InputError

V1 = "Index KernelName gpu-id queue-id pid tid grd wgr sig"
V2 = "Dispatch_ID GPU_ID PID TID Grid_Size Kernel_Name Start_Timestamp End_Timestamp"


def test_names_match_across_versions(traces):
    names = ["_Z1fi.kd", "f(int) [clone .kd]"]
    rows = [[n, name, 2, 0, 5, 5, 256, 64, "0x0", 100, 107] for n, name in enumerate(names)]
    v1 = traces.csv("results.csv", f"{V1} BeginNs EndNs", rows)
    v2 = traces.csv("v2.csv", V2, [[1, 2, 6, 6, 256, "f(int) (.kd)", 200, 210]])
    assert traces.totals(v1, v2) == {"f(int)": (3, 24)}
    assert traces.rows("spans", "device, grid_x") == [("GPU 2", 256)]


def test_a_counter_run_beside_the_timed_one_adds_no_calls(traces):
    row = [0, "f", 2, 0, 5, 5, 256, 64, "0x0"]
    traces.csv("results.csv", f"{V1} BeginNs EndNs DurationNs", [[*row, 100, 107, 7]])
    traces.csv("pmc.csv", f"{V1} TCC_HIT[0] BeginNs EndNs", [[*row, 1.5, 900, 990]])
    traces.csv("results.stats.csv", "Name Calls TotalDurationNs", [["f", 1, 7]])
    traces.path("results.json").write_text('{"traceEvents": []}')
    assert traces.totals() == {"f": (1, 7)}
    assert traces.rows("counters", "name, value") == [("TCC_HIT[0]", 1.5)]
    assert traces.rows("runs", "runs.profiler") == [("rocprof",)]


def test_a_file_without_timestamps_keeps_its_counters_and_says_so(traces):
    path = traces.csv(
        "results.csv", f"{V1} Waves Note", [[0, "f", 2, 0, 5, 5, 1, 1, "0x0", 4, "ok"]]
    )
    assert traces.totals(path) == {}
    assert traces.rows("counters", "name, value") == [("Waves", 4)]
    assert traces.rows("findings", "kind, count") == [("dropped", 1)]


def test_the_database_of_v1_is_read_in_place_of_its_dump(traces):
    with closing(sqlite3.connect(traces.path("results.db"))) as connection:
        connection.executescript(
            """CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, args, "Index");
            CREATE TABLE OPS (BeginNs, EndNs, "dev-id", "queue-id", Name, pid, tid, "Index");
            INSERT INTO HIP VALUES (10, 20, 5, 5, 'hipLaunchKernel', '()', 1);
            INSERT INTO OPS VALUES (30, 37, 2, 0, 'f', 5, 5, 1), (40, 42, 2, 0, 'Marker', 5, 5, 2),
                (50, 60, 2, 0, 'CopyHostToDevice', 5, 5, 3)"""
        )
    traces.csv("results.csv", f"{V1} BeginNs EndNs", [[0, "f", 2, 0, 5, 5, 1, 1, "0x0", 29, 38]])
    assert traces.totals() == {"f": (1, 7)}
    assert traces.rows("spans", "kind, correlation_id") == [("api", 1), ("copy", 3), ("kernel", 1)]


def test_rounded_timestamps_are_refused(traces):
    path = traces.csv("results.csv", V2, [[1, 2, 6, 6, 256, "f", "8.1097E+14", "8.1097E+14"]])
    with pytest.raises(InputError, match=r"results\.csv:2: Start_Timestamp .* spreadsheet"):
        traces.totals(path)
