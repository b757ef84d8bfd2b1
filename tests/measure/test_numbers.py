"""A metric's regex gets the whole number, or says why not."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.measure.numbers import caught_number

NARROW, WIDE = r"([0-9.]+) MB/s", r"([0-9.,]+) MB/s"


def read(regex, text, locale="C"):
    return caught_number(re.search(regex, text, re.MULTILINE), locale)


@pytest.mark.parametrize(
    ("regex", "text", "value"),
    [
        (NARROW, "pass 3: 900.5 MB/s", 900.5),
        (NARROW, "1.5e+03 MB/s", 1500),
        (NARROW, "a, 200 MB/s", 200),
        (NARROW, "run-200 MB/s", 200),
        (NARROW, "core1:200 MB/s", 200),
        (NARROW, "4 90 MB/s", 90),
        (NARROW, "gain -20 MB/s", -20),
        (r".*([0-9.]+) MB/s", "at 250 MB/s", 250),
        (r"took (\d+)", "took 12.5 s", 12.5),
        (r"took ([\d.,]+)", "took 12.5, then", 12.5),
        (r"took ([\d.]+)", "took 12.", 12),
        (r"^\d+ (\d+)", "4 200", 200),
        (r"^sort,\d+,(\d+),", "sort,1,200,3", 200),
        (WIDE, "1,200 MB/s", 1200),
        (WIDE, "1,200,000.5 MB/s", 1200000.5),
        (WIDE, "1.200,5 MB/s", 1200.5),
        (WIDE, "12,5 MB/s", 12.5),
        (WIDE, "0,900 MB/s", 0.9),
        (r"([0-9 ]+) MB/s", "at 1 200 MB/s", 1200),
    ],
)
def test_the_whole_number_is_read(regex, text, value):
    assert read(regex, text) == value


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        *((NARROW, f"1{mark}200 MB/s") for mark in ",'_ \u202f"),
        (NARROW, "12,5 MB/s"),
        (r".*?([0-9.]+) MB/s", "at 1,200 MB/s"),
        (r"rate: (\d+)", "rate: 1,200"),
        (r"([0-9.]+) elapsed", "1:05.3 elapsed"),
    ],
)
def test_a_part_of_a_number_is_refused(regex, text):
    with pytest.raises(ValueError, match="part of what looks like one number"):
        read(regex, text)


def test_an_ambiguous_comma_is_named():
    assert read(WIDE, "1,200 MB/s", "en_GB.UTF-8") == 1200
    with pytest.raises(ValueError, match="thousands or decimals"):
        read(WIDE, "1,200 MB/s", "de_DE.UTF-8")


@given(
    st.floats(-1e9, 1e9),
    st.sampled_from([",.2f", "_.1f", ".3e", ".2f", ",.0f"]),
    st.sampled_from([NARROW, WIDE, r"(\d+) MB/s", r"at (-?\d+)", r"(\S+) MB/s"]),
)
def test_a_number_is_never_read_as_another(number, style, regex):
    text = format(number, style)
    try:
        value = read(regex, f"at {text} MB/s")
    except ValueError:
        return
    assert value == float(text.replace(",", ""))
