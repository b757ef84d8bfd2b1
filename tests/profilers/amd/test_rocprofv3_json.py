import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source


def record(kind, operation, number, start, end, **more):
    times = {"start_timestamp": 10**15 + start, "end_timestamp": 10**15 + end}
    ids = {"thread_id": 71, "correlation_id": {"internal": number, "external": 0}}
    return {"kind": kind, "operation": operation, **ids, **times, **more}


def dispatch(number, start, end):
    info = {"agent_id": {"handle": 91}, "queue_id": {"handle": 3}, "kernel_id": 5}
    info |= {"dispatch_id": number, "group_segment_size": 20000, "private_segment_size": 0}
    info |= {
        "workgroup_size": {"x": 64, "y": 4, "z": 1},
        "grid_size": {"x": 2**16, "y": 64, "z": 1},
    }
    return record(1, 0, number, start, end, dispatch_info=info)


def trace():
    kinds = {
        "NONE": [],
        "KERNEL_DISPATCH": ["COMPLETE"],
        "HIP_RUNTIME_API": ["hipFree", "hipLaunchKernel"],
        "MARKER_CORE_RANGE_API": ["roctxThreadRangeA"],
        "MEMORY_COPY": ["MEMORY_COPY_DEVICE_TO_HOST"],
    }
    ends = {"src_agent_id": {"handle": 91}, "dst_agent_id": {"handle": 90}, "bytes": 64}
    values = [{"counter_id": {"handle": 2}, "value": value} for value in (1.5, 2.5)]
    process = {
        "metadata": {"node": {"hostname": "node7"}, "pid": 70, "command": ["/home/someone/app"]},
        "agents": [
            {"id": {"handle": 90}, "type": 1, "node_id": 0, "name": "Some CPU"},
            {"id": {"handle": 91}, "type": 2, "node_id": 1, "name": "gfx942", "cu_count": 304},
        ],
        "counters": [{"id": {"handle": 2}, "name": "SQ_WAVES"}],
        "strings": {
            "buffer_records": [{"kind": k, "operations": names} for k, names in kinds.items()],
            "marker_api": [{"key": 9, "value": "solve"}],
        },
        "code_objects": [{"uri": "file:///home/someone/app"}],
        "kernel_symbols": [{"kernel_id": 5, "kernel_name": "_Z4stepi.kd", "arch_vgpr_count": 16}],
        "callback_records": {
            "counter_collection": [
                {"thread_id": 71, "dispatch_data": dispatch(1, 100, 400), "records": values}
            ]
        },
        "buffer_records": {
            "kernel_dispatch": [dispatch(1, 100, 400), dispatch(2, 500, 600)],
            "hip_api": [record(2, 1, 1, 10, 30)],
            "marker_api": [record(3, 0, 9, 0, 900)],
            "memory_copy": [record(4, 0, 3, 700, 750, **ends)],
            "pc_sample_host_trap": [{}],
        },
    }
    return json.dumps({"rocprofiler-sdk-tool": [process]})


def test_records_become_spans_and_counters_without_host_or_paths(cli, tmp_path):
    (path := tmp_path / "70_results.json").write_text(trace())
    cli.load("a", path)

    found = cli.sql("SELECT kind, name, device, calls, total_ns FROM span_summaries ORDER BY kind")
    assert [tuple(row.values()) for row in found] == [
        ("api", "hipLaunchKernel", None, 1, 20),
        ("copy", "MEMORY_COPY_DEVICE_TO_HOST", "GPU 0", 1, 50),
        ("kernel", "step(int)", "GPU 0", 2, 400),
        ("marker", "solve", None, 1, 900),
    ]
    assert cli.sql("SELECT name, value FROM counters") == [{"name": "SQ_WAVES", "value": 4}]
    stored = str([cli.sql(f"FROM {table}") for table in ("runs", "devices", "findings", "spans")])
    assert ("node7" in stored, "someone" in stored, "pc_sample" in stored) == (False, False, True)
    (row,) = cli.json("analyze", "a", "occupancy")
    assert (row["achieved"], row["possible"], row["limiter"]) == (None, 12, "LDS")


@pytest.mark.parametrize(
    ("text", "message"),
    [(trace()[:-200], "cut off"), (trace().replace('"grid_size"', '"g"'), "lacks 'grid_size'")],
    ids=["cut", "field"],
)
def test_damage_is_named(cli, tmp_path, text, message):
    (path := tmp_path / "70_results.json").write_text(text)
    with pytest.raises(InputError, match=f"70_results.json:1: .*{message}"):
        cli.load("a", path)


@given(st.data())
def test_any_value_in_any_place_never_crashes_the_reader(tmp_path_factory, data):
    whole = json.loads(trace())
    parent, key = whole, "rocprofiler-sdk-tool"
    for _ in range(data.draw(st.integers(2, 7))):
        if isinstance(child := parent[key], dict | list) and child:
            keys = list(child) if isinstance(child, dict) else range(len(child))
            parent, key = child, data.draw(st.sampled_from(keys))
    parent[key] = data.draw(st.sampled_from([None, "x", -1, 2**70, 1.5, [], {}, [1]]))
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(whole))
    try:
        assert list(profilers.reader("rocprofv3").read([Source(path)]))
    except InputError as error:
        assert str(path) in str(error)


def test_a_real_trace(cli, shared):
    cli.load("a", shared("corpus/rocprofv3-json/train.trimmed_results.json.gz"))
    totals = cli.sql("SELECT sum(calls) AS calls, sum(total_ns) AS ns FROM span_summaries")
    assert totals == [{"calls": 3000, "ns": 900869261}]
