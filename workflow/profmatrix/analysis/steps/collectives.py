"""Collectives over ranks: how much of each is waiting, and for whom."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from profmatrix.analysis.steps.intervals import Numbers
from profmatrix.analysis.steps.trace import Role, Trace
from profmatrix.analysis.steps.windows import Steps
from profmatrix.store.database import Row

_Sort = tuple[str, str | None]  # the collective and its process group


def collective_names(trace: Trace, rows: Numbers) -> Numbers:
    """Such as `allreduce` where the trace says so, and else the kernel's name."""
    return trace.labels.renamed(trace.label[rows], "collective", trace.names(rows))


class Collectives:
    """The n-th call of one sort in a step is the same on every rank that makes as many.

    All ranks finish together, so the shortest is the one that came last, and the others waited
    for the rest of their time. That needs no common clock.
    """

    def __init__(self) -> None:
        self._times: dict[_Sort, dict[int | None, dict[int | None, list[int]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )  # by sort, step and rank

    def add(self, trace: Trace, steps: Steps) -> None:
        rows = trace.rows(Role.COLLECTIVE if trace.has_kernels else Role.HOST_COLLECTIVE)
        rows = rows[np.argsort(trace.start[rows], kind="stable")]
        groups = {label: _group(trace, label) for label in np.unique(trace.label[rows]).tolist()}
        numbers = [*steps.numbers, None]
        columns = trace.label[rows], collective_names(trace, rows), steps.of(rows)
        for label, name, step, length in np.column_stack([*columns, trace.lengths(rows)]).tolist():
            sort = trace.labels.names[name], groups[label]
            self._times[sort][numbers[step]][trace.rank].append(length)

    def rows(self) -> Iterator[Row]:
        """The rows of collective_summaries."""
        for (name, group), by_step in self._times.items():
            found: dict[int | None, Row] = defaultdict(lambda: defaultdict(int))
            for by_rank in by_step.values():
                for rank, times in by_rank.items():
                    found[rank]["calls"] += len(times)
                    found[rank]["total_ns"] += sum(times)
                if len(by_rank) > 1 and len(set(map(len, by_rank.values()))) == 1:
                    table = np.array(list(by_rank.values()))
                    waits, latest = table - table.min(axis=0), table.argmin(axis=0)
                    for place, rank in enumerate(by_rank):
                        found[rank]["matched_calls"] += table.shape[1]
                        found[rank]["wait_ns"] += int(waits[place].sum())
                        found[rank]["awaited_ns"] += int(waits[:, latest == place].sum())
            for rank, sums in found.items():
                yield {"name": name, "process_group": group, "rank": rank, **sums}


def _group(trace: Trace, label: int) -> str | None:
    given = trace.labels.attributes(label)
    return " ".join(str(given[key]) for key in ("group", "group_ranks") if key in given) or None
