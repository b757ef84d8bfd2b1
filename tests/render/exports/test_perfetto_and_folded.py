"""Perfetto traces, read back through Perfetto's own schema, and folded stacks."""

import random
from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from profmatrix.analysis import streaming
from profmatrix.errors import InputError
from support import ROOT

PERF_SCRIPT = ROOT / "tests/profilers/perf/fixtures/script.txt"


def slices_in(data):
    """(lane, name, start, end), paired as the trace processor does: by time, a stack a track."""
    lanes, names, events = {0: ()}, {}, []
    for packet in Trace.FromString(data).packet:
        assert packet.trusted_packet_sequence_id
        names |= {name.iid: name.name for name in packet.interned_data.event_names}
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            lanes[track.uuid] = (*lanes[track.parent_uuid], track.name)
        elif packet.HasField("track_event"):
            events.append((packet.timestamp, packet.track_event))
    stacks, slices = defaultdict(list), []
    for time, event in sorted(events, key=lambda timed: timed[0]):
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append((names[event.name_iid], time))
        else:
            slices.append((lanes[event.track_uuid], *stacks[event.track_uuid].pop(), time))
    assert not any(stacks.values())
    return sorted(slices)


def test_spans_that_overlap_in_any_way_keep_their_lane_and_times(trace, verb, monkeypatch):
    monkeypatch.setattr(streaming, "_ROWS_PER_BATCH", 16)
    generator, expected = random.Random(2), []
    for index in range(150):
        name, start = f"n{index % 40}", generator.randrange(1, 60)
        if index % 2:
            end, lane = start + generator.randrange(1, 20), ("GPU 0", "queue 7")
            trace.kernel(name, start, end)
        else:
            end, lane = start + generator.randrange(20), ("process 50", "thread 50")
            trace.add("cpu_op", name, start, end)
        expected.append((lane, name, start, end))
    trace.load()
    result = verb("export", "t", "--to", "perfetto", "-o", "-")
    assert slices_in(result.stdout_bytes) == sorted(expected)
    assert "150 spans" in result.stderr


def test_times_before_0_are_moved_and_details_are_kept(trace, verb):
    trace.kernel("k", -500, 100, grid=[2, 1, 1], block=[32, 1, 1], correlation=9)
    trace.load()
    data = verb("export", "t", "--to", "perfetto", "-o", "-").stdout_bytes
    assert slices_in(data) == [(("GPU 0", "queue 7"), "k", 0, 600)]
    notes = [n for p in Trace.FromString(data).packet for n in p.track_event.debug_annotations]
    assert {note.name: note.string_value or note.int_value for note in notes} == {
        "correlation_id": 9,
        "grid": "64x1x1",
        "workgroup": "32x1x1",
    }


@pytest.mark.parametrize(
    ("path", "untimed"),
    [
        ("cases/amd/all-domains.db", 0),
        ("corpus/chrome-trace/mi250.json.gz", 0),
        ("corpus/nsys/streams-2026.edited.sqlite", 0),
        ("corpus/rocprofv3-csv/docs-2025", 4),
    ],
)
def test_real_traces_keep_every_timed_span(cli, shared, verb, path, untimed):
    cli.load("t", shared(path))
    output = cli.folder / "new" / "t.pftrace"
    result = verb("export", "t", "--to", "perfetto", "-o", output)
    spans = cli.sql("SELECT name, start_ns, end_ns FROM spans WHERE start_ns IS NOT NULL")
    assert sorted(found[1:] for found in slices_in(output.read_bytes())) == sorted(
        tuple(span.values()) for span in spans
    )
    assert (f"{untimed} spans without times" in result.stderr) == bool(untimed)


def test_folded_stacks_start_at_the_root_and_hold_one_metric(cli, verb):
    (cli.folder / "script").write_text(PERF_SCRIPT.read_text().replace("walk", "wa;lk"))
    cli.load("t", cli.folder / "script")
    export = ("export", "t", "--to", "folded", "-o", "-")
    assert verb(*export).stdout.splitlines() == [
        "[unknown];wa:lk 2000",
        "main;wa:lk;wa:lk 1000",
        "start_thread;Pool::run(int) 3000",
    ]
    assert verb(*export, "--metric", "page-faults").stdout == "main 7\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "perfetto"], "has no spans"),
        (["--to", "folded", "--metric", "typo"], "no metric 'typo'"),
        (["--to", "folded", "--prefix", "p"], "--prefix is not an option of --to folded"),
    ],
)
def test_a_refused_export_leaves_the_file_as_it_was(cli, verb, options, message):
    cli.load("t", PERF_SCRIPT)
    (cli.folder / "out").write_text("earlier")
    with pytest.raises(InputError, match=message):
        verb("export", "t", *options, "-o", cli.folder / "out")
    assert (cli.folder / "out").read_text() == "earlier"
