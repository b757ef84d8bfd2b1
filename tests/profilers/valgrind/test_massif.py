"""Massif: made-up files, the corpus, and real valgrind."""

import csv
import re
import subprocess

import pytest

from profmatrix.errors import InputError

GROW = "Pool::grow(void (*)(int)) const"


def peaks(tables):
    return {row["metric"]: row["value"] for row in tables["measurements"]}


def test_the_peak_is_shared_out_to_functions(read, sample):
    tables = read("massif", sample("app.massif"))

    assert {r["function"]: (r["module"], r["self"], r["inclusive"]) for r in tables["costs"]} == {
        GROW: (None, 5_600_000_000, 5_600_000_000),
        "main": (None, 0, 5_890_000_000),
        "[unknown]": ("/opt/lib (old)/libz.so", 390_000_000, 390_000_000),
        "[below massif's threshold]": (None, 10_000_000, 10_000_000),
    }
    stacks = {tuple(row["frames"]): row["value"] for row in tables["stacks"]}
    assert stacks["main", GROW, GROW] == 4_900_000_000
    assert sum(stacks.values()) == peaks(tables)["peak_heap_bytes"] == 6e9
    assert "peak_stack_bytes" not in peaks(tables)


@pytest.mark.parametrize(("unit", "time_ns"), [("ms", 12_000_000), ("i", None), ("B", None)])
def test_only_milliseconds_are_time(read, sample, unit, time_ns):
    text = sample("app.massif").read_text().replace("time_unit: ms", f"time_unit: {unit}")
    heap = [row for row in read("massif", text)["counters"] if row["name"] == "heap_bytes"]

    assert [(row["position"], row["value"]) for row in heap] == [(0, 0), (12, 6e9), (20, 100)]
    assert heap[1]["time_ns"] == time_ns


def test_a_heap_that_outgrows_the_marked_peak_has_a_later_one(read, sample):
    text = sample("app.massif").read_text().replace("heap_B=100", "heap_B=7000000000")
    tables = read("massif", text)

    assert peaks(tables)["peak_heap_bytes"] == 7e9
    assert "has no allocation tree" in tables["findings"][0]["message"]


def test_the_start_of_a_cut_file_is_read_and_said_to_be(read, sample):
    text = sample("app.massif").read_text()
    tables = read("massif", text[: text.index("mem_heap_extra_B=8") + 5])

    assert peaks(tables)["peak_heap_bytes"] == 6e9 and not tables["measurements"][0]["exact"]
    assert tables["findings"][0]["kind"] == "truncated"
    assert ":35: the file is cut off" in tables["findings"][0]["message"]


def test_damage_is_named_with_its_line(read, sample):
    with pytest.raises(InputError, match=r":17: expected a valid `mem_heap_extra_B`"):
        read("massif", sample("app.massif").read_text().replace("extra_B=64", "extra_B=6x"))


@pytest.mark.parametrize("name", ["kate", "ktorrent", "stacks"])
def test_the_corpus_agrees_with_ms_print(read, shared, name):
    path = shared(f"corpus/massif/{name}.massif")
    expected = list(csv.reader(path.with_suffix(".expected.csv").read_text().splitlines()))[1:]
    tables = read("massif", path)
    found = [
        peaks(tables).get(f"peak_{n}_bytes", 0) for n in ("total", "heap", "heap_extra", "stack")
    ]

    assert found == [int(size) for _, size in expected[:4]]
    for label, size in expected[4:5]:
        largest = max(tables["costs"], key=lambda row: row["self"])
        assert largest["function"] in label and largest["self"] == int(size)


def test_a_file_without_a_marked_peak_has_its_largest_snapshot(read, shared):
    assert peaks(read("massif", shared("corpus/massif/no-peak.massif")))["peak_total_bytes"] == 120


def test_a_real_peak_equals_ms_print(profile, work):
    run = profile("massif", work, "heap")
    printed = subprocess.check_output(["ms_print", *run.raw.glob("massif.*")], text=True)
    peak = re.search(r"(\d+) \(peak\)", printed).group(1)
    total, heap = re.search(rf"^ +{peak} +\S+ +(\S+) +(\S+)", printed, re.MULTILINE).groups()

    assert run.figures["peak_total_bytes"] == int(total.replace(",", ""))
    assert run.figures["peak_heap_bytes"] == int(heap.replace(",", "")) == 4_000_000
    assert run.by_function()["allocate"] == 4_000_000
    assert run.by_function("inclusive")["large_table"] == 3_000_000
    assert run.rows("findings") == []


def test_a_peak_that_is_never_freed_is_seen_with_its_allocator(profile, work):
    run = profile("massif", work, "late-peak")

    assert run.figures["peak_heap_bytes"] == run.by_function("inclusive")["large_table"] == 3e6


def test_mapped_memory_gets_a_warning_whose_advice_works(profile, work):
    missed = profile("massif", work, "mmap")
    counted = profile("massif", "--option", "args=--pages-as-heap=yes", work, "mmap")

    assert "50,000,000 bytes with mmap" in missed.output and "--pages-as-heap=yes" in missed.output
    assert counted.figures["peak_heap_bytes"] > 50_000_000
    assert "with mmap" not in counted.output


def test_a_wrappers_larger_heap_is_not_the_programs(profile, work, wrapper):
    script = wrapper(f"{work} mmap\ntrue", shell="/bin/bash")

    assert profile("massif", script).figures["peak_heap_bytes"] == 100


@pytest.mark.parametrize("profiler", ["massif", "memcheck"])
def test_a_static_program_is_refused(profile, build_work, profiler):
    assert "linked statically" in profile(profiler, build_work("-static"), fails=True).output
