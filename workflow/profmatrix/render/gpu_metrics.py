"""Prints metrics from GPU hardware counters."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from profmatrix.render.names import params_label, visible
from profmatrix.render.tables import Column, format_table, markdown_text, print_table, print_text
from profmatrix.store.database import Row

_MOST_NOTES = 8
_SHORT_UNIT = re.compile(r" per |/(?:access|cycle)\b")  # the title or the name says the rest
CELL = [Column("program"), Column("params", kind="params")]
_METRIC_KEYS = ("metric_id", "metric", "unit", "mean", "overall", "min", "max", "peak")
_METRIC_DATA = (*_METRIC_KEYS, "percent_of_peak", "dispatches", "better", "missing")
_KERNEL_DATA = (
    *_METRIC_KEYS,
    "percent_of_peak",
    "name",
    "calls",
    "total_ns",
    "mean_ns",
    "median_ns",
    "percent",
)
_METRICS = [
    Column("metric_id", "id"),
    Column("metric"),
    Column("mean", kind="number"),
    Column("overall", kind="number", priority=1),
    Column("short_unit", "unit"),
]
_EXTREMES = [Column("min", kind="number", priority=2), Column("max", kind="number", priority=2)]
_PEAKS = [
    Column("peak", kind="number", priority=2, missing=""),
    Column("percent_of_peak", "of peak", "percent", missing=""),
]
_KERNELS = [
    Column("number", "#", "count"),
    Column("name", "kernel", "name"),
    Column("calls", kind="count"),
    Column("total_ns", "total", "duration"),
    Column("mean_ns", "mean", "duration"),
    Column("median_ns", "median", "duration", priority=1),
    Column("percent", "share", "percent"),
]


def print_metrics(rows: list[Row], output_format: str, *, several_cells: bool) -> None:
    """Rows of metrics, or of top kernels."""
    are_kernels = "calls" in rows[0]
    if output_format in ("csv", "json"):
        columns = [Column(key) for key in (_KERNEL_DATA if are_kernels else _METRIC_DATA)]
        print_table(rows, columns + CELL * several_cells, output_format)
        return
    sections = []
    for title, grouped in itertools.groupby(rows, lambda row: _table_title(row, several_cells)):
        group = list(grouped)
        has_peaks = any(row.get("peak") for row in group)
        columns = _KERNELS if are_kernels else _METRICS + (_PEAKS if has_peaks else _EXTREMES)
        sections.append(section(title, group, columns, output_format))
    print_text("\n".join(sections))


def missing_notes(rows: list[Row]) -> Iterator[str]:
    """Which metrics have no value for want of which counter."""
    metrics: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row.get("missing"):
            metrics[row["missing"]][row["metric_id"]] = None
    for missing, ids in list(metrics.items())[:_MOST_NOTES]:
        yield f"{', '.join(ids)}: not collected: {missing}"
    if len(metrics) > _MOST_NOTES:
        yield "more counters were not collected; --format csv names them all, under `missing`"


def undefined_notes(rows: list[Row]) -> Iterator[str]:
    """Which metrics have their counters and still no value."""
    empty = (row for row in rows if row.get("dispatches") == 0 and not row["missing"])
    if ids := dict.fromkeys(row["metric_id"] for row in empty):
        yield f"{', '.join(ids)}: no value, since the divisor is 0 in every dispatch"


def excess_notes(rows: list[Row]) -> Iterator[str]:
    if ids := dict.fromkeys(r["metric_id"] for r in rows if (r.get("percent_of_peak") or 0) > 100):
        yield f"{', '.join(ids)}: over 100% of the peak, so the peak or a counter is off"


def _table_title(row: Row, several_cells: bool) -> str:
    table = row["metric_id"].rpartition(".")[0]
    return f"{cell_title(row, several_cells)}{table} {row.get('table', 'Top kernels')}"


def cell_title(row: Row, several_cells: bool) -> str:
    return f"{row['program']} {params_label(row['params'])}".strip() + ": " if several_cells else ""


def section(title: str, rows: list[Row], columns: list[Column], output_format: str) -> str:
    if per := next(filter(None, (row.get("unit", "").partition(" per ")[2] for row in rows)), None):
        title += f" (counts are per {per})"
    rows = [{**row, "short_unit": _SHORT_UNIT.split(row.get("unit", ""))[0]} for row in rows]
    heading = f"**{markdown_text(title)}**\n" if output_format == "md" else visible(title)
    return f"{heading}\n{format_table(rows, columns, output_format)}"
