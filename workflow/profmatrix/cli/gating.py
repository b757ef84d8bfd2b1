"""The gate's last words, and its exit status."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.gate import Gap, Ruling, rule
from profmatrix.cli.common import Gate, note
from profmatrix.render.names import params_label, short_name
from profmatrix.render.tables import print_text
from profmatrix.render.verdicts import print_notes

_OUTCOMES = {0: "passed", 1: "failed", 3: "failed", 4: "could not judge"}
_MOST_REASONS = 20
_MOST_CELLS = 3


def close_gate(
    comparisons: Sequence[Comparison],
    gate: Gate | None,
    output_format: str,
    gaps: Iterable[Gap] = (),
    failed: int = 0,
) -> int:
    """The exit status. Call it last: a reader of a CI log looks at the last line."""
    if gate is None:
        return int(failed > 0)
    ruling = rule(comparisons, gate == "strict", gaps, failed)
    print_notes(_reasons(ruling.gaps), output_format)
    if output_format == "md":
        print_text(f"\n**{_last_line(ruling)}**\n")
        sys.stdout.flush()
    note(_last_line(ruling))
    return ruling.status


def _reasons(gaps: Sequence[Gap]) -> list[str]:
    cells = defaultdict(list)
    for reason, build, program, params in gaps:
        cell = f"{program} {short_name(params_label(params), 40)}".strip()
        cells[reason].append(" in ".join(filter(None, [cell, build])))
    lines = []
    for reason, names in cells.items():
        more = f" and {len(names) - _MOST_CELLS:,} more" if len(names) > _MOST_CELLS else ""
        where = ", ".join(filter(None, names[:_MOST_CELLS])) + more
        lines.append(": ".join(filter(None, ["not judged", where, reason])))
    if len(lines) > _MOST_REASONS:
        lines[_MOST_REASONS:] = [f"not judged: {len(lines) - _MOST_REASONS:,} more"]
    return lines


def _last_line(ruling: Ruling) -> str:
    counts = [
        (ruling.failed, "failed to build or run"),
        (ruling.regressed, "regressed"),
        (len(ruling.gaps), "not judged"),
        (ruling.inconclusive, "inconclusive"),
        (ruling.differing, "with differing output"),
        (ruling.steady, "unchanged or improved"),
    ]
    listed = ", ".join(f"{count:,} {what}" for count, what in counts if count)
    line = f"Gate {_OUTCOMES[ruling.status]}: {listed}"
    is_lenient = ruling.status == 0 and (ruling.inconclusive or ruling.differing)
    return f"{line} (--strict would not pass this)." if is_lenient else f"{line}."
