"""What should gate in a cell, and has no row that would show it to be missing."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair, Side
from profmatrix.errors import choices
from profmatrix.store.gates import gate_entry


def blind_spots(pairs: Sequence[Pair], figures: Sequence[Comparison]) -> Iterator[str]:
    if any(row.has_failed for row in figures):
        return
    # A cell's pairs share their program's `metrics` and `gate`, unless that fell back on totals.
    first, gating = pairs[0], [row for row in figures if row.gates]
    printed = [
        name
        for name, metric in first.declared.named.items()
        if metric.role == "reported" and first.metrics.find(name).gates
    ]
    for name in printed:
        if all(row.metric != name for row in gating):
            yield f"neither build printed a number for {name}"
    measured = [gate_entry(row.metric, row.role, first.gate) for row in gating]
    for name in first.gate:
        if name not in (*measured, *printed, *first.optional):
            hint = choices(name, sorted({row.metric for row in figures if row.metric}))
            yield f"the config's gate names {name}, which was not measured. {hint or ''}".strip()
    for pair in pairs:
        yield from _missing_rounds(pair.label["baseline_build"], pair.baseline, printed)
        yield from _missing_rounds(pair.label["candidate_build"], pair.candidate, printed)
        if {pair.baseline.status, pair.candidate.status} == {"ok", "skipped"}:
            yield f"{pair.label['profiler']} was skipped for one side only"


def _missing_rounds(build: str, side: Side, printed: Sequence[str]) -> Iterator[str]:
    """The rounds without a value may be just the slow ones, printed in another unit."""
    rounds = max((len(series.values) for series in side.figures.values()), default=0)
    unread = json.loads(side.details or "{}").get("unread_metrics", {})
    for name in printed:
        if name in unread and name not in side.figures:
            yield f"{build} printed {name}, but {unread[name]}"
        if name in side.figures and (count := len(side.figures[name].values)) < rounds:
            yield f"{build} printed a number for {name} in only {count:,} of {rounds:,} rounds"
