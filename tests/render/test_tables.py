"""Tables, units and names as they are printed."""

import csv
import io
import json
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from profmatrix.render import units
from profmatrix.render.names import short_name, short_names
from profmatrix.render.tables import Column, format_table
from profmatrix.render.terminal import MOST_DRAWN_ROWS

COLUMNS = [
    Column("name", kind="name"),
    Column("total_ns", "total", "duration"),
    Column("verdict"),
    Column("note", priority=1),
]
GEMM = "void ck::gemm<ck::Tile<float, ck::Seq<{}, 4>, std::vector<int>>, true>(float const*, int)"


@pytest.fixture(autouse=True, scope="module")
def eighty_columns():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "80")
        yield


@given(st.text(max_size=200), st.text(max_size=200))
def test_any_text_fits_the_terminal_and_stays_harmless(name, note):
    rows = [{"name": name, "total_ns": 1_240_000, "verdict": "regressed", "note": note}]
    text = format_table(rows, COLUMNS, "table")
    assert max(map(cell_len, text.split("\n"))) <= 80
    assert "1.24 ms" in text and "regressed" in text and "\x1b" not in text


def test_a_name_goes_above_its_row_where_that_makes_the_table_fit():
    figures = {f"column_{n}": 10_000_000 + n for n in range(7)}
    columns = [COLUMNS[0], *(Column(key, kind="raw") for key in figures)]
    rows = [{"name": name, **figures} for name in ("first_kernel_of_the_two", "second")]
    lines = format_table(rows, columns, "table").splitlines()
    assert [lines[0], *lines[1].split()] == [*rows[0]]
    assert lines[3::2] == [row["name"] for row in rows]
    assert lines[4].split() == lines[6].split() == [*map(str, figures.values())]


def test_too_many_columns_are_printed_as_blocks_and_lose_nothing():
    row = {f"column_{n}": 2**62 + n for n in range(12)}
    text = format_table([row], [Column(key, kind="raw") for key in row], "table")
    assert [line.split() for line in text.splitlines()] == [[k, str(v)] for k, v in row.items()]


def test_brackets_and_colons_are_no_markup():
    texts = ["[bold]a[/bold]", "[/x]", ":smile:", "\\[b]"]
    for text in texts:
        lines = format_table([{text: text}], [Column(text)], "table").splitlines()
        assert lines[::2] == [text, text]


@pytest.mark.parametrize("count", [3, MOST_DRAWN_ROWS + 1])
def test_numbers_stay_whole_and_right_aligned_beside_long_names(count):
    rows = [{"name": GEMM.format(n) * 2, "calls": 7 ** (n % 20)} for n in range(count)]
    text = format_table(rows, [COLUMNS[0], Column("calls", kind="count")], "table")
    lines = text.splitlines()[-count:]
    assert [line.split()[-1] for line in lines] == [f"{row['calls']:,}" for row in rows]
    assert len(set(map(len, lines))) == 1 and len(lines[0]) <= 80


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(monkeypatch, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in format_table([{"verdict": "regressed"}], COLUMNS, "table")) == coloured


def test_csv_starts_no_formula_and_keeps_negative_numbers():
    names = ["=1+1", "+cmd", "-x", "@SUM(A1)", "\t=1", " =1"]
    rows = [{"name": name, "total_ns": -5} for name in [*names, "-1.5", 'a,"b"\rc\nd']]
    parsed = list(csv.DictReader(io.StringIO(format_table(rows, COLUMNS, "csv"), newline="")))
    assert [row["name"] for row in parsed] == [*(f"'{n}" for n in names), "-1.5", 'a,"b"\rc\nd']
    assert {row["total_ns"] for row in parsed} == {"-5"}


def test_json_is_exact_and_has_no_nan():
    values = [2**63 - 1, float("nan"), [float("inf")], Decimal(2**70), "x" * 10_000]
    text = format_table([{"name": value} for value in values], COLUMNS, "json")
    assert [row["name"] for row in json.loads(text)] == [2**63 - 1, None, [None], 2**70, values[4]]


def test_markdown_shows_markup_as_text():
    text = format_table([{"name": "<img>|*a* [b](c) _d_ slow_sort\n"}], COLUMNS[:1], "md")
    assert text.splitlines()[2] == r"| &lt;img&gt;\|\*a\* \[b\](c) \_d\_ slow_sort\\x0a |"


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (640, "ns", "640 ns"),
        (97_000, "ns", "97 µs"),
        (999_700, "ns", "1.00 ms"),
        (-1_243_567, "ns", "-1.24 ms"),
        (3_328_599_654, "bytes", "3.10 GiB"),
        (610_235, "count", "610,235"),
        (12_345_678, "count", "12.3 M"),
        (0.012345, "TFLOPS", "0.0123 TFLOPS"),
        (None, "ns", "N/A"),
    ],
)
def test_units(value, unit, text):
    assert units.in_unit(value, unit) == text


def test_names_lose_arguments_then_templates_then_namespaces():
    name = GEMM.format(64)
    assert short_name(name, 200) == name
    assert short_name(name, 40) == "ck::gemm<ck::Tile<…>, true>(…)"
    assert short_name(name, 10) == "gemm<…>(…)"
    assert short_name("bool operator<(Key const&, Key const&)", 20) == "bool operator<(…)"


def test_names_that_differ_deep_inside_stay_apart():
    short = short_names([GEMM.format(64), GEMM.format(128)], 40)
    assert "64" in short[GEMM.format(64)] and "128" in short[GEMM.format(128)]
    assert max(map(len, short.values())) <= 40
