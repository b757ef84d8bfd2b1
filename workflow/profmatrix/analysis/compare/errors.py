"""Memory errors and leaks that only one side has."""

from __future__ import annotations

from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison, Note
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.analysis.compare.judging import unjudged
from profmatrix.stats.verdict import ADDED, IMPROVED, REGRESSED, REMOVED
from profmatrix.store.metrics import Metric


def error_comparisons(pair: Pair, figures: Sequence[Comparison]) -> list[Comparison]:
    """One for each new or vanished error. A new one is a regression, whatever the totals say."""
    before, after = pair.baseline.errors, pair.candidate.errors
    total = next((row for row in figures if row.role == "errors"), None)
    if total is None:
        return []
    new = [error for signature, error in after.items() if signature not in before]
    gone = [error for signature, error in before.items() if signature not in after]
    if new:
        total.verdict, total.culprit = REGRESSED, new[0]["function"]
        more = f" (and {len(new) - 1} more)" if len(new) > 1 else ""
        total.add_note("culprit", f"new {new[0]['kind']}: {new[0]['message']}{more}")
    elif total.verdict == REGRESSED and after:
        grown = max(after, key=lambda key: after[key]["count"] - before[key]["count"])
        total.culprit = after[grown]["function"]
    elif total.verdict == IMPROVED and gone:
        total.culprit = gone[0]["function"]

    rows = []
    for side, verdict, errors in (("candidate", ADDED, new), ("baseline", REMOVED, gone)):
        for error in errors:
            name, metric = error["function"] or "[unknown]", Metric(error["kind"], "count")
            rows.append(row := unjudged(pair.label, "finding", name, metric))
            setattr(row, side, error["count"])
            row.verdict, row.notes = verdict, [Note("remark", error["message"] or "")]
    return rows
