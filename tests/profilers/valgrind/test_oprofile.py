"""opreport's text and XML, and the collector against stand-ins."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from profmatrix.errors import InputError

SOLVE = "solve(int, char const*)"


def own(tables, metric="cpu_clk_unhalted"):
    rows = (row for row in tables["costs"] if row["metric"] == metric)
    return {(row["function"], row["module"]): (row["samples"], row["self"]) for row in rows}


def test_text_counts_only_a_blocks_own_row(read, sample):
    tables = read("oprofile", sample("opreport.txt"))

    assert own(tables) == {
        (SOLVE, "my app"): (900, 90_000_000),
        ("[unknown]", "libwith-a-very-long-name.so.1.2.3"): (99, 9_900_000),
        ("[unknown]", "[kernel]"): (1, 100_000),
    }
    assert own(tables, "llc_misses")[SOLVE, "my app"] == (3, 18_000)


def test_xml_skips_totals_and_callers(read, sample):
    tables = read("oprofile", sample("opreport.xml"))

    assert own(tables) == {
        (SOLVE, "/opt/my app"): (900, 90_000_000),
        ("memcpy", "/lib/libc.so.6"): (100, 10_000_000),
    }
    assert own(tables, "llc_misses") == {(SOLVE, "/opt/my app"): (3, 18_000)}


def test_missing_rows_are_noticed_from_the_shares(read, sample):
    text = sample("opreport.txt").read_text().partition("\n99 ")[0]

    assert "hold 90% of the samples" in read("oprofile", text)["findings"][0]["message"]


@pytest.mark.parametrize(
    ("name", "end", "said"),
    [
        ("opreport.txt", "25.0000", ":10: expected samples.*cut off"),
        ("opreport.txt", " count 6000", ":3: expected `Counted"),
        ("opreport.txt", "samples  %", ":3: this report lists no symbols"),
        ("opreport.xml", "</symboltable>", ":29: the XML is cut off"),
    ],
)
def test_a_cut_is_named_with_its_line(read, sample, name, end, said):
    with pytest.raises(InputError, match=said):
        read("oprofile", sample(name).read_text().partition(end)[0].rstrip())


@pytest.mark.parametrize(
    ("name", "samples", "percent"),
    [("symbols.txt", 21014, 98.4447), ("callgraph.txt", 60789, 53.4352)],
)
def test_the_corpus_texts_give_opreports_shares(read, shared, name, samples, percent):
    counts = [
        row["samples"] for row in read("oprofile", shared(f"corpus/oprofile/{name}"))["costs"]
    ]

    assert max(counts) == samples
    assert round(100 * samples / sum(counts), 4) == percent


def test_the_corpus_xml_adds_up_to_its_modules_totals(read, shared):
    path = shared("corpus/oprofile/callgraph.edited.xml")
    root = ElementTree.parse(path)
    counts = [*root.iterfind("binary/module/count"), *root.iterfind("binary/symbol/count")]
    total = sum(int(count.text) for count in counts)

    assert sum(row["self"] for row in read("oprofile", path)["costs"]) == total


def test_operf_runs_in_the_c_locale_and_the_program_in_the_users(profile, stand_ins):
    environment = {**stand_ins, "LC_ALL": "C.UTF-8"}
    program = ["sh", "-c", 'test "$LC_ALL" = C.UTF-8']
    run = profile("oprofile", "--option", "args=-e llc_misses:6000", *program, env=environment)
    given = json.loads(Path(stand_ins["STAND_IN_LOG"]).read_text())

    assert (given["e"], given["locale"]) == ("llc_misses:6000", "C")
    assert run.by_function("samples")["memcpy"] == 100


def test_the_programs_status_is_the_runs(profile, stand_ins):
    run = profile("oprofile", "sh", "-c", "exit 7", env=stand_ins, fails=True)

    assert run.rows("runs")[0]["exit_code"] == 7


def test_attaching_ends_operf_and_reports(profile, stand_ins):
    run = profile("oprofile", "--pid", os.getpid(), "--duration", 3, env=stand_ins)

    assert json.loads(Path(stand_ins["STAND_IN_LOG"]).read_text())["pid"] == os.getpid()
    assert SOLVE in run.by_function()


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("STAND_IN_REFUSES", "perf_event_paranoid"), ("STAND_IN_NO_SAMPLES", "found no samples")],
)
def test_an_empty_profile_is_a_failure_with_its_cause(profile, stand_ins, trouble, said):
    assert said in profile("oprofile", "true", env={**stand_ins, trouble: "1"}, fails=True).output
