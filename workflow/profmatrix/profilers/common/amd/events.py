"""Numbers the spans of an import, and takes an event once however many files hold it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence

import numpy as np
import pyarrow as pa

from profmatrix.profilers.common.amd.key_index import ABSENT, KeyIndex, keys_of
from profmatrix.profilers.common.amd.origins import Origin
from profmatrix.profilers.common.columns import (
    Columns,
    is_number,
    numbers,
    repeated,
    rows_where,
)
from profmatrix.profilers.common.dropped import untimed_findings
from profmatrix.store.batches import Batch, finding

_DROPPED = -2
# A start of 0 is the tool's "unknown", unless the clock itself began near 0.
_LONGEST_FROM_ZERO_NS = 60 * 10**9
# With start and end, these tell events apart in every form of file.
_IDENTITY = {
    "kernel": ("tid", "dispatch_id"),
    "copy": ("correlation_id",),
    "alloc": (),
    "api": ("tid", "correlation_id"),
    "marker": ("tid", "correlation_id"),
}


class Events:
    """Takes the rows of `origins`, in that order."""

    def __init__(self, origins: Sequence[Origin]) -> None:
        self.rows = 0
        self._next_id = 0
        self._earlier = {
            origin: sorted(
                (other for other in origins[:position] if origin.may_repeat(other)),
                key=lambda other: other.numbers != origin.numbers,
            )
            for position, origin in enumerate(origins)
        }
        self._looked_up = {other for others in self._earlier.values() for other in others}
        self._seen: dict[tuple[Origin, str], KeyIndex] = defaultdict(KeyIndex)
        self._has_counter: dict[Origin, dict[str, np.ndarray]] = defaultdict(dict)
        self._untimed: Counter[str] = Counter()
        self._repeats: Counter[str] = Counter()
        self._extra: Counter[str] = Counter()
        self._lost_counters = 0

    def add(
        self, origin: Origin, kind: str, spans: Columns, *, has_counters: bool = False
    ) -> Generator[Batch, None, np.ndarray]:
        """Yields the spans that are new, and returns each row's span id (negative if dropped)."""
        count = len(spans["name"])
        self.rows += count
        for name in ("start_ns", "end_ns"):
            spans.setdefault(name, pa.nulls(count, pa.int64()))
        ids, keys = self._known_ids(origin, kind, spans)
        new = ids == ABSENT
        self._repeats[origin.source.path.name] += count - int(new.sum())

        timed = _is_timed(kind, spans["start_ns"], spans["end_ns"])
        if origin.is_extra_pass:
            self._extra[origin.source.path.name] += int(new.sum())
            timed[:] = False
        else:
            self._untimed[kind] += int((new & ~timed).sum())
        kept = new if has_counters else new & timed
        kept_count = int(kept.sum())
        ids[new] = _DROPPED
        ids[kept] = np.arange(self._next_id, self._next_id + kept_count)
        self._next_id += kept_count
        if keys is not None and origin in self._looked_up:
            self._seen[origin, kind].add(keys[new], ids[new])

        if kept_count:
            if not timed.all():
                for name in ("start_ns", "end_ns"):
                    spans[name] = pa.array(numbers(spans[name]), mask=~timed)
            spans = rows_where({**spans, "span_id": pa.array(ids)}, kept)
            spans["kind"] = repeated(kind, kept_count)
            if origin.rank is not None:
                spans["rank"] = repeated(origin.rank, kept_count)
            yield Batch("spans", pa.table(spans))
        return ids

    def _known_ids(
        self, origin: Origin, kind: str, spans: Columns
    ) -> tuple[np.ndarray, np.ndarray | None]:
        ids = np.full(len(spans["name"]), ABSENT, np.int64)
        if not self._earlier[origin] and origin not in self._looked_up:
            return ids, None
        keys = keys_of(*(spans.get(name) for name in ("start_ns", "end_ns", *_IDENTITY[kind])))
        for other in self._earlier[origin]:
            if not (unknown := ids == ABSENT).any():
                break
            ids[unknown] = self._seen[other, kind].find(keys[unknown])
        return ids, keys

    def add_counters(
        self, origin: Origin, span_ids: np.ndarray, names: pa.DictionaryArray, values: pa.Array
    ) -> Iterator[Batch]:
        """One row for each span and counter, less those that an earlier file has given."""
        self._lost_counters += int((span_ids < 0).sum())
        kept = (span_ids >= 0) & is_number(values)
        positions = numbers(names.indices)
        if self._earlier[origin] or origin in self._looked_up:
            for position, name in enumerate(names.dictionary.to_pylist()):
                rows = np.flatnonzero(kept & (positions == position))
                kept[rows] = self._note_counter(origin, name, span_ids[rows])
        columns = {"span_id": pa.array(span_ids), "name": names, "value": values}
        yield Batch("counters", pa.table(rows_where(columns, kept)))

    def _note_counter(self, origin: Origin, name: str, span_ids: np.ndarray) -> np.ndarray:
        """Which of these spans lack the counter so far."""
        lacking = np.ones(len(span_ids), bool)
        for other in self._earlier[origin]:
            if (has := self._has_counter[other].get(name)) is not None:
                lacking &= ~has[span_ids.clip(max=len(has) - 1)]
        if origin in self._looked_up:
            has = self._has_counter[origin].get(name, np.zeros(0, bool))
            if len(has) <= self._next_id:  # the last entry stays False, for later spans
                has = np.append(has, np.zeros(self._next_id + 1, bool))
            has[span_ids] = True
            self._has_counter[origin][name] = has
        return lacking

    def findings(self) -> Iterator[Batch]:
        yield from untimed_findings(self._untimed)
        if repeats := +self._repeats:
            message = f"{repeats.total()} events in {_listed(repeats)} are in another file too"
            yield finding("note", f"{message}, and are counted once", count=repeats.total())
        if extra := +self._extra:
            message = (
                f"{extra.total()} events in {_listed(extra)} are from another execution of the "
                "program: their counters are kept, and their times are left out of the figures"
            )
            yield finding("note", message, count=extra.total())
        if count := self._lost_counters:
            yield finding("dropped", f"{count} counter values belong to no dispatch", count=count)


def _is_timed(kind: str, start: pa.Array, end: pa.Array) -> np.ndarray:
    starts, ends = numbers(start), numbers(end)
    timed = ends > starts if kind in ("kernel", "copy") else ends >= starts
    timed &= (starts != 0) | (ends < _LONGEST_FROM_ZERO_NS)
    for column in (start, end):
        if column.null_count:
            timed &= column.is_valid().to_numpy(zero_copy_only=False)
    return np.asarray(timed)


def _listed(names: Counter[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(list(names)[:3]) + more
