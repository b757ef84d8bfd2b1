import csv
import errno
import io
import mmap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.delimited import (
    Column,
    blocks,
    find_header,
    plain_rows,
    read_batches,
)
from profmatrix.profilers.common.source import Source

COLUMNS = {"name": Column("Name"), "start": Column("Start", "time")}
# A text whose inner line looks like a whole row is refused, if a block happens to end there.
NAMES = (
    st.text('ab<>, ;"\né', min_size=1)
    .filter(lambda name: all(line.count(",") < 2 for line in name.split("\n")[1:-1]))
    .map(lambda name: f"x{name}x")
)
PLAIN_NAMES = st.text("ab<>, é", max_size=40).map(lambda name: f"x{name}x")
TIMES = st.integers(0, 2**63 - 1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("delimited") / "a.csv"

    def rows_of(content, block_bytes):
        path.write_bytes(b"Name,Other,Start\n" + content)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
            tables = read_batches(find_header(Source(path), lambda keys: "start" in keys), COLUMNS)
            return [tuple(row.values()) for table in tables for row in table.to_pylist()]

    return rows_of


def written(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows((name, "", start) for name, start in rows)
    return output.getvalue().encode()


@given(st.lists(st.tuples(NAMES, TIMES)), st.integers(1, 300), st.booleans())
def test_any_rows_come_back_whatever_the_block_size(read, rows, block_bytes, quote_all):
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    assert read(written(rows, quoting=quoting), block_bytes) == rows


@given(st.lists(st.tuples(PLAIN_NAMES, TIMES), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_the_c_parser_takes_plain_rows(rows, ending):
    block = written(rows, lineterminator=ending)
    arrays = plain_rows.parse_plain_rows(block, ",", 3, {0: "text", 2: "time"})
    assert list(zip(arrays[0].to_pylist(), arrays[2].to_pylist(), strict=True)) == rows


@given(st.lists(st.sampled_from([b"a", b"7", b",", b'"', b"\n", b"\r", b" ", b"\xff", b"x,,1\n"])))
def test_any_bytes_give_rows_or_an_error_with_a_line(read, pieces):
    try:
        rows = read(b"".join(pieces), 8)
    except InputError as error:
        assert error.place >= 2
    else:
        assert all(start is None or start >= 0 for _, start in rows)


def test_an_error_deep_in_a_file_has_its_line(read):
    rows = [("kernel", start) for start in range(10_000, 30_000)]
    assert read(written(rows).rstrip(), 100_000) == rows
    with pytest.raises(InputError, match=":15002: Start 'x'"):
        read(written(rows).replace(b",25000", b",x"), 10_000)


def test_large_files_are_read_without_a_compiler(read, monkeypatch):
    monkeypatch.setattr(plain_rows, "load_library", lambda: None)
    rows = [("kernel", start) for start in range(100)]
    assert read(written(rows), 200) == rows


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("9007199254740993.4", 9007199254740993),
        ("9.007199254740993E+15", 9007199254740993),
        ("1.234.567", 1234567),
        ("1\u00a0234", 1234),
        ("0x10", 16),
        ("N/A", None),
    ],
)
def test_whole_numbers_are_exact(cell, value):
    assert cells.integer(cell) == value


def test_a_comma_that_could_be_either_is_refused():
    assert cells.decimal("1,234", ";") == cells.decimal("1,2340", ",") == 1.234
    with pytest.raises(ValueError, match="ambiguous"):
        cells.decimal("1,234", ",")


def test_a_file_system_that_cannot_map_gives_the_same_rows(read, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENODEV, "No such device")

    data = b"".join(b'"line\n%d",,%d\n' % (n, n) for n in range(50))
    mapped = read(data, 64)
    monkeypatch.setattr(mmap, "mmap", refuse)
    assert len(mapped) == 50
    assert read(data, 64) == mapped
