"""`perf script` text."""

import pytest

from profmatrix.errors import InputError


def costs(tables, metric):
    return {
        (row["function"], row["module"]): (row["self"], row["inclusive"])
        for row in tables["costs"]
        if row["metric"] == metric
    }


def test_costs_are_weighed_by_period_and_events_stay_apart(read, sample):
    tables = read(sample("script.txt"))

    assert costs(tables, "cycles") == {
        ("walk", "/opt/app"): (3000, 3000),  # recursion counts once
        ("main", "/opt/app"): (0, 1000),
        ("Pool::run(int)", "/opt/lib (old)/libpool.so"): (3000, 3000),
        ("start_thread", "/lib/libc.so.6"): (0, 3000),
        ("[unknown]", None): (0, 2000),
    }
    assert costs(tables, "page-faults") == {("main", "/opt/app"): (7, 7)}
    assert tables["facts"]["primary_metric"] == "cycles"


def test_stacks_are_per_thread_and_the_short_ones_are_counted(read, sample):
    tables = read(sample("script.txt"))

    stacks = [(row["tid"], row["thread"], row["frames"]) for row in tables["stacks"]]
    assert (101, "pool 2", ["start_thread", "Pool::run(int)"]) in stacks
    assert (100, "app", ["main", "walk", "walk"]) in stacks
    assert "1 of 3 stacks (33%) were cut short" in tables["findings"][0]["message"]


def test_samples_without_stacks_have_no_inclusive_cost(read):
    line = "             app  100 10.0001:   250000 cpu-clock:   5649c1d6 hot+0x11 (/opt/app)\n"

    assert costs(read(line * 2), "cpu-clock") == {("hot", "/opt/app"): (500000, None)}


def test_a_number_in_a_threads_name_is_no_period(read):
    frame = "\n\t 11d6 hot (/opt/app)\n\n"

    tables = read(f"worker 12 4102 cpu-clock: {frame}app 4101 cpu-clock: {frame}")

    assert [(row["thread"], row["tid"], row["value"]) for row in tables["stacks"]] == [
        ("worker 12", 4102, 1),
        ("app", 4101, 1),
    ]


def test_inlined_code_is_its_hosts_own_cost(read):
    tables = read("app 1 1.0: 5 cycles:\n\t 11d6 step (inlined)\n\t 11d6 hot (/opt/app)\n\n")

    assert costs(tables, "cycles") == {("step", "inlined"): (0, 5), ("hot", "/opt/app"): (5, 5)}


def test_a_damaged_frame_is_refused_with_its_line(read, sample):
    with pytest.raises(InputError, match=r"input\.txt:3: not a frame"):
        read(sample("script.txt").replace("1160 walk", "?? walk"))


def test_perfs_binary_file_gets_directions(read):
    with pytest.raises(InputError, match="perf script"):
        read(b"PERFILE2" + bytes(100))


def test_the_listed_case(read, shared):
    tables = read(shared("cases/cpu/perf-script-odd-names.txt"))

    assert costs(tables, "cpu-clock:u") == {
        ("render", "[jit code cache]"): (500000, 500000),
        ("apply(void (*)(int), int)", "/opt/lib/libjob.so"): (250000, 750000),
        ("Table::find(Key const&) const", "/opt/my app/bin/server"): (250000, 250000),
        ("main", "/opt/my app/bin/server"): (0, 1000000),
    }
    assert {row["thread"] for row in tables["stacks"]} == {"[io pool 2]", "worker 12"}


@pytest.mark.parametrize(
    ("head", "tid", "thread"),
    [
        ("pool 2 101 U      10.000100:     500 cycles:", 101, "pool 2"),  # +misc
        (
            "app 101 [003] K  2026-03-03 10:00:00.000100  10.000100:  500 cycles:",
            101,
            "app",
        ),  # +tod
        ("app  10.000100:     500 cycles:", None, "app"),
        ("101  10.000100:     500 cycles:", 101, None),
        ("  10.000100:     500 cycles:", None, None),
        ("pool 2 101     500 cycles:", 101, "pool 2"),
        ("pool 2 101  10.000100:     500", 101, "pool 2"),
    ],
)
@pytest.mark.parametrize("before_frame", ["\n\t", " ", "\n"])
def test_any_choice_of_fields_keeps_the_period(read, head, tid, thread, before_frame):
    address = "401136" if before_frame == "\n" else f"{'401136':>16}"

    tables = read(f"{head}{before_frame}{address} add (/opt/app)\n\n" * 2)

    stacks = [(row["tid"], row["thread"], row["frames"], row["value"]) for row in tables["stacks"]]
    assert stacks == [(tid, thread, ["add"], 1000)]


def test_an_address_of_digits_is_no_period(read):
    tables = read("app 101  10.000100:            401136 add (/opt/app)\n")

    assert costs(tables, "samples") == {("add", "/opt/app"): (1, None)}


@pytest.mark.parametrize(
    "fields",
    [
        "    7ffa3f267c10 table+0x0 (/lib/libc.so.6)     5649c1d611d6 hot+0x11 (/opt/app)",
        "    5649c1d611d6 hot+0x11 (/opt/app) ilen: 7 insn: 48 8b 05 00 00 00 00",
        "    5649c1d611d6 hot+0x11 (/opt/app+0x11d6)",
    ],
)
def test_other_fields_are_no_part_of_a_name(read, fields):
    tables = read(f"app 101 10.000100: 7 page-faults: {fields}\n")

    assert costs(tables, "page-faults") == {("hot", "/opt/app"): (7, None)}


def test_source_lines_and_task_events_change_nothing(read):
    head, host = "app 1 1.000000: 5 cycles:\n", "\t 11d6 hot (/opt/app)\n"
    task = "app 1 0.900000: PERF_RECORD_COMM exec: app:1/1\n"

    annotated = read(f"{task}{head}\t 11d6 step\n  step.h:3 (inlined)\n{host}  :0\n\n")

    assert annotated == read(f"{head}\t 11d6 step (inlined)\n{host}\n")


def test_bare_stacks_are_told_which_field_they_lack(read):
    with pytest.raises(InputError, match="-F must keep"):
        read("\n\t 11d6 hot (/opt/app)\n\t 1200 main (/opt/app)\n\n")


def test_simpleperfs_tabs_read_like_spaces(read):
    tables = read("app\t7 [001] 10.000100:\t\t500 cycles:\n        11d6\thot (/opt/app)\n\n")

    assert costs(tables, "cycles") == {("hot", "/opt/app"): (500, 500)}
