"""The collector, against a stand-in: it has never met the real rocprofv3."""

import json
import os
import sys
from pathlib import Path

import pytest

from profmatrix.profilers.rocprofv3.machine import gpu_problem

STAND_IN = Path(__file__).with_name("rocprofv3_stand_in.py")


@pytest.fixture
def run(cli):
    tool = cli.folder / "bin" / "rocprofv3"
    tool.parent.mkdir()
    tool.write_text(f"#!{sys.executable}\n{STAND_IN.read_text()}")
    tool.chmod(0o755)
    path = {"PATH": f"{tool.parent}:{os.environ['PATH']}"}
    return lambda *args, status=0: cli(
        "run", "gpu", "--profiler", "rocprofv3", *args, env=path, status=status
    )


def test_each_round_is_traced_with_the_users_options(run, cli, traces):
    options = ["--start-paused", "--option", "args=--hsa-trace --pmc SQ_WAVES", "--repeats", "2"]
    run(*options, "--", "true", traces.database())
    call = json.loads((cli.folder / "calls.jsonl").read_text().splitlines()[-1])
    assert call["selected_regions"] and call["marker_trace"] and call["hsa_trace"]
    assert call["pmc"] == ["SQ_WAVES"]
    rounds = traces.rows("measurements", "round, metric, value", "gpu")
    assert [row for row in rounds if row[1] == "kernel_ns"] == [
        (0, "kernel_ns", 4502),
        (1, "kernel_ns", 4502),
    ]
    assert traces.rows("runs", "status, tool_version", "gpu") == [("ok", "1.0.0")]


def test_a_failing_program_keeps_its_trace(run, traces):
    run("--", "false", traces.database(), status=1)
    assert traces.rows("runs", "status", "gpu") == [("failed",)]
    assert traces.rows("spans", "count(*)", "gpu", "kernel") == [(3,)]


def test_no_trace_is_a_failure_with_its_cause(run):
    message = run("--", "true", "nothing", status=1).stderr
    assert f"rocprofv3 left no trace: {gpu_problem() or 'the program did not use'}" in message


def test_options_that_the_tool_or_profmatrix_refuse_are_named(run):
    refused = run("--option", "args=--kernels", "--", "true", status=1).stderr
    assert "unrecognized arguments: --kernels" in refused
    ours = run("--option", "args=-d /elsewhere", "--", "true", status=None)
    assert ours.returncode != 0 and "cannot hold -d" in ours.stderr


def test_the_missing_gpu_driver_or_permission_is_named(tmp_path, monkeypatch):
    def put(path, text=""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    assert "no AMD GPU was found" in gpu_problem(tmp_path)
    put("sys/bus/pci/devices/0000:0c:00.0/vendor", "0x1002\n")
    assert "driver is not loaded" in gpu_problem(tmp_path)
    put("sys/class/kfd/kfd/topology/nodes/1/gpu_id", "9845\n")
    assert "--device=/dev/kfd" in gpu_problem(tmp_path)
    put("dev/kfd")
    assert gpu_problem(tmp_path) is None
    put("sys/class/kfd/kfd/topology/nodes/1/gpu_id", "0\n")
    assert "lists no AMD GPU" in gpu_problem(tmp_path)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may open anything
    assert "no permission" in gpu_problem(tmp_path)
