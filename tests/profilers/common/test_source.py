"""The bound on a line, which every reader of text gets from its source."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix import InputError
from profmatrix.profilers.common import source as sources

LIMIT = 1 << 20
ENDLESS = 3 * LIMIT


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setattr(sources, "LONGEST_LINE_BYTES", LIMIT)


def read(path):
    with sources.Source(path).open_text(newline="") as file:
        return file.read()


@pytest.mark.parametrize(
    ("start", "filling"),
    [
        ("12:00:00.000001 getpid() = 1 <0.000001>\n" * 2, "a,"),
        ("[pid 7] getpid() = 1\n" * 2, "a,"),
        ("real 1.00\nuser 1.00\nsys 0.00\n", "\0"),
        ('{"counter-value" : "1", "event" : "cycles", "pcnt-running" : 100.00}\n' * 2, "a,"),
    ],
    ids=["strace", "strace -f", "time", "perf stat"],
)
def test_an_endless_line_is_refused_with_its_number(cli, start, filling):
    path = cli.folder / "profile.gz"
    path.write_bytes(gzip.compress((start + filling * ENDLESS).encode(), 1))
    line = start.count("\n") + 1

    with pytest.raises(InputError, match=rf"profile.gz:{line}: .*longer than 1 MiB"):
        cli.load("x", path)


@pytest.mark.parametrize(
    "text",
    ['{"a": [' + "1," * ENDLESS + "1]}", '[{"a": 1}' + ",{}" * ENDLESS + "]", "a\r" * ENDLESS],
    ids=["object", "array", "CR"],
)
def test_json_may_be_one_line_and_any_line_end_counts(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())

    assert len(read(tmp_path / "file")) == len(text)


def test_an_endless_value_in_json_is_refused(tmp_path):
    (tmp_path / "file").write_text('{"frames": [\n{"name": "' + "a" * ENDLESS)

    with pytest.raises(InputError, match="file:2: a value in this line is longer"):
        read(tmp_path / "file")


@given(st.text(min_size=1, max_size=9), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_text_comes_through_whole_wherever_blocks_end(tmp_path_factory, line, encoding):
    path, text = tmp_path_factory.getbasetemp() / "lines", f"{line}\n" * 40_000
    path.write_bytes(text.encode(encoding))

    assert [read(path)] == [text]
