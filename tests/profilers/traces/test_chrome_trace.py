"""The PyTorch profiler's JSON."""

import gzip
import json
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.chrome_trace import scanning
from profmatrix.profilers.common import json_stream

SAMPLE = """{"schemaVersion": 1, "deviceProperties": [{"id": 1, "name": "H100", "numSms": 132}],
"traceEvents": [
{"ph": "M", "name": "process_name", "pid": 9, "args": {"name": "python"}},
{"ph": "X", "cat": "Trace", "name": "PyTorch Profiler", "pid": "Spans", "ts": 1, "dur": 9},
{"ph": "X", "cat": "kernel", "name": "_Z4fillPfi", "pid": 1, "tid": 7, "ts": 5505582.988,
 "dur": 1.001, "args": {"device": 1, "context": 2, "stream": 7, "correlation": 4,
 "grid": [3, 2, 1], "block": [64, 1, 1], "blocks per SM": inf}},
{"ph": "X", "cat": "Kernel", "name": "lost", "pid": 1, "tid": "stream 7", "ts": 0, "dur": 0},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 10, "ts": 5505580,
 "dur": 2, "args": {"correlation": 4}},
{"ph": "X", "cat": "cuda_sync", "name": "Stream Sync", "pid": 1, "tid": 7, "ts": 5505000,
 "dur": 900},
{"ph": "B", "name": "step", "pid": 9, "tid": 10, "ts": 5505000.5},
{"ph": "E", "pid": 9, "tid": 10, "ts": 5506000},
{"ph": "s", "id": 4, "cat": "ac2g", "name": "ac2g", "pid": 9, "tid": 10, "ts": 5505580}
], "displayTimeUnit": "ms", "baseTimeNanoseconds": 1712195490000000000}
"""


@pytest.fixture
def sample(tmp_path):
    def write(text=SAMPLE):
        (tmp_path / "a.json").write_text(text)
        return tmp_path / "a.json"

    return write


def test_times_are_exact_and_only_work_makes_a_device_busy(cli, rows, sample):
    cli.load("t", sample())
    assert rows("name device queue start_ns duration_ns grid workgroup tid", "top", "t") == [
        ("fill(float*, int)", "GPU 1", "7", 1712195495505582988, 1001, "192x2x1", "64x1x1", 10)
    ]
    assert rows("busy_ns elapsed_ns launch_delay_mean_ns", "summary", "t", "--kind", "device") == [
        (1001, 1001, 2988)
    ]
    assert rows("name total_ns", "summary", "t", "--kind", "marker") == [
        ("step", 999500),
        ("Stream Sync", 900000),
    ]
    assert cli.sql("SELECT name, compute_units FROM devices") == [
        {"name": "H100", "compute_units": 132}
    ]
    (finding,) = cli.sql("SELECT message FROM findings")
    assert finding["message"].startswith("1 dispatch left out")


@pytest.mark.parametrize("name", ["alexnet-a100", "mi250", "old-categories", "ranks"])
def test_real_traces_equal_a_plain_reading_of_them(cli, rows, shared, name):
    path = shared(f"corpus/chrome-trace/{name}" + ("" if name == "ranks" else ".json.gz"))
    calls, totals = Counter(), Counter()
    for file in path.iterdir() if path.is_dir() else [path]:
        for event in json.loads(gzip.decompress(file.read_bytes()), parse_float=Decimal)[
            "traceEvents"
        ]:
            if event.get("cat") in ("kernel", "Kernel") and event["dur"] > 0:
                key = (event["name"], f"GPU {event['args']['device']}")
                calls[key] += 1
                totals[key] += int(event["dur"] * 1000)
    cli.load("t", path)
    assert sorted(rows("device calls total_ns", "summary", "t")) == sorted(
        (key[1], calls[key], totals[key]) for key in calls
    )


def test_ranks_keep_their_numbers_and_their_own_launches(cli, rows, trace):
    for file, fields, delay in (("a", {}, 10), ("b", {"distributedInfo": {"rank": 0}}, 30)):
        trace.call(100, 105, correlation=1)
        trace.kernel("k", 100 + delay, 200, correlation=1)
        trace.save(f"in/{file}.json", **fields)
    cli.load("t", cli.folder / "in")
    assert rows("calls total_ns", "summary", "t") == [(2, 160)]
    assert rows("rank launch_delay_mean_ns", "summary", "t", "--kind", "device") == [
        (0, 30),
        (1, 10),
    ]


def test_whole_numbers_with_a_point_read_the_same(read, sample):
    whole = read("chrome-trace", sample())
    pointed = SAMPLE.replace('"device": 1', '"device": 1.0').replace('"tid": 7', '"tid": 7.0')
    assert read("chrome-trace", sample(pointed.replace("[64,", "[64.0,"))) == whole


def test_a_bare_array_may_stay_open_and_what_is_not_read_is_counted(cli, rows, sample):
    event = '{"ph": "%s", "name": "a", "ts": 1, "dur": 2},'
    cli.load("t", sample("[" + "".join(event % phase for phase in "XCCB")))
    assert rows("name total_ns", "summary", "t") == [("a", 2000)]
    assert [row["count"] for row in cli.sql("FROM findings ORDER BY count")] == [1, 2, None]


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_the_size_of_a_chunk_changes_nothing(read, sample, monkeypatch, chunk):
    whole = read("chrome-trace", sample())
    monkeypatch.setattr(json_stream, "CHUNK_BYTES", chunk)
    assert read("chrome-trace", sample()) == whole


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5505582.988", '"soon"', ":7: .*ts is 'soon'"),
        ("5505582.988", "1712195495505582988", ":7: .*ts and dur are microseconds"),
        ("1.001", "1,001", ":6: not JSON"),
        ('"traceEvents"', '"events"', ":1: .*no traceEvents"),
        ("000}\n", "000}\n{}", ":17: more text follows"),
    ],
)
def test_damage_is_named_with_its_line(read, sample, old, new, message):
    head, _, tail = SAMPLE.rpartition(old)
    with pytest.raises(InputError, match=f"a.json{message}"):
        read("chrome-trace", sample(head + new + tail))


def test_a_cut_anywhere_is_refused(read, sample):
    for size in range(1, len(SAMPLE) - 1):
        with pytest.raises(InputError, match=r"a.json:\d+: the trace is cut off"):
            read("chrome-trace", sample(SAMPLE[:size]))


def test_cut_gzip_data_is_refused_with_its_offset(read, tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(SAMPLE.encode())[:200])
    with pytest.raises(InputError, match=r"a.json.gz: offset 200: the gzip data is cut off"):
        read("chrome-trace", tmp_path / "a.json.gz")


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=3)
_ARGUMENTS = st.sampled_from(["device", "stream", "bytes", "grid", "block", "correlation"])


@given(
    st.fixed_dictionaries(
        {
            "ph": st.just("X"),
            "cat": st.sampled_from(["kernel", "gpu_memcpy", "cuda_runtime", "cpu_op"]),
            "ts": st.integers(1, 99) | _VALUES,
            "dur": st.integers(1, 99) | _VALUES,
            "args": st.dictionaries(_ARGUMENTS, _VALUES) | _VALUES,
        },
        optional=dict.fromkeys(("name", "pid", "tid"), _VALUES),
    )
)
def test_any_event_is_a_span_a_counted_drop_or_an_error(read, tmp_path_factory, event):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps({"traceEvents": [event]}))
    try:
        tables = read("chrome-trace", path)
    except InputError as error:
        assert error.place == 1
    else:
        assert len(tables["spans"]) + sum(row.get("count", 0) for row in tables["findings"]) == 1


def test_the_json_of_rocprof_v1_gives_kernels_with_exact_times(cli, sample):
    def event(name, lane, start, end, **more):
        arguments = {"BeginNs": str(start), "EndNs": str(end), "pid": "70", "tid": "71", **more}
        return {"ph": "X", "name": name, "pid": lane, "ts": "1", "dur": "1", "args": arguments}

    on_gpu = {"dev-id": "4"}
    events = [
        {},
        event("hipMalloc", "2", 1000, 1100),
        event("CopyHostToDevice", "1", 2000, 2200, **on_gpu),
        event("CopyDeviceToHost", "10", 2500, 2900, **on_gpu),
        event("_Z4fillPfi", "10", 3000, 4501, **on_gpu),
        event("add", "7", 5000, 5007, **{"gpu-id": "1"}),
        event("<barrier packet>", "10", 6000, 6100, **on_gpu),
        event("lost", "10", 0, 0, **on_gpu),
        event("step", "0", 7000, 7050),
    ]
    cli.load("t", sample(json.dumps({"traceEvents": events})))
    found = cli.sql("SELECT kind, name, device, end_ns - start_ns FROM spans ORDER BY start_ns")
    assert [tuple(row.values()) for row in found] == [
        ("api", "hipMalloc", None, 100),
        ("copy", "CopyHostToDevice", "GPU 4", 200),
        ("copy", "CopyDeviceToHost", "GPU 4", 400),
        ("kernel", "fill(float*, int)", "GPU 4", 1501),
        ("kernel", "add", "GPU 1", 7),
        ("marker", "step", None, 50),
    ]


def _event(name="f", **fields):
    return {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": 1, "dur": 2, **fields}


_TIMES = st.from_regex(r"(0|[1-9][0-9]{0,15})(\.[0-9]{1,7})?([eE]-?[0-9])?", fullmatch=True)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["kernel", "cuda_runtime", "cpu_op"]),
            st.text(max_size=4),
            _TIMES,
            _TIMES,
            st.dictionaries(_ARGUMENTS | st.sampled_from(["Input Dims", "other"]), _VALUES),
        ),
        max_size=4,
    )
)
def test_the_compiled_scanner_and_python_read_alike(read, tmp_path_factory, events):
    def outcome():
        try:
            return read("chrome-trace", path)
        except InputError as error:
            return str(error)

    texts = (
        json.dumps(_event(name, cat=category, args=arguments), ensure_ascii=False).replace(
            '"ts": 1, "dur": 2', f'"ts": {start}, "dur": {length}'
        )
        for category, name, start, length, arguments in events
    )
    path = tmp_path_factory.getbasetemp() / "alike.json"
    path.write_text("[" + "".join(f"{text},\n" for text in texts))
    assert scanning.load_library()
    compiled = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "load_library", lambda: None)
        assert outcome() == compiled


@pytest.mark.parametrize(
    "name",
    [
        'cfg = load("run.toml")(3): <module>',
        'f({"a": "é", "b": "c"})',
        r"lib\users\new\model.py(31): forward",
        "ends in \\",
        '"',
    ],
)
def test_names_that_are_not_escaped_are_read_as_they_stand(read, sample, name):
    tables = read("chrome-trace", sample(SAMPLE.replace('"step"', f'"{name}"')))
    assert {span["name"] for span in tables["spans"]} >= {name, "fill(float*, int)"}
    assert any("not escaped" in row["message"] for row in tables["findings"])


def test_other_text_that_is_not_escaped_is_read(read, sample):
    text = SAMPLE.replace('"python"', '"py "3" \\x"').replace('"ms"', r'"C:\users\a"')
    assert read("chrome-trace", sample(text))["spans"] == read("chrome-trace", sample())["spans"]


@pytest.mark.parametrize("member", ['"cat": "kernel"', '"name": "_Z4fillPfi"'])
def test_a_missing_comma_is_not_taken_for_a_bare_quote(read, sample, member):
    with pytest.raises(InputError, match=r"a.json:5: not JSON"):
        read("chrome-trace", sample(SAMPLE.replace(f"{member},", member)))


def test_an_endless_string_is_refused_before_its_end(read, sample, monkeypatch):
    monkeypatch.setattr(json_stream, "_LARGEST_VALUE", 1 << 20)
    with pytest.raises(InputError, match=r"a.json:2: one value is over 1 MiB"):
        read("chrome-trace", sample('[\n{"ph": "X", "name": "' + "a" * (3 << 20)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings_read_alike(read, sample, encoding):
    whole = read("chrome-trace", path := sample(text := SAMPLE.replace("step", "étape")))
    path.write_text(text, encoding)
    assert read("chrome-trace", path) == whole


@given(st.randoms(), st.booleans())
def test_begins_and_ends_match_in_any_order(read, tmp_path_factory, random, are_ends_named):
    ranges = [("all", 0, 100), ("a", 10, 40), ("a", 20, 30), ("b", 50, 70)]
    if are_ends_named:
        ranges.append(("touching", 70, 80))
    events = [_event(name, ph="B", ts=start) for name, start, _ in ranges]
    events += [_event(name if are_ends_named else None, ph="E", ts=end) for name, _, end in ranges]
    random.shuffle(events)
    path = tmp_path_factory.getbasetemp() / "ranges.json"
    path.write_text(json.dumps(events))
    spans = read("chrome-trace", path)["spans"]
    assert {(s["name"], s["start_ns"] // 1000, s["end_ns"] // 1000) for s in spans} == set(ranges)


def test_only_the_streams_of_an_xla_device_are_work(cli, sample):
    launch = {"correlation_id": "7", "kernel_details": "regs:32 grid:2,1,1 block:64,1,1"}
    events = [
        _event("fusion", args=launch),
        _event("MemcpyH2D", args={"memcpy_details": "kind_src:pinned size:512"}, ts=5),
        _event("fusion", tid=2),
        _event("cuLaunchKernel", pid=701, args={"correlation_id": "7"}, ts=9),
        _event("process_name", ph="M", args={"name": "/device:GPU:3"}),
        _event("thread_name", ph="M", args={"name": "Stream #16(Compute)"}),
        _event("thread_name", ph="M", tid=2, args={"name": "XLA Ops"}),
    ]
    cli.load("t", sample(json.dumps({"traceEvents": events})))
    found = cli.sql(
        """SELECT kind, device, stream, correlation_id, grid_x, registers, bytes
        FROM spans ORDER BY start_ns"""
    )
    assert [tuple(row.values()) for row in found] == [
        ("kernel", "GPU 3", 16, 7, 128, 32, None),
        ("copy", "GPU 3", 16, None, None, None, 512),
        ("api", None, None, 7, None, None, None),
    ]


def test_a_real_jax_trace_counts_each_kernel_once(cli, shared):
    cli.load("t", shared("corpus/jax/conv.trace.json.gz"))
    assert cli.sql(
        """SELECT count(*) AS devices, sum(kernels) AS calls, sum(kernel_ns) AS ns
        FROM device_summaries"""
    ) == [{"devices": 8, "calls": 235, "ns": 28_137_077}]


def test_a_trace_without_device_work_says_so(verb, sample):
    assert "no device work" in verb("import", "t", sample(json.dumps([_event()]))).stderr
