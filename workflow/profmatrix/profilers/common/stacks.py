"""Weighted stacks, from whichever format, as costs, stacks, call edges and line costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.frames import Frame, Function, functions_of
from profmatrix.profilers.common.symbols import UNKNOWN, unnamed_warning
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

Stack = tuple[int, ...]  # the ids of its frames, root first
Key = tuple[str | None, Stack]  # with its thread

MOST_FRAMES = 30_000_000
_FEW_SAMPLES = 100
# Where no weight is smaller, they are periods or times, and no numbers of samples.
LEAST_PERIOD = 10_000
FRACTIONS = "weight_millionths", "count", 10**6  # metric, unit and scale, as costs are whole
MOST_TEXT = 2**31 - 1  # bytes of names, which a file holds once and its stacks repeat
_TEXT_PER_BATCH = 1 << 24
NS_IN = {
    "nanoseconds": 1,
    "microseconds": 10**3,
    "milliseconds": 10**6,
    "seconds": 10**9,
}


@dataclass
class _Weights:
    unit: str
    values: Counter[Key] = field(default_factory=Counter)
    samples: Counter[Key] = field(default_factory=Counter)
    is_sampled: bool = True


class StackProfile:
    """`path` is the file that is being read, for errors. Equal stacks add up."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.primary: str | None = None  # by default, the first metric
        self.notes: list[Batch] = []
        self._ids: dict[Frame, int] = {}
        self._metrics: dict[str, _Weights] = {}
        self._size = self._text = 0

    def id_of(self, frame: Frame) -> int:
        if frame not in self._ids:
            self._ids[frame] = len(self._ids)
            self._text += len(frame.name) + len(frame.file or "") + len(frame.module or "")
            self._check_text(16 * self._text)  # as UTF-8, and in several tables
        return self._ids[frame]

    def _check_text(self, size: int) -> None:
        if size > MOST_TEXT:
            raise InputError("its names, written out, are more than a run can hold", self.path)

    def check_size(self, frames: int) -> None:
        """A small tree or a few bytes of gzip can stand for more stacks than memory holds."""
        if self._size + frames > MOST_FRAMES:
            cause = f"its distinct stacks hold more than {MOST_FRAMES:,} frames"
            raise InputError(cause, self.path, hint="Record less, or limit the stacks' depth.")

    def unfolded(
        self, links: Mapping[int, tuple[int | None, int]], leaves: Collection[int]
    ) -> Iterator[tuple[int, Stack]]:
        """The stacks of a tree's `leaves`. `links` has nodes' parents and frames, parents first."""
        depths: dict[int | None, int] = {None: 0}
        for node, (parent, _) in links.items():
            depths[node] = depths[parent] + 1
        self.check_size(sum(depths[leaf] for leaf in leaves))
        for leaf in leaves:
            stack: list[int] = []
            above: int | None = leaf
            while above is not None:
                above, frame = links[above]
                stack.append(frame)
            yield leaf, tuple(reversed(stack))

    def add(
        self,
        stack: Stack,
        metric: str,
        unit: str,
        value: int,
        samples: int | None = None,
        thread: str | None = None,
    ) -> None:
        weights = self._metrics.get(metric) or self._metrics.setdefault(metric, _Weights(unit))
        if weights.unit != unit:
            raise InputError(f"{metric} is given in both {weights.unit} and {unit}", self.path)
        if not value:
            return
        key = thread, stack or (self.id_of(Frame(UNKNOWN)),)
        if key not in weights.values:
            self.check_size(len(stack))
            self._size += len(stack)
        weights.values[key] += value
        weights.samples[key] += samples or 0
        weights.is_sampled &= samples is not None

    def tables(self) -> Iterator[Batch | RunFacts]:
        yield from self.notes
        primary = self.primary if self.primary in self._metrics else next(iter(self._metrics), None)
        yield RunFacts(primary_metric=primary)
        if not any(weights.values for weights in self._metrics.values()):
            yield finding("warning", "the profile holds no samples")
            return
        named = functions_of(self._ids)
        firsts: dict[tuple[str, str | None], Function] = {}
        for function in named.values():
            firsts.setdefault(function[:2], function)
        numbers = {key: number for number, key in enumerate(firsts)}
        function_of = [numbers[named[frame][:2]] for frame in self._ids]
        functions = list(firsts.values())
        for metric, weights in sorted(self._metrics.items(), key=lambda item: item[0] != primary):
            if max(sum(map(abs, weights.values.values())), weights.samples.total()) >= 2**63:
                raise InputError(f"the values of {metric} are too large to add", self.path)
            total = {"round": 0, "metric": metric, "unit": weights.unit}
            yield from batches_of(
                "measurements", [total | {"value": float(weights.values.total())}]
            )
            if not weights.values:
                continue
            sums = _Sums(metric, _by_function(weights, function_of), functions)
            self._check_text(int(sums.text_ends[-1]))
            yield from sums.tables()
            yield from self._line_costs(metric, weights, named)
            if metric == primary:
                yield from sums.warnings()

    def _line_costs(
        self, metric: str, weights: _Weights, named: dict[Frame, Function]
    ) -> Iterator[Batch]:
        frames = list(self._ids)
        lines: Counter[tuple[Function, int]] = Counter()
        for (_, stack), value in weights.values.items():
            leaf = frames[stack[-1]]
            if leaf.file and (line := leaf.line or leaf.start[0]) > 0:
                lines[named[leaf], line] += value
        rows = (
            {"function": name, "module": module, "file": file, "line": line}
            | {"metric": metric, "self": value}
            for ((name, module, file), line), value in lines.items()
        )
        return batches_of("line_costs", rows)


def apportion(total: int, shares: Sequence[int]) -> list[int]:
    """Whole parts that add up to `total`. Some share must be positive."""
    whole = sum(shares)
    ends = [total * running // whole for running in accumulate(shares, initial=0)]
    return [end - start for start, end in pairwise(ends)]


def _by_function(weights: _Weights, function_of: list[int]) -> _Weights:
    merged = _Weights(weights.unit, is_sampled=weights.is_sampled)
    for key, value in weights.values.items():
        functions = key[0], tuple(map(function_of.__getitem__, key[1]))
        merged.values[functions] += value
        merged.samples[functions] += weights.samples[key]
    return merged


class _Sums:
    """One metric's stacks, laid end to end."""

    def __init__(self, metric: str, weights: _Weights, functions: list[Function]) -> None:
        self.metric, self.unit, self.is_sampled = metric, weights.unit, weights.is_sampled
        self.names, self.modules, self.files = (
            pa.array(column, pa.string()) for column in zip(*functions, strict=True)
        )
        threads, stacks = zip(*weights.values, strict=True)
        self.threads = pa.array(threads, pa.string())
        self.values = np.array(list(weights.values.values()), np.int64)
        self.samples = np.array([weights.samples[key] for key in weights.values], np.int64)
        self.ends = np.cumsum([0, *map(len, stacks)])
        self.frames = np.fromiter(chain.from_iterable(stacks), np.int64, self.ends[-1])
        self.owners = np.repeat(np.arange(len(stacks)), np.diff(self.ends))
        lengths = pc.binary_length(self.names).to_numpy().astype(np.int64)
        self.text_ends = np.cumsum(lengths[self.frames])[self.ends[1:] - 1]
        self.leaves = self.frames[self.ends[1:] - 1]
        self.own = _added(self.leaves, self.values, len(functions))

    def tables(self) -> Iterator[Batch]:
        yield self._costs()
        yield from self._edges()
        firsts = np.flatnonzero(np.diff(self.text_ends // _TEXT_PER_BATCH, prepend=-1)).tolist()
        for first, after in pairwise([*firsts, len(self.values)]):
            rows, ends = slice(first, after), self.ends[first : after + 1]
            names = self.names.take(self.frames[ends[0] : ends[-1]])
            yield self._batch(
                "stacks",
                thread=self.threads[rows],
                frames=pa.ListArray.from_arrays(pa.array(ends - ends[0], pa.int32()), names),
                value=self.values[rows],
                samples=self._if_sampled(self.samples[rows]),
            )

    def warnings(self) -> Iterator[Batch]:
        columns = self.names.to_pylist(), self.modules.to_pylist(), self.own.tolist()
        yield from unnamed_warning(zip(*columns, strict=True))
        if self.is_sampled and (count := int(self.samples.sum())) < _FEW_SAMPLES:
            yield finding("note", f"only {count} samples, so the shares are rough", count=count)

    def _costs(self) -> Batch:
        seen, inclusive = self._once_a_stack(self.frames, self.owners)
        samples = _added(self.leaves, self.samples, len(self.names))
        return self._batch(
            "costs",
            function=self.names.take(seen),
            module=self.modules.take(seen),
            file=self.files.take(seen),
            unit=pa.repeat(self.unit, len(seen)),
            inclusive=inclusive,
            samples=self._if_sampled(samples[seen]),
            self=self.own[seen],
        )

    def _edges(self) -> Iterator[Batch]:
        within = self.owners[1:] == self.owners[:-1]
        if not within.any():
            return
        pairs = (self.frames[:-1] << 32 | self.frames[1:])[within]
        seen, inclusive = self._once_a_stack(pairs, self.owners[1:][within])
        modules = self.modules.dictionary_encode()
        callers, callees = seen >> 32, seen & 0xFFFFFFFF
        yield self._batch(
            "call_edges",
            caller=self.names.take(callers),
            caller_module=modules.take(callers),
            callee=self.names.take(callees),
            callee_module=modules.take(callees),
            inclusive=inclusive,
        )

    def _once_a_stack(self, keys: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct keys, and the weight of the stacks that hold each: recursion counts once."""
        pairs = pa.table({"key": keys, "owner": owners}).group_by(["key", "owner"]).aggregate([])
        seen, positions = np.unique(pairs["key"].to_numpy(), return_inverse=True)
        return seen, _added(positions, self.values[pairs["owner"].to_numpy()], len(seen))

    def _if_sampled(self, samples: np.ndarray) -> pa.Array:
        return pa.array(samples) if self.is_sampled else pa.nulls(len(samples), pa.int64())

    def _batch(self, table: str, /, **columns: pa.Array | np.ndarray) -> Batch:
        rows = pa.table(columns)
        return Batch(table, rows.append_column("metric", pa.repeat(self.metric, len(rows))))


def _added(positions: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    sums = np.zeros(size, np.int64)
    np.add.at(sums, positions, values)
    return sums
