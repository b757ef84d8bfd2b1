"""strace's and ltrace's files."""

import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.profilers.common.calls import lines
from profmatrix.profilers.common.source import Source

MIDNIGHT = 86_400 * 10**9


def calls(tables):
    return sorted(
        (row["name"], row["tid"], row["start_ns"], row["end_ns"] - row["start_ns"], row["error"])
        for row in tables["spans"]
    )


def totals(tables):
    return {row["function"]: (row["calls"], row["self"], row["errors"]) for row in tables["costs"]}


@pytest.mark.parametrize("piece", [1, 200, 1 << 20])
def test_split_calls_errors_and_midnight(read, sample, monkeypatch, piece):
    monkeypatch.setattr(lines, "PIECE_CHARACTERS", piece)

    tables = read(sample("strace.txt"))

    assert calls(tables) == [
        ("clone", 200, MIDNIGHT - 600_000, 200_000, None),
        ("execve", 200, MIDNIGHT - 1_000_000, 300_000, None),
        ("openat", 200, MIDNIGHT + 200_000, 20_000, "ENOENT"),
        ("read", 201, MIDNIGHT - 500_000, 1_000_000, "ERESTARTSYS"),
        ("write", 200, MIDNIGHT + 100_000, 10_000, None),
    ]
    assert {row["pid"] for row in tables["spans"]} == {200}
    assert [(row["kind"], row["count"]) for row in tables["findings"]] == [("dropped", 1)]


def test_ltrace_nests_within_each_thread(read, sample):
    tables, start = read(sample("ltrace.txt")), 1772532000 * 10**9

    assert tables["reader"] == "ltrace"
    assert calls(tables) == [
        ("operator new(unsigned long)", 300, start + 700_000, 70_000, None),
        ("qsort", 300, start + 100_000, 500_000, None),
        ("qsort", 300, start + 200_000, 200_000, None),
        ("qsort", 301, start + 250_000, 400_000, None),
        ("write", 300, start + 800_000, 30_000, None),
    ]
    assert tables["spans"][-1]["kind"] == "syscall"


def test_a_trace_on_stderr_with_the_programs_output_in_it(read):
    tables = read(
        '     0.000000 write(1, "hi\\n", 3hi\n) = 3 <0.000010>\n'
        "     0.000100 clone(child_stack=NULL, flags=SIGCHLDstrace: Process 8 attached\n"
        " <unfinished ...>\n"
        "[pid     7]      0.000100 <... clone resumed>) = 8 <0.000020>\n"
        "[pid     7]      0.000100 wait4(-1,  <unfinished ...>\n"
        "the child says goodbye\n"
        "[pid     8]      0.000100 +++ exited with 0 +++\n"
        "     0.000100 <... wait4 resumed>NULL, 0, NULL) = 8 <0.000200>\n"
    )

    assert calls(tables) == [
        ("clone", 7, 100_000, 20_000, None),
        ("wait4", 7, 300_000, 200_000, None),
        ("write", None, 0, 10_000, None),
    ]
    assert "input.txt:7: not strace's output" in tables["findings"][0]["message"]


def test_without_durations_calls_are_only_counted(read, sample):
    tables = read(re.sub(r" <[\d.]+>\n", "\n", sample("strace.txt")))

    assert {row["end_ns"] for row in tables["spans"]} == {None}
    assert {row["metric"] for row in tables["costs"]} == {"calls"}
    assert totals(tables)["openat"] == (1, 1, 1)


def test_without_start_times_durations_still_add_up(read, sample):
    tables = read(re.sub(r"\d\d:\S+ ", "", sample("strace.txt")))

    assert totals(tables) == totals(read(sample("strace.txt")))
    assert any("end to end" in row["message"] for row in tables["findings"])


@pytest.mark.parametrize("mark", ".,")
def test_a_count_table_is_costs(read, sample, mark):
    tables = read(sample("strace-counts.txt").replace(".", mark))

    assert totals(tables) == {"openat": (12, 3_000_000, 2), "read": (8, 1_000_000, 0)}


def test_a_count_table_that_lost_a_row_is_refused(read, sample):
    with pytest.raises(InputError, match=r"input\.txt:5: the rows above add up to 12"):
        read(re.sub(".* read\n", "", sample("strace-counts.txt")))


@given(
    events=st.lists(st.tuples(st.integers(1, 3), st.sampled_from("ab")), min_size=1, max_size=30),
    closing=st.randoms(use_true_random=False),
    piece=st.integers(100, 2000),
)
def test_pairing_equals_a_stack_for_each_thread(tmp_path_factory, events, closing, piece):
    text, stacks, expected = "1 1772532000.000000 z() = 0 <0.000001>\n", defaultdict(list), [(1, 0)]
    for now, (tid, name) in enumerate(events, 1):
        text += f"{tid} 1772532000.{now:06} "
        if stacks[tid] and closing.random() < 0.6:
            name, start = stacks[tid].pop()
            text += f"<... {name} resumed> ) = 0 <0.{now - start:06}>\n"
            expected.append((now - start, start))
        else:
            stacks[tid].append((name, now))
            text += f"{name}(0 <unfinished ...>\n"
    path = tmp_path_factory.getbasetemp() / "nested.txt"
    path.write_text(text)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "PIECE_CHARACTERS", piece)
        items = list(profilers.reader("ltrace").read([Source(path)]))

    spans = [row for b in items[:-1] if b.table == "spans" for row in b.data.to_pylist()]
    found = [((s["end_ns"] - s["start_ns"]) // 1000, s["start_ns"] % 10**9 // 1000) for s in spans]
    assert sorted(found) == sorted(expected)


def test_the_listed_case(cli, shared):
    cli.load("case", shared("cases/cpu/strace-split-calls.txt"))

    summary = {row["name"]: (row["calls"], row["total_ns"]) for row in cli.json("summary", "case")}

    assert summary == {"read": (2, 1300000), "write": (2, 50000), "close": (1, 5000)}
    assert cli.sql("SELECT start_ns FROM spans WHERE tid = 510 AND name = 'read'") == [
        {"start_ns": 1741079702000200000}
    ]
    assert cli.sql("SELECT kind, count FROM findings") == [{"kind": "dropped", "count": 4}]


def test_a_count_table_with_wall_time_columns(read):
    tables = read(
        "    calls syscall   wall-total     seconds\n--------- ------- ----------- -----------\n"
        "       24 mmap        0.001332    0.000010\n--------- ------- ----------- -----------\n"
        "       24 total       0.001332    0.000010\n"
    )

    assert (totals(tables), tables["findings"]) == ({"mmap": (24, 1_332_000, None)}, [])
