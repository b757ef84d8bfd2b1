"""Each question about intervals, against its definition."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.analysis.steps.intervals import NONE, Coverage, Nesting, grouped

INTERVALS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 12)), max_size=12)
TIMES = np.arange(35)


def bounds(intervals):
    starts, lengths = np.array(intervals, np.int64).reshape(-1, 2).T
    return starts, starts + lengths


@given(INTERVALS)
def test_coverage_counts_each_moment_once(intervals):
    covered = [any(0 <= time - start < length for start, length in intervals) for time in TIMES]
    coverage = Coverage(*bounds(intervals))
    assert coverage.holds(TIMES).tolist() == covered
    assert coverage.before(TIMES).tolist() == [sum(covered[:time]) for time in TIMES]


@given(INTERVALS)
def test_the_innermost_range_is_the_open_one_begun_last(intervals):
    nesting = Nesting(np.arange(len(intervals)), *bounds(intervals))
    for time, place in zip(TIMES, nesting.innermost(TIMES), strict=True):
        around = [(start, length) for start, length in intervals if 0 <= time - start < length]
        wanted = max(around, key=lambda each: (each[0], -each[1]), default=None)
        assert (None if place == NONE else intervals[nesting.rows[place]]) == wanted


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 2), st.integers(0, 9))))
def test_groups_add_up(rows):
    first, second, values = np.array(rows, np.int64).reshape(-1, 3).T
    keys, sums = grouped([first, second], values)
    assert list(zip(*keys, *sums, strict=True)) == [
        (*key, sum(row[2] for row in rows if row[:2] == key))
        for key in sorted({row[:2] for row in rows})
    ]
