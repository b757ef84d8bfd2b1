"""A profile's sums as rows of the results tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.profilers.callgrind.profile import Metric, Profile
from profmatrix.profilers.callgrind.sums import Columns, Sums
from profmatrix.profilers.common.symbols import unnamed_warning
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

SPINNING = (
    r"^(gomp_\w*wait|do_spin|do_wait|_*kmp_\w*(wait|barrier)|_*pthread_spin_lock|\w*sched_yield"
    r"|opal_progress|ompi_\w*wait|mca_\w+_progress|MPID\w*_[Pp]rogress|uc[pt]_\w*progress)"
)
SPINNING_SHARE = 0.01
ROWS_PER_BATCH = 1 << 18


@dataclass(frozen=True)
class Texts:
    modules: pa.Array
    files: pa.Array
    functions: pa.Array


def tables(profile: Profile) -> Iterator[Batch | RunFacts]:
    command = next(iter(profile.commands.values()), "").split()
    yield RunFacts(tool_version=profile.version, command=command or None)
    for warning in profile.warnings:
        yield finding("warning", warning)
    if (count := len(profile.commands)) > 1:
        programs = sorted({line.partition(" ")[0] for line in profile.commands.values()})
        yield finding("note", f"the sum of {count} processes: {', '.join(programs[:10])}")
    if not profile.own:
        yield finding(
            "warning",
            "the profile holds no costs: collection never started "
            "(--instr-atstart=no or --toggle-collect, and a region that was never resumed)",
        )
        return

    texts = Texts(profile.modules.texts(), profile.files.texts(), profile.functions.texts())
    graph = CallGraph(profile)
    primary = next(iter(profile.metrics.values()))
    repeats = not profile.warnings
    for metric in profile.metrics.values():
        costs = graph.costs(metric, texts)
        yield Batch("costs", costs)
        if metric is primary:
            weights = (costs[name].to_pylist() for name in ("function", "module", "self"))
            yield from unnamed_warning(zip(*weights, strict=True))
            if (share := _spinning_share(costs, metric)) >= SPINNING_SHARE:
                repeats = False
                yield finding(
                    "warning",
                    f"{share:.0%} of {metric.name} is threads waiting in a spin loop, which "
                    "differs from run to run. For OpenMP, set OMP_WAIT_POLICY=passive.",
                )
    yield from _line_costs(profile.lines, primary, texts)
    yield from _call_sites(profile.call_sites, primary, texts)
    yield Batch("call_edges", graph.edges(primary, texts))
    yield from batches_of(
        "measurements",
        (
            {"round": 0, "metric": metric.name, "unit": metric.unit, "value": float(metric.total)}
            | {"exact": repeats and metric.unit != "ns"}
            for metric in profile.metrics.values()
        ),
    )


def _spinning_share(costs: pa.Table, metric: Metric) -> float:
    spinning = costs["self"].filter(pc.match_substring_regex(costs["function"], SPINNING))
    return (pc.sum(spinning).as_py() or 0) / max(metric.total, 1)


def _line_costs(lines: Sums, metric: Metric, texts: Texts) -> Iterator[Batch]:
    for part in lines.in_parts(ROWS_PER_BATCH):
        costly = part["self"] != 0
        rows = {name: values[costly] for name, values in part.items()}
        columns = {
            "function": _spelled(texts.functions, rows["function"]),
            "module": _spelled(texts.modules, rows["module"]),
            "file": _spelled(texts.files, rows["file"]),
            "line": pa.array(rows["line"], mask=rows["line"] == 0),
            "metric": _repeated(metric.name, len(rows["self"])),
            "self": rows["self"],
        }
        yield Batch("line_costs", pa.table(columns))


def _call_sites(sites: Sums, metric: Metric, texts: Texts) -> Iterator[Batch]:
    for part in sites.in_parts(ROWS_PER_BATCH):
        rows = {name: values[part["line"] > 0] for name, values in part.items()}
        columns = {
            "caller": _spelled(texts.functions, rows["function"]),
            "callee": _spelled(texts.functions, rows["callee"]),
            "file": _spelled(texts.files, rows["file"]),
            "line": rows["line"],
            "metric": _repeated(metric.name, len(rows["line"])),
            "inclusive": rows["inclusive"],
        }
        yield Batch("call_sites", pa.table(columns))


def _spelled(texts: pa.Array, codes: np.ndarray) -> pa.DictionaryArray:
    """With a dictionary of just the texts in use, as Parquet stores all of it with each batch."""
    is_used = np.zeros(len(texts), bool)
    is_used[codes] = True
    is_used[0] &= texts[0].is_valid
    indices = (np.cumsum(is_used, dtype=np.int32) - 1)[codes]
    return pa.DictionaryArray.from_arrays(indices, texts.filter(is_used), mask=~is_used[codes])


def _repeated(text: str, count: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


class CallGraph:
    """Functions, each with all its depths of recursion and calling contexts, and their calls."""

    def __init__(self, profile: Profile) -> None:
        self._own = profile.own.whole()
        self._calls = profile.calls.whole()
        own, caller, callee = (
            _column(table, module) << 32 | _column(table, function)
            for table, module, function in (
                (self._own, "module", "function"),
                (self._calls, "module", "function"),
                (self._calls, "callee_module", "callee"),
            )
        )
        self._keys, rows = np.unique(
            np.concatenate((own, caller, callee)) >> 1, return_inverse=True
        )
        self._of_own, self._of_caller, self._of_callee = np.split(
            rows, [len(own), len(own) + len(caller)]
        )
        # The outermost call of a function holds the deeper ones, which must not count again.
        self._own_counts = own & 1 == 0
        self._outgoing_counts = (caller & 1 == 0) & (caller != callee)
        self._incoming_counts = (callee & 1 == 0) & (self._of_caller != self._of_callee)

    def costs(self, metric: Metric, texts: Texts) -> pa.Table:
        own, spent = _column(self._own, metric.column), _column(self._calls, metric.column)
        self_cost = self._per_function(self._of_own, own)
        from_inside = self._per_function(self._of_own, own * self._own_counts)
        from_inside += self._per_function(self._of_caller, spent * self._outgoing_counts)
        from_callers = self._per_function(self._of_callee, spent * self._incoming_counts)
        # Callers miss what ran without a call: a thread's start, the function that resumed.
        inclusive = np.maximum(np.maximum(from_inside, from_callers), self_cost)
        calls = self._per_function(self._of_callee, _column(self._calls, "calls"))
        file = np.zeros(len(self._keys), np.int64)
        file[self._of_own] = self._own["file"]
        function, module = self._names(slice(None), texts)
        columns = {
            "function": function,
            "module": module,
            "file": texts.files.take(file),
            "metric": pa.repeat(metric.name, len(file)),
            "unit": pa.repeat(metric.unit, len(file)),
            "self": self_cost,
        }
        if len(self._of_callee):
            columns |= {"inclusive": np.minimum(inclusive, metric.total), "calls": calls}
        return pa.table(columns)

    def edges(self, metric: Metric, texts: Texts) -> pa.Table:
        """An edge's `inclusive` leaves out calls between deeper levels of recursion."""
        pairs, rows = np.unique(self._of_caller << 32 | self._of_callee, return_inverse=True)
        is_outermost = (_column(self._calls, "function") & _column(self._calls, "callee")) & 1 == 0
        sums = {}
        for name, values in (
            ("calls", _column(self._calls, "calls")),
            ("inclusive", _column(self._calls, metric.column) * is_outermost),
        ):
            sums[name] = np.zeros(len(pairs), np.int64)
            np.add.at(sums[name], rows, values)
        caller, caller_module = self._names(pairs >> 32, texts)
        callee, callee_module = self._names(pairs & 0xFFFFFFFF, texts)
        return pa.table(
            {
                "caller": caller,
                "caller_module": caller_module,
                "callee": callee,
                "callee_module": callee_module,
                "metric": pa.repeat(metric.name, len(pairs)),
                **sums,
            }
        )

    def _per_function(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self._keys), np.int64)
        np.add.at(sums, rows, values)
        return sums

    def _names(self, rows: np.ndarray | slice, texts: Texts) -> tuple[pa.Array, pa.Array]:
        keys = self._keys[rows]
        return texts.functions.take(keys & 0x7FFFFFFF), texts.modules.take(keys >> 31)


def _column(columns: Columns, name: str) -> np.ndarray:
    return np.asarray(columns.get(name, np.zeros(len(columns["function"]))), np.int64)
