"""Whatever happens to a file, its reader gives rows or an InputError."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError

READERS = {
    "app.callgrind": "callgrind",
    "app.cachegrind": "callgrind",
    "app.massif": "massif",
    "memcheck.xml": "memcheck",
    "hotspots.csv": "vtune",
    "opreport.txt": "oprofile",
    "opreport.xml": "oprofile",
}
INSERTS = [b"", b"\n", b" ", b"-", b"9" * 18, b"9" * 30, b"\xff", b"\0", b"(", b"'", b'"', b"<"]


@pytest.mark.parametrize("name", READERS)
@given(
    edits=st.lists(
        st.tuples(st.randoms(use_true_random=True), st.sampled_from(INSERTS)),
        min_size=1,
        max_size=3,
    )
)
def test_damage_gives_whole_numbers_or_a_message(read, sample, name, edits):
    data = sample(name).read_bytes()
    for random, insert in edits:
        at = random.randrange(len(data) + 1)
        data = data[:at] + insert + data[at + random.choice([0, 1, 9, 80]) :]

    with suppress(InputError):
        for row in read(READERS[name], data).get("costs", []):
            assert row["function"] is not None and isinstance(row["self"], int)


@pytest.mark.parametrize(("name", "reader"), READERS.items())
def test_import_tells_the_format_from_the_content(cli, sample, name, reader):
    (cli.folder / "profile").write_bytes(sample(name).read_bytes())

    assert [run.profiler for run in cli.load("build", cli.folder / "profile")] == [reader]
