"""Puts one file's events and their patterns together as spans."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from profmatrix.profilers.chrome_trace.events import LIMIT, Lanes, Row, describe, lane_of, text_of
from profmatrix.profilers.chrome_trace.ranges import matched_ranges
from profmatrix.profilers.chrome_trace.scanning import (
    ABSENT,
    CORRELATION,
    DURATION,
    OUT_OF_RANGE,
    PATTERN,
    START,
    Scanner,
)
from profmatrix.store.batches import Batch, arrow_type

_PATTERNS_PER_TABLE = 16_384
_SPANS_PER_BATCH = 120_000
# What a pattern has besides its span's columns. `lane` and `label` number those of begins and ends.
_WORKING = {"phase": pa.string(), "dropped": pa.string(), "lane": pa.int64(), "label": pa.int64()}


class Spans:
    """Raises OverflowError where a time is out of range."""

    def __init__(self, scanner: Scanner, base_ns: int) -> None:
        self.dropped: Counter[str] = Counter()  # by cause
        self.untimed: Counter[str] = Counter()  # by kind
        self._patterns = _pattern_table(scanner)
        self._events = scanner.events()
        self._count(self.dropped, "dropped", self._events[:, PATTERN])
        self._events[self._of_events(self._having("phase", "i", "I")), DURATION] = 0
        is_span = self._of_events(self._has("kind")) & ~self._close_ranges()
        self._is_kept = self._timed(is_span, base_ns)
        self.is_empty = not self._is_kept.any()
        self.has_device_work = bool((self._is_kept & self._is_work()).any())

    def batches(self, rank: int | None) -> Iterator[Batch]:
        """Hosts' and devices' spans apart, since the first have few columns."""
        patterns = self._patterns.drop_columns([*_WORKING, "start_ns", "end_ns"])
        on_device = self._has("device") | self._having("kind", "kernel", "copy")
        # A kernel's own `pid` is its device; its process is the one that made the calls.
        callers = patterns["pid"].filter(self._having("kind", "api")).unique()
        if len(callers) == 1:
            pids = pc.if_else(on_device & ~self._has("pid"), callers[0], patterns["pid"])
            patterns = patterns.drop_columns("pid").append_column("pid", pids)
        for chosen in (on_device, ~on_device):
            names = [n for n in patterns.column_names if (chosen & self._has(n)).any()]
            table = patterns.select(sorted({"pid", *names}))
            numbers = np.flatnonzero(self._is_kept & self._of_events(chosen))
            for start in range(0, len(numbers), _SPANS_PER_BATCH):
                yield _batch(table, self._events[numbers[start : start + _SPANS_PER_BATCH]], rank)

    def _close_ranges(self) -> NDArray[np.bool_]:
        """Give each begin its duration, and mark those that never end."""
        events, is_begin = self._events, self._of_events(self._having("phase", "B"))
        has_time = events[:, START] != ABSENT
        found = np.flatnonzero((is_begin | self._of_events(self._having("phase", "E"))) & has_time)
        found = found[np.argsort(events[found, START], kind="stable")]
        lanes, labels = (self._numbers(key)[events[found, PATTERN]] for key in ("lane", "label"))
        columns = (column.data for column in (found, is_begin[found], lanes, labels))
        pairs = matched_ranges(zip(*columns, strict=True))
        begins, ends = np.fromiter(pairs, np.dtype((np.int64, 2))).T
        is_open = is_begin & has_time
        is_open[begins] = False
        events[begins, DURATION] = events[ends, START] - events[begins, START]
        self.dropped["ranges that never end are left out"] += (still_open := int(is_open.sum()))
        lone_ends = len(found) - 2 * len(begins) - still_open
        self.dropped["ends of ranges that never begin are left out"] += lone_ends
        return is_open

    def _timed(self, is_span: NDArray[np.bool_], base_ns: int) -> NDArray[np.bool_]:
        """Those spans that have times, which from now on count from the clock's origin."""
        starts, durations = self._events[:, START], self._events[:, DURATION]
        own = np.flatnonzero(self._of_events(self._has("start_ns")))
        first, last = (self._numbers(k)[self._events[own, PATTERN]] for k in ("start_ns", "end_ns"))
        starts[own], durations[own] = first, last - first
        is_timed = is_span & (starts != ABSENT) & (durations >= self._is_work())
        is_timed &= (starts != 0) | (durations != 0)
        self._count(self.untimed, "kind", self._events[is_span & ~is_timed, PATTERN])
        if is_timed.any():
            times = starts[is_timed]
            least, most = int(times.min()) + base_ns, int(times.max()) + base_ns
            is_fitting = max(abs(least), abs(most), abs(base_ns)) < LIMIT
            if not is_fitting or (times + base_ns + durations[is_timed] < times + base_ns).any():
                raise OverflowError(f"an event's {OUT_OF_RANGE}")
            starts += base_ns
        return is_timed

    def _count(self, counts: Counter[str], column: str, patterns: NDArray[np.int64]) -> None:
        uses = np.bincount(patterns, minlength=len(self._patterns))
        table = pa.table({"key": self._patterns[column], "uses": uses}).drop_null()
        for row in (
            table.group_by("key", use_threads=False).aggregate([("uses", "sum")]).to_pylist()
        ):
            counts[row["key"]] += row["uses_sum"]

    def _is_work(self) -> NDArray[np.bool_]:
        return self._of_events(self._having("kind", "kernel", "copy"))

    def _of_events(self, of_patterns: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return of_patterns[self._events[:, PATTERN]]

    def _has(self, column: str) -> NDArray[np.bool_]:
        return np.asarray(self._patterns[column].is_valid())

    def _having(self, column: str, *values: str) -> NDArray[np.bool_]:
        return np.asarray(pc.is_in(self._patterns[column], pa.array(values)))

    def _numbers(self, column: str) -> NDArray[np.int64]:
        return np.asarray(self._patterns[column].fill_null(0))


def _pattern_table(scanner: Scanner) -> pa.Table:
    lanes = Lanes(scanner.patterns(holding=b'_name"'))
    numbers: dict[object, int] = {}

    def row(event: Row) -> Row:
        found = describe(event, lanes) | {"phase": text_of(event.get("ph"))}
        if found["phase"] in ("B", "E"):
            found["lane"] = numbers.setdefault(lane_of(event), len(numbers))
            found["label"] = numbers.setdefault(text_of(event.get("name")), len(numbers))
        return found

    def table(rows: list[Row]) -> pa.Table:
        names = set(_WORKING).union(("kind", "device", "pid", "start_ns", "end_ns"), *rows)
        kinds = [(name, _WORKING.get(name) or arrow_type("spans", name)) for name in sorted(names)]
        return pa.Table.from_pylist(rows, pa.schema(kinds))

    rows, tables = map(row, scanner.patterns()), [table([])]
    while some := list(itertools.islice(rows, _PATTERNS_PER_TABLE)):
        tables.append(table(some))
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def _batch(patterns: pa.Table, events: NDArray[np.int64], rank: int | None) -> Batch:
    is_used = np.zeros(len(patterns), bool)
    is_used[events[:, PATTERN]] = True
    used, places = patterns.filter(is_used), pa.array((is_used.cumsum() - 1)[events[:, PATTERN]])
    columns = {
        name: (column.dictionary_encode() if column.type == pa.string() else column).take(places)
        for name, column in zip(used.column_names, used.columns, strict=True)
    }
    correlations = events[:, CORRELATION]
    columns |= {
        "start_ns": pa.array(events[:, START]),
        "end_ns": pa.array(events[:, START] + events[:, DURATION]),
        "correlation_id": pa.array(correlations, mask=correlations == ABSENT),
    }
    if rank is not None:
        columns["rank"] = pa.array(np.full(len(events), rank, np.int32))
    return Batch("spans", pa.table(columns))
