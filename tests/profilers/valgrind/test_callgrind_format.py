"""The callgrind format, on made-up files and on the corpus."""

import csv
import gzip
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.callgrind import lines

APP, LIBC = "/opt/my app/app", "/lib/libc.so.6"


@pytest.fixture(scope="module")
def app(sample):
    return sample("app.callgrind").read_text()


def costs(tables, metric="Ir"):
    return {
        row["function"]: (row["module"], row["self"], row.get("inclusive"), row.get("calls"))
        for row in tables["costs"]
        if row["metric"] == metric
    }


def totals(tables):
    return {row["metric"]: row["value"] for row in tables["measurements"]}


def test_costs_merge_recursion_without_counting_it_twice(read, app):
    tables = read("callgrind", app)

    assert costs(tables) == {
        "(below main)": (APP, 5, 1000, 0),
        "main": (APP, 95, 995, 1),
        "walk": (APP, 800, 800, 17),
        "strlen": (LIBC, 100, 100, 4),
    }
    assert costs(tables, "Dr")["walk"] == (APP, 50, 50, 17)
    assert totals(tables) == {"Ir": 1000, "Dr": 70}
    assert all(row["exact"] for row in tables["measurements"])
    assert "findings" not in tables


def test_inlined_lines_keep_their_file_and_their_host_function(read, app):
    rows = [row for row in read("callgrind", app)["line_costs"] if row["function"] == "main"]

    assert {(row["file"], row["line"]): row["self"] for row in rows} == {
        ("app.c", 10): 20,
        ("app.c", 11): 30,
        ("inlined.h", 70): 40,
        ("inlined.h", 69): 5,
    }


def test_a_called_module_holds_for_one_call(read, app):
    edges = {
        (row["caller"], row["callee"]): (row["callee_module"], row["calls"], row["inclusive"])
        for row in read("callgrind", app)["call_edges"]
    }

    assert edges["main", "strlen"] == (LIBC, 4, 100)
    assert edges["main", "walk"] == (APP, 2, 800)
    assert edges["walk", "walk"] == (APP, 15, 500)


def test_a_call_without_cost_does_not_lend_its_module_to_the_next(read):
    text = "events: Ir\nob=a\nfn=f\n1 1\ncob=b\ncfn=idle\ncfn=g\ncalls=1 2\n1 5\nfn=g\n2 5\n"

    assert costs(read("callgrind", text))["g"] == ("a", 5, 5, 1)


def test_calling_contexts_merge_but_lifetimes_are_part_of_a_name(read):
    text = "events: Ir\nfn=f'main\n1 1\nfn=f'2'f'main\n1 2\nfn=<Map<'a>>::get\n1 4\n"

    assert {name: row[1] for name, row in costs(read("callgrind", text)).items()} == {
        "f": 3,
        "<Map<'a>>::get": 4,
    }


def test_cachegrind_has_no_calls_to_report(read, sample):
    tables = read("callgrind", sample("app.cachegrind"))

    assert costs(tables) == {"main": (None, 95, None, None), "[unknown]": (None, 5, None, None)}
    assert totals(tables) == {"Ir": 100, "I1mr": 2, "Dr": 7}


def test_parts_add_up_in_one_file_or_in_several(read, app):
    again = app.replace("walk", "crawl")
    combined, apart = read("callgrind", app + again), read("callgrind", app, again)

    assert totals(combined) == totals(apart) == {"Ir": 2000, "Dr": 140}
    assert costs(combined) == costs(apart)
    assert costs(apart)["crawl"] == costs(apart)["walk"] == (APP, 800, 800, 17)


def test_the_empty_file_beside_a_threads_profiles_is_accepted(cli, app):
    for name, text in {"out.7": "", "out.7-01": app, "out.7.1-02": app}.items():
        (cli.folder / name).write_text(text)

    cli.load("threads", *cli.folder.glob("out.*"))

    assert cli.sql("SELECT value FROM measurements WHERE metric = 'Ir'") == [{"value": 2000}]


def test_system_time_becomes_nanoseconds(read):
    text = "event: sysTime : sysTime (elapsed ms)\nevents: Ir sysTime\nfn=f\n1 10 3\ntotals: 10 3\n"

    assert read("callgrind", text)["measurements"][1] == {
        "round": 0,
        "metric": "sysTime",
        "unit": "ns",
        "value": 3e6,
        "exact": False,
    }


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: "\n" + text.rstrip(),
    ],
    ids=["windows", "utf-16", "gzip", "loose ends"],
)
def test_other_ways_to_save_a_file(read, app, saved):
    assert read("callgrind", saved(app)) == read("callgrind", app)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("+4 +1 30", "+4 +1 3o", 30, "Ir is not a whole number"),
        ("+4 +1 30", "+4 +1 99999999999999999999", 30, "below 2^63"),
        ("+4 +1 30", "+4 +x 30", 30, "the line number"),
        ("+4 +1 30", "+4 +1 30 1 1", 30, "up to 2 costs"),
        ("+4 +1 30", "hello", 30, "not a line of the callgrind format"),
        ("fn=(4)\n", "fn=(44)\n", 41, "(44) has not been given a name"),
        ("cfn=(4) walk", "cfn=(3) walk", 33, "already stands for another name"),
        ("calls=2 ", "calls=two ", 34, "the number of calls"),
        ("version: 1", "version: 2", 2, "only version 1"),
    ],
)
def test_damage_is_named_with_its_line(read, app, old, new, line, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        read("callgrind", app.replace(old, new))

    assert error.value.place == line


@pytest.mark.parametrize("name", ["app.callgrind", "app.cachegrind"])
def test_no_cut_gives_a_smaller_profile(read, sample, name):
    text = sample(name).read_text()
    whole = totals(read("callgrind", text))

    for end in range(text.index("events:") + 9, len(text), 7):
        try:
            assert totals(read("callgrind", text[:end])) == whole
        except InputError as error:
            assert "cut off" in error.cause and isinstance(error.place, int)


def test_totals_that_disagree_are_not_called_exact(read, app):
    tables = read("callgrind", app.replace("totals: 1000", "totals: 1200"))

    assert "add up to 1000 70" in tables["findings"][0]["message"]
    assert not tables["measurements"][0]["exact"]


@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["f", "g(int)", "h"]),
            st.sampled_from(["a.c", "b.h"]),
            st.integers(1, 30),
            st.integers(1, 2**54),
            st.booleans(),
        ),
        min_size=1,
        max_size=40,
    ),
    block_bytes=st.sampled_from([8, 60, 1 << 20]),
)
def test_compression_and_block_size_change_nothing(read, rows, block_bytes):
    text, ids, last, expected = ["events: Ir"], {}, 0, Counter()
    for function, file, line, cost, is_relative in rows:
        for key, name in (("fl", file), ("fn", function)):
            spelled = "" if name in ids else f" {name}"
            text.append(f"{key}=({ids.setdefault(name, len(ids))}){spelled}")
        relative = f"{line - last:+}" if line != last else "*"
        text.append(f"{relative if is_relative else hex(line)} {cost}")
        last = line
        expected[function, file, line] += cost

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block_bytes)
        found = read("callgrind", "\n".join(text))["line_costs"]

    assert {(row["function"], row["file"], row["line"]): row["self"] for row in found} == expected


@pytest.mark.parametrize(
    "name",
    ["branch-sim.cachegrind", "date-1.callgrind", "date-2.callgrind", "instr-line.callgrind"],
)
def test_the_corpus_agrees_with_callgrind_annotate(read, shared, name):
    path = shared(f"corpus/callgrind/{name}")
    expected, found = Counter(), Counter()
    for row in csv.DictReader(path.with_suffix(".expected.csv").read_text().splitlines()):
        expected[row["name"].removesuffix("'2")] += int(row["self"])
    for row in read("callgrind", path)["costs"]:
        found[row["function"]] += row["self"] * (row["metric"] == "Ir")

    assert found.most_common(len(expected)) == expected.most_common()


def test_contexts_that_are_spelled_with_ids_get_their_names(read):
    tables = read(
        "callgrind",
        "events: Ir\nfn=(1) main\nfn=(2) walk\nfn=(3) (2)'(1)\n1 10\n"
        "cfn=(4) (2)'2'(1)\ncalls=1 1\n1 5\nfn=(4)\n1 5\nfn=(1)\n1 100\n",
    )

    assert costs(tables) == {"main": (None, 100, 100, 0), "walk": (None, 15, 15, 1)}


def test_a_module_that_is_never_named_is_unknown(read):
    tables = read("callgrind", "events: Ir\nob=(8)\nfn=(1) stub\n1 10\n")

    assert costs(tables) == {"stub": (None, 10, None, None)}
