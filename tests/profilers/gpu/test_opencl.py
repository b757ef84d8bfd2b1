"""The layer on a real driver: PoCL, where there is no GPU."""

import re
import shutil
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers import opencl
from profmatrix.profilers.opencl import layout
from profmatrix.profilers.opencl.error_codes import ERROR_NAMES
from support import ROOT, compile_c, require_profiler

WITH_PYOPENCL = """
import numpy, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, name = cl.CommandQueue(context), "k" * 200
source = "kernel void %s(global int *a) { a[get_global_id(0)] += 1; }" % name
kernel = cl.Kernel(cl.Program(context, source).build(), name)
values, buffer = numpy.zeros(64, "i4"), cl.Buffer(context, cl.mem_flags.READ_WRITE, 256)
cl.enqueue_copy(queue, buffer, values)
for _ in range(25):
    kernel(queue, (64,), None, buffer).wait()
cl.enqueue_copy(queue, values, buffer)
assert (values == 25).all()
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    require_profiler("opencl")
    if subprocess.run(
        ["cc", "-E", "-"], input=b"#include <CL/cl.h>", capture_output=True
    ).returncode:
        pytest.skip("the OpenCL headers are not installed")
    source = Path(__file__).with_name("opencl_program.c")
    return compile_c(source, tmp_path_factory.mktemp("opencl") / "program", "-lOpenCL", "-pthread")


def test_kernels_are_timed_without_events_or_profiling_and_follow_their_calls(collect, program):
    rows = collect("opencl", program).rows

    kernels, calls = rows.spans("kernel"), {s["correlation_id"]: s for s in rows.spans("api")}
    assert [kernel["call_index"] for kernel in kernels] == list(range(100))
    for kernel in kernels:
        call = calls[kernel["correlation_id"]]
        assert (call["name"], call["tid"]) == ("clEnqueueNDRangeKernel", kernel["tid"])
        assert call["start_ns"] <= kernel["start_ns"] < kernel["end_ns"]
        assert [kernel[f"grid_{axis}"] for axis in "xyz"] == [16, 4, 1]
        assert [kernel[f"workgroup_{axis}"] for axis in "xyz"] == [8, 2, 1]
    (device,) = rows["devices"]
    places = {(k["name"], k["device"], k["context"], k["queue"]) for k in kernels}
    assert places == {("churn", device["device"], "0", "0")}
    assert device["name"] and device["compute_units"] and not rows.messages


def test_every_kind_of_command_works_as_before_and_has_its_size(collect, program):
    run = collect("opencl", program, "every-call")

    assert run.outcome.exit_code == 0, run.outcome.stderr
    images = ["Fill", "Write", "Copy", "Read", "Map"]
    assert {span["name"]: span["bytes"] for span in run.rows.spans("copy")} == {
        **{"WriteBuffer": 4096, "CopyBuffer": 2048, "ReadBuffer": 1024, "FillBuffer": 512},
        **{f"{verb}BufferRect": 96 for verb in ("Write", "Copy", "Read")},
        **{f"{verb}Image": 80 for verb in images},
        **{"CopyImageToBuffer": 80, "CopyBufferToImage": 80, "MapBuffer": 64},
        **{"SVMMemFill": 1024, "SVMMemcpy": 100, "SVMMap": 200},
        **dict.fromkeys(["UnmapMemObject", "MigrateMemObjects", "SVMUnmap", "SVMMigrateMem"]),
    }
    kernels = [(s["name"], s["grid_x"], s["workgroup_x"]) for s in run.rows.spans("kernel")]
    assert kernels == [("churn", 1, 1), ("[native kernel]", None, None), ("churn", 32, None)]


def test_the_program_does_not_see_the_forced_profiling(collect, program):
    run = collect("opencl", program, "properties")

    assert (run.outcome.exit_code, len(run.rows.spans("kernel"))) == (0, 1)


@pytest.mark.parametrize(
    ("mode", "processes", "counts"), [("threads", 1, [700] * 4), ("processes", 2, [100] * 2)]
)
def test_threads_and_processes_each_get_their_lane(collect, program, mode, processes, counts):
    kernels = collect("opencl", program, mode).rows.spans("kernel")

    assert list(Counter((k["tid"], k["queue"]) for k in kernels).values()) == counts
    assert len({k["queue"] for k in kernels}) == len({k["tid"] for k in kernels}) == len(counts)
    assert len({k["pid"] for k in kernels}) == len({k["context"] for k in kernels}) == processes
    assert len({(k["tid"], k["call_index"]) for k in kernels}) == sum(counts)


def test_leaving_without_finish_loses_nothing_even_while_kernels_compile(
    collect, program, tmp_path
):
    run = collect("opencl", program, "no-finish", env={"POCL_CACHE_DIR": str(tmp_path / "cold")})

    assert (run.outcome.exit_code, len(run.rows.spans("kernel"))) == (0, 100)


def test_failed_enqueues_are_counted(collect, program):
    rows = collect("opencl", program, "bad-enqueue").rows

    assert len(rows.spans("kernel")) == 2
    errors = Counter(call["error"] for call in rows.spans("api"))
    assert errors == {"CL_INVALID_WORK_GROUP_SIZE": 3, "CL_INVALID_VALUE": 1, None: 2}
    assert [finding["count"] for finding in rows["findings"]] == [3, 1]
    assert "churn gave CL_INVALID_WORK_GROUP_SIZE" in rows.messages[0]


def test_a_crash_keeps_what_was_recorded_and_fails_the_run(cli, program):
    result = cli("run", "crashed", "--profiler", "opencl", program, "crash", status=1)

    assert "SIGSEGV" in result.stderr
    assert cli.sql("SELECT status FROM runs") == [{"status": "failed"}]
    assert cli.sql("SELECT count(*) AS n FROM spans WHERE kind = 'kernel'") == [{"n": 100}]
    assert cli.sql("SELECT count FROM findings WHERE message LIKE '%not finished%'") == [
        {"count": 1}
    ]


def test_the_first_execution_is_not_the_one_measured(cli, program):
    script = f"test -e warm && exec {program} properties; touch warm; exec {program}"
    cli("run", "warm", "--profiler", "opencl", "sh", "-c", script)

    assert cli.sql("SELECT DISTINCT calls FROM kernel_rounds") == [{"calls": 1}]


def test_a_layer_that_was_never_loaded_fails_with_the_cause(collect, program, tmp_path):
    old = tmp_path / "old/libOpenCL.so.1"
    compile_c("int unused;", old, "-shared", "-fPIC", f"-Wl,-soname,{old.name}")
    flags = ["-Wl,--no-as-needed", old, f"-Wl,-rpath,{old.parent}"]
    on_old_loader = compile_c("int main() {}", tmp_path / "on-old-loader", *flags)

    for argv, cause in [
        ([on_old_loader], f"{old} has no support for layers"),
        ([program, "no-calls"], "made no OpenCL call"),
        (["true"], "true is not linked to libOpenCL"),
    ]:
        failure = collect("opencl", *argv, folder=f"raw-{Path(argv[0]).name}").outcome.failure
        assert "never loaded" in failure and cause in failure


def test_a_program_that_enqueues_nothing_gets_a_warning(collect, program):
    run = collect("opencl", program, "no-commands")

    assert run.outcome.failure is None and "enqueued no kernel" in run.rows.messages[0]


def test_pyopencl_is_traced(collect):
    require_profiler("opencl")
    pytest.importorskip("pyopencl")
    run = collect("opencl", sys.executable, "-c", WITH_PYOPENCL)

    assert run.outcome.exit_code == 0, run.outcome.stderr
    work = Counter(span["name"] for span in run.rows["spans"] if span["kind"] != "api")
    assert work == {"k" * 200: 25, "WriteBuffer": 1, "ReadBuffer": 1}


@pytest.mark.skipif(not shutil.which("clpeak"), reason="clpeak is not installed")
def test_all_of_clpeaks_kernels_arrive(collect):
    require_profiler("opencl")
    rows = collect("opencl", "clpeak", "--kernel-latency", "-p", 0, "-d", 0).rows

    assert (len(rows.spans("kernel")), rows.messages) == (20_002, [])


def test_our_numbers_are_those_of_the_opencl_headers(program, tmp_path):
    ours = re.findall(r"(\w+) = (-?\w+),?\n", Path(opencl.__file__).with_name("api.h").read_text())
    ours += [(name, code) for code, name in ERROR_NAMES.items()]
    slot = r"offsetof(cl_icd_dispatch, \1) / sizeof(void *)"
    checks = [
        f'_Static_assert({re.sub("SLOT_(.+)", slot, name)} == {value}, "{name}");'
        for name, value in ours
    ]
    assert len(checks) > 120
    head = ["#define CL_TARGET_OPENCL_VERSION 300", "#include <CL/cl_layer.h>"]
    compile_c("\n".join(head + checks), tmp_path / "numbers.o", "-c")


def made_trace(device_clock):
    """Two kernels, enqueued at 1000 and 2000 on the host's clock and each 100 ns long."""
    texts = [b"0\x1f4\x1f1\x1f8\x1fVendor\x1f1.0\x1fBig GPU", b"clEnqueueTask", b"step"]
    pieces = [struct.pack("<BBxxI120s", 1, len(t), n, t) for n, t in enumerate(texts, 1)]
    commands = np.zeros(2, layout.COMMAND_FIELDS)
    called = np.array([1000, 2000])
    values = {"state": layout.FINISHED, "queue": 1, "call": 2, "kernel": 3, "call_start": called}
    values["call_end"] = called + 50
    for field, delay in (("queued", 0), ("start", 300), ("end", 400)):
        values[field] = (called + delay).astype("u8") + np.uint64(device_clock)
    for field, value in values.items():
        commands[field] = value
    header = layout.HEADER.pack(layout.MARK, 7, 1, 0).ljust(layout.RECORD_BYTES, b"\0")
    return b"".join([header, *pieces, commands.tobytes()]).ljust(layout.CHUNK_BYTES, b"\0")


@pytest.mark.parametrize("device_clock", [0, 10**18 + 1, 2**63 - 1350])
def test_a_devices_own_clock_is_moved_onto_the_hosts(cli, device_clock):
    (cli.folder / "trace").write_bytes(made_trace(device_clock))
    cli.load("t", cli.folder / "trace")

    spans = cli.sql("SELECT device, start_ns, end_ns FROM spans WHERE kind = 'kernel' ORDER BY 2")
    assert [tuple(s.values()) for s in spans] == [("GPU 1", 1300, 1400), ("GPU 1", 2300, 2400)]


@pytest.mark.parametrize("size", [20, 640, 700])
def test_a_cut_off_trace_is_refused(cli, size):
    (cli.folder / "trace").write_bytes(made_trace(0)[:size])

    with pytest.raises(InputError, match=f"offset 0x{size:06x}: the file is cut off"):
        cli.load("t", cli.folder / "trace")


@given(st.dictionaries(st.integers(16, 767), st.integers(0, 255), min_size=1, max_size=8))
def test_a_damaged_trace_is_read_or_refused_by_place(tmp_path_factory, read, damage):
    data, path = bytearray(made_trace(0)), tmp_path_factory.getbasetemp() / "damaged.cltrace"
    for offset, value in damage.items():
        data[offset] = value
    path.write_bytes(data)

    try:
        assert len(read("opencl", path).spans("kernel")) <= 2
    except InputError as error:
        assert error.path == path and error.place


def test_the_example_campaign_blames_the_slower_kernel(cli, program):
    shutil.copytree(ROOT / "config/examples/opencl", cli.folder, dirs_exist_ok=True)
    cli("campaign", "campaign.yaml", "--fail-on-regression", status=3)

    (row,) = [r for r in cli.json("compare", "table", "recompute") if r["scope"] == "program"]
    assert (row["verdict"], row["culprit"], row["paired"]) == ("regressed", "smooth", True)
    assert row["rounds"] > 1 and row["ci_low"] > 1
    assert any("smooth" in path.read_text() for path in cli.results.glob("timelines/*.svg"))
