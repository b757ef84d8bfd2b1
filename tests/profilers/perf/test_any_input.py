"""What holds for all five readers."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from profmatrix.errors import InputError

FIXTURES = sorted(Path(__file__).with_name("fixtures").iterdir())
CORPUS = {
    "gnu-time": "time",
    "perf-stat": "perf-stat",
    "perf-script": "perf-record",
    "strace": "strace",
    "ltrace": "ltrace",
}


@pytest.mark.parametrize("folder", CORPUS)
def test_every_file_of_the_corpus_reads(read, shared, folder):
    for path in shared(f"corpus/{folder}").iterdir():
        tables = read(path)
        assert (tables["reader"], bool(tables["measurements"])) == (CORPUS[folder], True), path


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_windows_line_ends_and_encodings_change_nothing(read, path):
    text = path.read_text().replace("\n", "\r\n")

    assert read(text.encode("utf-8-sig")) == read(text.encode("utf-16")) == read(path.read_text())


@pytest.mark.parametrize(
    ("name", "cut_in"),
    [
        ("stat.txt", "000      instructions"),
        ("stat.csv", "000,,instructions"),
        ("stat.csv", "0.00,1.50"),
        ("script.txt", "/libpool"),
        ("stat.json", "instructions"),
        ("time-verbose.txt", "48\n"),
        ("script.txt", "thread+0x5"),
        ("strace.txt", "0020>"),
        ("ltrace.txt", "(8)"),
        ("strace-counts.txt", "ead\n"),
    ],
)
def test_a_cut_off_file_is_read_up_to_the_cut_and_says_so(read, sample, name, cut_in):
    tables = read(sample(name).partition(cut_in)[0])

    assert [row for row in tables["findings"] if row["kind"] == "truncated"]
    assert tables["measurements"]
    assert "max_rss_bytes" not in {row["metric"] for row in tables["measurements"]}
    assert "r" not in {row["function"] for row in tables.get("costs", [])}


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_damage_gives_rows_or_a_message_with_the_file(read, path, data):
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 7, 10_000]))
    odd = st.sampled_from([b"", b"\n", b"9" * 30, b",", b".", b"(", b'"', b"\xff", "²".encode()])

    try:
        tables = read(content[:start] + data.draw(odd) + content[end:])
    except InputError as error:
        assert error.path.name == "input.txt"
    else:
        assert tables.get("measurements") or tables["findings"]
