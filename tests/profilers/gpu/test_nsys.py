import csv
import gzip
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from profmatrix.errors import InputError
from profmatrix.profilers.common.nvidia_machine import gpu_problem
from profmatrix.profilers.nsys import collecting

HERE = Path(__file__).parent
ORIGIN = 1_700_000_000_000_000_001
NO_GPU_WORK = "".join(
    f"DROP TABLE CUPTI_ACTIVITY_KIND_{t};" for t in ("KERNEL", "MEMCPY", "MEMSET")
)


def export(path, changes=""):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        script = (HERE / "nsys_export.sql").read_text()
        database.executescript(f"BEGIN; {script} {changes}; COMMIT")
    return path


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize("name", ["cutlass-2023", "nvtx-no-kernels-2025", "streams-2026"])
def test_figures_equal_those_of_nsys_stats(cli, shared, name):
    path = shared(f"corpus/nsys/{name}.edited.sqlite")
    cli.load("n", path)

    expected_files = list(path.parent.glob(f"{name}.*.expected.csv"))
    assert expected_files
    for file in expected_files:
        rows = list(csv.reader(file.read_text().splitlines()))[1:]
        expected = {row[-1]: [float(row[i]) for i in (1, 2, 5, 6, 7)] for row in rows}
        found = cli.sql(
            f"""SELECT name, [sum(ns), count(*), min(ns), max(ns), coalesce(stddev(ns), 0)] AS row
            FROM (SELECT *, end_ns - start_ns AS ns FROM spans)
            WHERE kind = '{file.name.split(".")[1]}' GROUP BY name"""
        )
        assert {r["name"]: pytest.approx(r["row"], abs=0.06) for r in found} == expected


def test_kernels_copies_calls_and_ranges_become_spans(read, tmp_path):
    rows = read("nsys", export(tmp_path / "a.sqlite"))

    (kernel,) = rows.spans("kernel")
    assert pick([kernel], "name", "start_ns", "end_ns", "device", "queue", "pid") == [
        ('void scale<float>(float *, "a,b")', ORIGIN + 100, ORIGIN + 350, "GPU 0", "7", 5)
    ]
    assert pick([kernel], "grid_x", "grid_y", "workgroup_x", "lds_bytes") == [(1280, 8, 128, 64)]
    assert pick(rows.spans("copy"), "name", "bytes") == [
        ("[CUDA memcpy HtoD]", 4096),
        ("[CUDA memcpy PtoP]", 512),
        ("[CUDA memset]", 64),
    ]
    assert [span.get("source_device") for span in rows.spans("copy")] == [None, "GPU 1", None]
    assert pick(rows.spans("api"), "name", "pid", "tid", "correlation_id", "error") == [
        ("cudaLaunchKernel", 5, 6, kernel["correlation_id"], None),
        ("cuMemAlloc_v2", 5, 5, 1, "CUDA error 2"),
    ]
    markers = [(s["name"], s["end_ns"] - s["start_ns"]) for s in rows.spans("marker")]
    assert markers == [("outer", 499), ("solver:registered", 18), ("tick", 0)]
    assert pick(rows["findings"], "kind", "count") == [("dropped", 1), ("dropped", 1)]
    assert "hunter2" not in repr(rows.tables)


@pytest.mark.parametrize("changes", ["", "DROP TABLE TARGET_INFO_CUDA_DEVICE"])
def test_cudas_device_number_finds_the_right_gpu(read, tmp_path, changes):
    rows = read("nsys", export(tmp_path / "a.sqlite", changes))

    assert pick(rows["devices"], "device", "name", "architecture", "compute_units") == [
        ("GPU 0", "Large", "sm_90", 132),
        ("GPU 1", "Small", "sm_89", 24),
    ]


def test_ranks_that_each_call_their_gpu_0_are_kept_apart(cli):
    export(cli.folder / "ranks/rank2.sqlite")
    other = export(cli.folder / "other", "UPDATE TARGET_INFO_CUDA_DEVICE SET gpuId = 1 - gpuId")
    (cli.folder / "ranks/rank10.sqlite.gz").write_bytes(gzip.compress(other.read_bytes()))
    (cli.folder / "ranks/rank2.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 1.")
    cli.load("n", cli.folder / "ranks")

    query = "SELECT rank, d.name FROM spans JOIN devices d USING (device) WHERE kind = 'kernel'"
    assert sorted(pick(cli.sql(query), "rank", "name")) == [(0, "Large"), (1, "Small")]


def test_an_old_export_with_fewer_tables_and_columns_is_read(read, tmp_path):
    tables = ["META_DATA_EXPORT", "TARGET_INFO_GPU", "TARGET_INFO_SESSION_START_TIME"]
    changes = "".join(f"DROP TABLE {table};" for table in tables)
    changes += "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN mangledName;"
    changes += "ALTER TABLE NVTX_EVENTS DROP COLUMN textId"
    rows = read("nsys", export(tmp_path / "old.sqlite", changes))

    assert pick(rows.spans("kernel"), "start_ns", "device", "raw_name") == [(100, "GPU 0", None)]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ("UPDATE META_DATA_EXPORT SET value = '9.0'", "schema 9.0 is not known"),
        ("CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 1", "--cuda-graph-trace=node"),
        (NO_GPU_WORK, "recorded no kernel"),
        ("CREATE TABLE DIAGNOSTIC_EVENT AS SELECT 2 AS severity, 'Lost' AS text", "says: Lost"),
    ],
)
def test_what_may_be_missing_is_said(read, tmp_path, changes, warning):
    assert warning in " ".join(read("nsys", export(tmp_path / "a.sqlite", changes)).messages)


@pytest.mark.parametrize(
    "changes",
    [
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 'soon'",
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 1.5e15",
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 9000000000000000000",
        "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN start",
    ],
)
def test_bad_values_are_refused_with_their_table(cli, changes):
    with pytest.raises(InputError, match=r"a\.sqlite: table CUPTI_ACTIVITY_KIND_KERNEL"):
        cli.load("n", export(cli.folder / "a.sqlite", changes))


def test_a_cut_off_export_is_refused(cli):
    path = export(cli.folder / "a.sqlite")
    path.write_bytes(path.read_bytes()[:9000])

    with pytest.raises(InputError, match="offset 9000: the database is cut off"):
        cli.load("n", path)


def test_a_report_gets_the_command_that_exports_it(cli):
    (cli.folder / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 1.\n\0\1")

    advice = "nsys export -t sqlite -o 'my run.sqlite' 'my run.nsys-rep'"
    assert advice in cli("import", "n", "my run.nsys-rep", status=2).stderr


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts the stand-in on the PATH; gives what it was last asked."""
    script = tmp_path / "bin/nsys"
    script.parent.mkdir()
    script.write_text(f"#!{sys.executable}\n{(HERE / 'nsys_stand_in.py').read_text()}")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_EXPORT", str(export(tmp_path / "recorded.sqlite")))
    return lambda: json.loads((tmp_path / "asked.json").read_text())


def test_a_paused_run_stores_kernels_and_none_of_the_environment(cli, stand_in):
    cli("run", "n", "--profiler", "nsys", "--start-paused", "--", "echo", "--two words")

    asked = stand_in()
    assert (asked["--capture-range"], asked["--capture-range-end"]) == ("cudaProfilerApi", "stop")
    assert (asked["--cuda-graph-trace"], asked["program"]) == ("node", ["echo", "--two words"])
    assert cli.sql("SELECT DISTINCT value FROM measurements WHERE metric = 'kernel_ns'") == [
        {"value": 250}
    ]
    stored = [path for path in cli.results.rglob("*") if path.is_file()]
    assert not [path for path in stored if b"hunter2" in path.read_bytes()]


def test_args_replace_our_defaults(collect, stand_in):
    args = ("-t", "cuda,cublas", "--cuda-graph-trace=graph")
    run = collect("nsys", "true", args=args, folder="100%p")

    assert (stand_in()["--trace"], stand_in()["--cuda-graph-trace"]) == ("cuda,cublas", "graph")
    assert "--capture-range" not in stand_in() and len(run.rows.spans("kernel")) == 1


def test_bad_args_are_named(collect, stand_in):
    failure = collect("nsys", "true", args=("--colour=red",)).outcome.failure
    assert "unrecognised option '--colour=red'" in failure

    with pytest.raises(InputError, match="remove --output from args"):
        collect("nsys", "true", args=("-o", "elsewhere"), folder="again")


def test_a_crash_keeps_the_trace(collect, stand_in):
    run = collect("nsys", "sh", "-c", "kill -KILL $$")

    assert run.outcome.exit_code != 0 and len(run.rows.spans("kernel")) == 1


def test_a_trace_without_gpu_work_fails_with_the_machines_problem(
    collect, stand_in, tmp_path, monkeypatch
):
    monkeypatch.setattr(collecting, "gpu_problem", lambda env: gpu_problem(env, tmp_path))
    empty = export(tmp_path / "empty.sqlite", NO_GPU_WORK)
    run = collect("nsys", "true", env={"STAND_IN_EXPORT": str(empty)})

    assert run.outcome.failure == "nsys recorded no GPU work: this machine has no NVIDIA GPU"


def test_a_program_that_never_resumes_is_told_so(collect, stand_in, monkeypatch):
    monkeypatch.setattr(collecting, "gpu_problem", lambda env: None)
    run = collect("nsys", "true", start_paused=True, env={"STAND_IN_EXPORT": ""})

    assert "never called cudaProfilerStart" in run.outcome.failure


def test_a_missing_gpu_driver_and_permission_are_told_apart(tmp_path, monkeypatch):
    def problem_with(name, text="", **environment):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return gpu_problem(environment, tmp_path)

    assert "no NVIDIA GPU" in problem_with("sys/bus/pci/devices/a/vendor", "0x8086\n")
    assert "driver is not loaded" in problem_with("sys/bus/pci/devices/b/vendor", "0x10de\n")
    assert "/dev/nvidiactl is missing" in problem_with("proc/driver/nvidia/version")
    assert problem_with("dev/nvidiactl") is None
    assert "hides every GPU" in problem_with("dev/nvidiactl", CUDA_VISIBLE_DEVICES="")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may use any file
    assert "no permission" in problem_with("dev/nvidiactl")


@pytest.mark.skipif(not shutil.which("nsys"), reason="nsys is not installed")
def test_the_real_nsys_takes_our_command_lines(collect):
    run = collect("nsys", "sh", "-c", "exit 7", env={"API_KEY": "hunter2"}, folder="100%p")

    assert run.outcome.exit_code == 7
    assert b"hunter2" not in (run.raw / "report.sqlite").read_bytes()
    assert collect("nsys", "true", start_paused=True).outcome.exit_code == 0
