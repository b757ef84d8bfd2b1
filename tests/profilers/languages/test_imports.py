"""Folded stacks, speedscope, V8, pprof and pstats files."""

import cProfile
import gzip
import json
import marshal
import pstats
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.common import documents, stacks

FIXTURES = Path(__file__).with_name("fixtures")
FOLDED, SPEEDSCOPE, V8 = (
    (FIXTURES / f"shop.{kind}").read_text() for kind in ("folded", "speedscope.json", "cpuprofile")
)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def proto(*fields):
    """A protocol buffer from pairs of a field's number and its number or bytes."""
    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(value)) + value
        for field, value in fields
    )


def pprof(*more, first=3):
    strings = ["", "samples", "count", "cpu", "microseconds", "main.main", "main.total"]
    strings += ["main.tax", "/src/cart.go", "/bin/shop"]
    return proto(
        (1, proto((1, 1), (2, 2))),
        (1, proto((1, 3), (2, 4))),
        (2, proto((1, bytes([20, 10])), (2, varint(first) + varint(30)))),  # packed
        (2, proto((1, 30), (1, 10), (2, 1), (2, 10))),
        (3, proto((1, 1), (5, 9))),
        (4, proto((1, 10), (2, 1), (4, proto((1, 7), (2, 3))))),
        (4, proto((1, 20), (2, 1), (4, proto((1, 9), (2, 21))), (4, proto((1, 8), (2, 12))))),
        (4, proto((1, 30), (2, 1), (3, 0xBEEF))),
        *((5, proto((1, number), (2, number - 2), (4, 8))) for number in (7, 8, 9)),
        *((6, text.encode()) for text in strings),
        *more,
    )


def pstats_file(folder="/v1", shift=0, slow=0.1):
    main, load = (f"{folder}/app.py", 1, "<module>"), (f"{folder}/app.py", 9 + shift, "load")
    first, second = ((f"{folder}/app.py", line + shift, "__init__") for line in (3, 6))
    stats = {
        main: (1, 1, 0.0, 0.9 + slow, {}),
        load: (1, 1, 0.1, 0.7, {main: (1, 1, 0.1, 0.7)}),
        first: (4, 4, 0.8, 0.8, {main: (1, 1, 0.2, 0.2), load: (3, 3, 0.6, 0.6)}),
        second: (2**40, 2**40, slow, slow, {main: (2**40, 2**40, slow, slow)}),
    }
    return marshal.dumps(stats)


SAMPLES = {
    "folded": FOLDED.encode(),
    "speedscope": SPEEDSCOPE.encode(),
    "cpuprofile": V8.encode(),
    "pprof": pprof(),
    "cprofile": pstats_file(),
}


def stacks_of(tables):
    sums = Counter()
    for row in tables["stacks"]:
        if row["metric"] == tables.primary:
            sums[";".join(row["frames"])] += row["value"]
    return sums


def lines_of(tables):
    rows = (row for row in tables["line_costs"] if row["metric"] == tables.primary)
    return {(row["file"], row["line"]): row["self"] for row in rows}


def test_folded_stacks_add_up_and_recursion_counts_once(read):
    tables = read(FOLDED)

    assert tables.costs() == {
        "parse(char const*, int)": 120,
        "tax": 400,
        "total": 50,
        "vfs_read": 30,
    }
    assert tables.costs("samples") == tables.costs()
    assert tables.costs("inclusive")["total"] == 450
    edges = {(row["caller"], row["callee"]): row["inclusive"] for row in tables["call_edges"]}
    assert (edges["main", "total"], edges["total", "total"]) == (450, 400)
    assert stacks_of(tables)["main;total;total;tax"] == 400


@pytest.mark.parametrize(
    ("text", "metric", "costs"),
    [
        ("a;b 0.25\na;c 1,5\n", "weight_millionths", {"b": 250_000, "c": 1_500_000}),
        ("a;b 3\n 4\n", "samples", {"b": 3, "[unknown]": 4}),
        ("a;b 3 5\na;c 4 0\n", "samples", {"b": 5}),
        ("a;worker 3 5\na;c 4\n", "samples", {"worker 3": 5, "c": 4}),
        ("a;f (x/m.py:3) 1\na;f (x/m.py:4) 2\na;f (x/m.py) 4", "samples", {"f (m.py)": 7}),
        ("a;f (x/m.py:3) 1\na;f (y/m.py:3) 2\n", "samples", {"f (x/m.py)": 1, "f (y/m.py)": 2}),
        ('process 7:"a;b";thread (0x7F): T;f (m.py:1) 2\n', "samples", {"f (m.py)": 2}),
        ("<main> - a.rb:9;tax - /v1/a.rb:3; 2\n", "samples", {"tax (a.rb)": 2}),
        ("[main tid=12];A.run_[j] 2\n[main tid=12];A.run_[0] 1\n", "samples", {"A.run": 3}),
        ("a;JS:*f /v1/a.js:1:9_[j] 2\na;JS:~f /v1/a.js:1:9 1\n", "samples", {"f (a.js)": 3}),
        (
            "# austin: 3.7\n# mode: cpu\nP1;T0:2;/a.py:C.f:3 250\n",
            "profile_ns",
            {"C.f (a.py)": 250_000},
        ),
        (
            "# austin: 3.7\n# mode: full\nP1;T2;/a.py:f:3 250,0,-8\n",
            "profile_ns",
            {"f (a.py)": 250_000},
        ),
        (
            "# austin: 3.7\n# mode: memory\nP1;T2;a.py:f:3 64\nP1;T2;a.py:f:3 -8\n",
            "allocated_bytes",
            {"f (a.py)": 64},
        ),
    ],
)
def test_the_dialects_of_folded_stacks(read, text, metric, costs):
    tables = read(text)

    assert (tables.primary, tables.costs()) == (metric, costs)
    assert not any(re.match(r"P\d|process|thread|\[main", s) for s in stacks_of(tables))


def test_periods_are_not_taken_for_numbers_of_samples(read):
    assert not read("a;b 250000\na;c 500000\n").costs("samples")


def test_a_folded_file_that_is_cut_off_says_so(read):
    tables = read(FOLDED + "main;lo")

    assert tables.costs() == read(FOLDED).costs()
    assert ":7: the file ends inside a stack" in tables.messages


def test_speedscope_sums_sampled_and_evented_profiles(read):
    tables = read(SPEEDSCOPE)

    costs = {"main": 2_499_500, "total (cart.rb)": 2_000_000, "tax (cart.rb)": 4_300_500}
    assert tables.costs() == costs
    assert tables.costs("inclusive")["total (cart.rb)"] == 6_000_000
    assert {row["thread"] for row in tables["stacks"]} == {"worker", "loader"}


def test_dotnets_marks_are_no_functions(read):
    names = ["Process64 shop (41)", "Thread (7)", "Shop!Cart.Total()", "CPU_TIME"]
    events = [{"type": "O", "frame": n, "at": "1"} for n in range(4)]
    events += [{"type": "C", "frame": n, "at": "3"} for n in reversed(range(4))]
    part = {"type": "evented", "unit": "milliseconds", "events": events}
    document = {"shared": {"frames": [{"name": name} for name in names]}, "profiles": [part]}

    assert stacks_of(read(json.dumps(document))) == {"Shop!Cart.Total()": 2_000_000}


def test_a_v8_sample_lasts_until_the_next_one_in_time(read):
    tables = read(V8)

    assert tables.costs() == {
        "total (cart.js)": 1_100_000,
        "(anonymous, column 22) (cart.js)": 900_000,
        "(garbage collector)": 1_000_000,
        "(anonymous, column 13) (cart.js)": 1_000_000,
    }
    assert stacks_of(tables)["(top level) (cart.js);total (cart.js)"] == 1_100_000
    assert lines_of(tables)["/srv/v1/cart.js", 6] == 550_000
    assert "3.0 ms of idle time" in tables.messages


def test_v8s_hit_counts_serve_without_samples(read):
    document = {k: v for k, v in json.loads(V8).items() if k not in ("samples", "timeDeltas")}

    assert read(json.dumps(document)).costs()["total (cart.js)"] == round(2 * 56e6 / 6)


def test_pprof_is_leaf_first_with_inlined_frames(read):
    tables = read(pprof())

    assert (tables.primary, tables.figures) == ("cpu", {"cpu": 40_000, "samples": 4})
    assert stacks_of(tables) == {
        "main.main;main.total;main.tax": 30_000,
        "main.main;0xbeef": 10_000,
    }
    assert tables.costs("samples") == {"main.tax": 3, "0xbeef": 1}
    assert lines_of(tables) == {("/src/cart.go", 21): 30_000}
    assert read(pprof((14, 1))).primary == "samples"


def test_pstats_equal_what_pstats_reads(read, tmp_path):
    def walk(depth):
        return sum(walk(depth - 1) for _ in range(2)) if depth else len(json.dumps([depth]))

    with cProfile.Profile() as profiler:
        walk(5)
    profiler.dump_stats(path := tmp_path / "walk.prof")
    stats = pstats.Stats(str(path))

    tables = read(path)

    ((_, calls, own, total, _),) = (v for key, v in stats.stats.items() if key[2] == "walk")
    (row,) = (row for row in tables["costs"] if row["function"] == "walk (test_imports.py)")
    assert (row["calls"], row["self"], row["inclusive"]) == (
        63,
        round(own * 1e9),
        round(total * 1e9),
    )
    assert (calls, tables.figures["calls"]) == (63, stats.total_calls)
    assert stacks_of(tables).total() == tables.figures["profile_ns"]


def test_pstats_stacks_follow_each_callers_share(read):
    stacks = stacks_of(read(pstats_file()))

    assert stacks["<module> (app.py);load (app.py);__init__#1/2 (app.py)"] == 600_000_000
    assert stacks["<module> (app.py);__init__#1/2 (app.py)"] == 200_000_000


def test_namesakes_match_across_folders_and_line_shifts(cli, compared):
    rows = compared(pstats_file(), pstats_file("/other/v2", shift=40, slow=2.0))

    assert {row["culprit"] for row in rows} - {None} == {"__init__#2/2 (app.py)"}
    assert not {"added", "removed"} & {row["verdict"] for row in rows}


def test_the_flame_graph_is_a_diff_of_matched_frames(cli):
    import profmatrix
    from profmatrix.render.report.flames import flame_graphs

    ids = []
    for name, number, weight in (("before", 1, 100), ("after", 2, 300)):
        (cli.folder / name).write_text(f"main;A$$Lambda${number}/0x0{number}.run {weight}\n")
        ids.append(cli.load(name, cli.folder / name)[0].run_id)
    runs = [{"run_id": run, "primary_metric": "samples", "has_stacks": True} for run in ids]

    with profmatrix.open(cli.results) as database:
        (flame,) = flame_graphs(database, [{"baseline": ids[0], "candidate": ids[1]}], runs, 400)

    assert flame["nodes"][2:] == [(2, "A$$Lambda.run", 100, 300)]


@pytest.mark.parametrize("name", SAMPLES)
def test_the_format_is_told_by_content_and_files_add_up(read, name):
    once, twice = read(SAMPLES[name]), read(SAMPLES[name], gzip.compress(SAMPLES[name]))

    assert once.format == twice.format == name
    assert twice.costs() == {function: 2 * cost for function, cost in once.costs().items()}


@pytest.mark.parametrize("text", [FOLDED, SPEEDSCOPE, V8], ids=["folded", "speedscope", "v8"])
def test_windows_line_ends_and_encodings_change_nothing(read, text):
    windows = text.replace("\n", "\r\n")

    assert read(windows.encode("utf-8-sig")) == read(windows.encode("utf-16")) == read(text)


def test_json_formats_do_not_claim_each_others_files(read):
    event = {"ph": "X", "name": "k", "cat": "kernel", "ts": 1, "dur": 1, "pid": 0, "tid": 0}
    chunk = {"ph": "P", "name": "ProfileChunk", "ts": 1, "args": {"cpuProfile": json.loads(V8)}}

    assert read(json.dumps({"traceEvents": [chunk, event]})).format == "chrome-trace"
    assert read(V8.replace('"total"', '"traceEvents"')).format == "cpuprofile"
    assert read(SPEEDSCOPE.replace('"tax"', '"traceEvents"')).format == "speedscope"
    for text, name in ((V8, "cpuprofile"), (SPEEDSCOPE, "speedscope")):
        assert read(json.dumps(json.loads(text), sort_keys=True)).format == name


KEY = marshal.dumps(("a.py", 1, "f"), 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FOLDED.replace(" 50", " many"), ":3: it does not end in a weight"),
        (FOLDED.replace(" 50", " -50"), ":3: the weight is negative"),
        (FOLDED.replace(" 50", " 1,500"), ":3: the commas in 1,500"),
        (FOLDED.replace(" 50", " 9e30"), "too large to add"),
        (SPEEDSCOPE[:-30], "EOF while parsing"),
        (SPEEDSCOPE.replace("[0]]", "[3]]"), "profiles.0: a stack names a frame"),
        (SPEEDSCOPE.replace("[0]]", "[-1]]"), "profiles.0: a stack names a frame"),
        (SPEEDSCOPE.replace("2, 2, 2, 2", "2, 2, 2"), "4 samples, but 3 weights"),
        (SPEEDSCOPE.replace("2, 2, 2, 2", "2, NaN, 2, 2"), "profiles.0.weights.1"),
        (SPEEDSCOPE.replace('"C", "frame": 2', '"C", "frame": 1'), "events.2: it closes"),
        (SPEEDSCOPE.replace('"shared"', '"x": ' + "[" * 100_000), "recursion limit"),
        (
            V8.replace("[2, 3, 7]", "[2, 7]").replace('"children": [5]', '"children": [5, 3]'),
            "node 3 is not below",
        ),
        (V8.replace("7, 6]", "7, 60]"), "samples: there is no node 60"),
        (pprof()[:-3], "cut off or damaged"),
        (pprof((2, proto((1, 99), (2, 1), (2, 1)))), "location 99"),
        (pprof(first=-3), "sample 0: a value is negative"),
        (pstats_file()[:-9], "the file is cut off"),
        (b"{" + KEY + marshal.dumps(compile("1", "", "eval")), "a kind of value ('c')"),
        (b"{" + KEY + b")\x01" * 100_000, "nested too deeply"),
        (b"{" + KEY + b"(\xff\xff\xff\x7f", "a tuple is too long"),
        (b"{" + KEY + b"\xa9\x01r\0\0\0\0", "refers to no earlier"),
        (marshal.dumps({("a.py", 1, "f"): (1, 1, float("nan"), 0.0, {})}), "function f: its entry"),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)) as refused:
        read(content)

    assert refused.value.path.name.startswith("profile")


@pytest.mark.parametrize("name", SAMPLES)
def test_files_past_the_limits_are_refused(read, monkeypatch, name):
    if name == "cprofile":
        monkeypatch.setattr(documents, "MOST_BYTES", 100)
    monkeypatch.setattr(stacks, "MOST_FRAMES", 4)

    with pytest.raises(InputError, match="more than"):
        read(SAMPLES[name])


def test_a_small_file_cannot_stand_for_endless_text(read):
    part = {"type": "sampled", "unit": "none", "samples": [[0] * 30_000], "weights": [1]}
    document = {"profiles": [part], "shared": {"frames": [{"name": "x" * 100_000}]}}

    with pytest.raises(InputError, match="its names, written out"):
        read(json.dumps(document))


def test_stacks_are_whole_however_they_are_batched(read, monkeypatch):
    whole = read(FOLDED)
    monkeypatch.setattr(stacks, "_TEXT_PER_BATCH", 20)

    assert read(FOLDED) == whole


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_damage_gives_sound_rows_or_a_message(read, name, data):
    content = SAMPLES[name]
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 1, 7, 10_000]))
    odd = st.sampled_from([b"\n", b"9" * 30, b"-", b"0", b"null", b"1e400"]) | st.binary(max_size=2)

    try:
        tables = read(content[:start] + data.draw(odd) + content[end:])
    except InputError as error:
        assert error.path
    else:
        assert tables.costs() or tables.messages
        assert sum(tables.costs().values()) == stacks_of(tables).total()


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from("abcd"), max_size=6), st.integers(1, 99)), min_size=1
    )
)
def test_costs_are_the_sums_over_stacks(read, rows):
    rows = [(["main", "run", *frames], weight) for frames, weight in rows]

    tables = read("".join(f"{';'.join(frames)} {weight}\n" for frames, weight in rows))

    for name in ("main", "run", *"abcd"):
        assert tables.costs()[name] == sum(w for frames, w in rows if frames[-1] == name)
        assert tables.costs("inclusive")[name] == sum(w for frames, w in rows if name in frames)
