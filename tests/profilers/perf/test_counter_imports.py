"""GNU time's and perf stat's reports."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat.parse import parse
from support import require_profiler


def values(tables, number=0):
    return {row["metric"]: row["value"] for row in tables["measurements"] if row["round"] == number}


def german(text):
    return re.sub(r"(?<=\d)[.,](?=\d)", lambda mark: ".,"[mark[0] == "."], text)


def decimal_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("stat.txt", str),
        ("stat.txt", german),
        ("stat.txt", lambda text: german(text).replace(".0", "\u202f0").replace("1.2", "1\u202f2")),
        ("stat.txt", lambda text: "\ufeff" + text.replace("\n", "\r\n")),
        ("stat.csv", str),
        ("stat.csv", decimal_commas),
        ("stat.csv", lambda text: decimal_commas(text.replace(",", ";"))),
        ("stat.csv", lambda text: "3 files sorted\n" + text.split("\n", 2)[2]),
        ("stat.json", str),
        ("stat.json", decimal_commas),
    ],
)
def test_every_form_and_locale_gives_the_same_figures(read, sample, name, change):
    rows = read(change(sample(name)))["measurements"]

    figures = {
        row["metric"]: (row["value"], row["unit"], row["running_share"], row["relative_error"])
        for row in rows
        if row["metric"] != "wall_ns"
    }
    assert figures == {
        "task-clock": (1_250_500_000, "ns", 1, 0.005),
        "page-faults:u": (2048, "count", 1, 0.001),
        "cycles:u": (4e9, "count", 0.75, 0.0025),
        "instructions:u": (6e9, "count", 0.5, 0.0005),
        "branches:u": (None, "count", None, None),
        "branch-misses:u": (None, "count", None, None),
        "instructions_per_cycle": (1.5, "ratio", None, None),
    }


def test_hybrid_cores_stay_apart_and_are_weighted_by_their_share(read):
    tables = read(
        "1000,,cpu_core/cycles/,75,75.00,,\n3000,,cpu_core/instructions/,75,75.00,,\n"
        "1000,,cpu_atom/cycles/,25,25.00,,\n1000,,cpu_atom/instructions/,25,25.00,,\n"
    )

    assert values(tables)["cpu_core/instructions_per_cycle/"] == 3
    assert values(tables)["cpu_atom/instructions_per_cycle/"] == 1
    assert values(tables)["instructions_per_cycle"] == 2.5


@pytest.mark.parametrize(
    "parts", [("1.000100000,", "2.000200000,"), ("CPU0,", "CPU1,"), ("S0-D0-C0,2,", "S0-D0-C1,2,")]
)
def test_intervals_and_cpus_are_added_up(read, parts):
    event = "cpu/event=0x3c,umask=0/"
    text = f"{parts[0]}40,,{event},9,100.00,,\n{parts[1]}2,,{event},9,100.00,,\n"

    assert values(read(text)) == {event: 42}


@pytest.mark.parametrize("name", ["stat.txt", "stat.csv", "stat.json"])
def test_each_block_is_a_round(read, sample, name):
    tables = read(sample(name) + sample(name).replace("2048", "4096").replace("2,048", "4,096"))

    assert [values(tables, number)["page-faults:u"] for number in (0, 1)] == [2048, 4096]


@pytest.mark.parametrize(
    "row", ["1.500000 task-clock", "1.500000      task-clock (msec)", "1,500,000      task-clock"]
)
def test_task_clock_is_ns_in_every_version(read, row):
    text = f" Performance counter stats for 'a':\n\n {row}  #    0.793 CPUs utilized\n"

    assert values(read(text)) == {"task-clock": 1_500_000}


def test_a_number_that_nothing_explains_is_refused(read):
    with pytest.raises(InputError, match=r"input.txt:3: 2\.909 could be thousands"):
        read(" Performance counter stats for 'a':\n\n   2.909      page-faults\n")


@given(count=st.integers(0, 2**53), marks=st.sampled_from([",.", ".,", "\u202f,", "'.", " ,"]))
def test_any_count_survives_any_grouping(tmp_path_factory, count, marks):
    path = tmp_path_factory.getbasetemp() / "grouped.txt"
    grouped = f"{count:,}".replace(",", marks[0])
    path.write_text(
        f" Performance counter stats for 'a':\n\n {grouped}      cycles\n\n"
        f" 1{marks[1]}5 seconds time elapsed\n"
    )

    assert parse(Source(path))[0][0].readings[0].value == count


@pytest.mark.parametrize("flags", ["", "-x,", "-j", "-r2", "-r2 -x;", "-I10", "-I10 --summary"])
def test_real_perf_stat_output_imports(read, tmp_path, flags):
    perf, output = require_profiler("perf-stat").path, tmp_path / "stat"
    # Under -I, perf counts nothing for a program that has ended before perf first looks.
    command = [perf, "stat", *flags.split(), "-e", "task-clock", "-o", output, "sleep", "0.3"]
    if subprocess.run(command, capture_output=True).returncode == 129:
        pytest.skip(f"this perf has no {flags}")

    rows = [row for row in read(output)["measurements"] if row["metric"] == "task-clock"]

    assert [(row["unit"], row["value"] > 10_000) for row in rows] == [("ns", True)]


def test_gnu_time_keeps_the_signal_that_its_last_line_hides(read, sample):
    tables = read(sample("time-verbose.txt"))

    assert values(tables) == {
        "user_ns": 61.25e9,
        "system_ns": 0.5e9,
        "wall_ns": 62.03e9,
        "max_rss_bytes": 2 << 20,
    }
    assert tables["facts"]["exit_code"] == -6
    assert "signal 6" in tables["facts"]["failure"]


@pytest.mark.parametrize("flags", [[], ["-p"], ["-v"]])
def test_real_gnu_time_reports_are_rounds(read, tmp_path, flags):
    if not shutil.which("time"):
        pytest.skip("GNU time is not installed")
    for _ in range(2):
        subprocess.run(["time", *flags, "-ao", tmp_path / "t", "sleep", "0.02"], check=True)

    tables = read(tmp_path / "t")

    assert values(tables, 1)["wall_ns"] >= 0.02e9
    assert ("max_rss_bytes" in values(tables)) == (flags != ["-p"])
    assert tables["findings"] == []


def test_the_listed_cases(read, shared):
    stat = read(shared("cases/cpu/perf-stat-decimal-comma.csv"))
    time = values(read(shared("cases/cpu/time-over-an-hour.txt")))

    assert values(stat) == {
        "task-clock": 812.47e6,
        "page-faults": 1305,
        "cycles": 2950114207,
        "instructions": 5104883620,
        "stalled-cycles-backend": None,
        "instructions_per_cycle": 5104883620 / 2950114207,
    }
    assert (time["wall_ns"], time["max_rss_bytes"]) == (7389e9, 5368709120)
    assert values(read(shared("corpus/perf-stat/hybrid-german.txt")))["context-switches"] == 2909


def test_rows_that_a_spreadsheet_regrouped_are_not_lost_silently(read):
    tables = read('"3,555,871",,branches,"13,319,904",83.00,,\n12,,page-faults,999,100.00,,\n')

    assert [row["metric"] for row in tables["measurements"]] == ["page-faults"]
    assert "input.txt:1: this row is cut off or damaged" in str(tables["findings"])


INTERVAL_FORMS = {
    "text": ("#  time  counts unit events\n", "{time} {count}  faults  # 1.0 K/sec\n", " "),
    "csv": ("", "{time}{count},,faults,9,100.00,,\n", ","),
    "json": ("", '{{{time}"counter-value" : "{count}", "event" : "faults"}}\n', ", "),
}


@pytest.mark.parametrize("form", INTERVAL_FORMS)
@pytest.mark.parametrize("summary", [True, False])
def test_a_summary_and_a_second_run_are_not_added_to_the_intervals(read, form, summary):
    title, row, separator = INTERVAL_FORMS[form]
    key = '"interval" : ' if form == "json" else ""
    run = title + "".join(
        row.format(time=f"{key}{second}.000100000{separator}", count=count)
        for second, count in [(1, 40), (2, 2)]
    )
    run += row.format(time="", count=42) if summary else ""

    tables = read('{"counter-value"\n' * (form == "json") + run * 2)

    assert [(row["round"], row["value"]) for row in tables["measurements"]] == [(0, 42), (1, 42)]


@pytest.mark.parametrize(("between", "counts"), [("", [50]), ("# started on Tue\n", [42, 50])])
def test_a_titled_block_replaces_only_the_intervals_of_its_own_run(read, between, counts):
    tables = read(
        f"#  time  counts unit events\n 1.000100000  42  faults  # 1.0 K/sec\n{between}"
        " Performance counter stats for 'app':\n  50  faults\n 1.5 seconds time elapsed\n"
    )

    assert [row["value"] for row in tables["measurements"] if row["metric"] == "faults"] == counts


@pytest.mark.parametrize(
    "row",
    [
        '{"counter-value" : "2000000.500000", "unit" : "", "event" : "task-clock"}',
        "2.000000,,task-clock,9,100.00,,",
    ],
)
def test_a_clock_without_a_unit_is_not_off_by_a_million(read, row):
    assert values(read(row + "\n"))["task-clock"] == pytest.approx(2e6)


def test_top_down_shares_do_not_belong_to_the_counter_above(read):
    tables = read(
        " Performance counter stats for 'app':\n  500  instructions  # 1.5 insn per cycle\n"
        "   TopdownL1   # 20.1 %  tma_backend_bound\n   # 40.5 %  tma_retiring  (88.90%)\n"
        " 1.5 seconds time elapsed\n"
    )

    assert tables["measurements"][0]["running_share"] == 1


def test_several_cgroups_are_not_taken_for_rounds(read):
    tables = read("40,,faults,web,9,100.00,,\n2,,faults,db,9,100.00,,\n")

    assert [row["value"] for row in tables["measurements"]] == [40]
    assert "2 cgroups were counted (web, db)" in tables["findings"][0]["message"]


def test_digits_that_ran_into_the_user_time_are_refused(read):
    report = "0.52user 0.01system 0:00.54elapsed 98%CPU (0avgtext+0avgdata 1544maxresident)k\n"

    assert values(read(f"done{report}"))["user_ns"] == 520e6
    with pytest.raises(InputError, match=r"input\.txt:1: the user time does not fit"):
        read(f"step 12{report}")
