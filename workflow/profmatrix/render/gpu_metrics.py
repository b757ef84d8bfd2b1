"""Prints metrics from AMD hardware counters, and their differences."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from profmatrix.render import units
from profmatrix.render.names import params_label, short_name, visible
from profmatrix.render.tables import Column, format_table, markdown_text, print_table, print_text
from profmatrix.store.database import Row

_MOST_NOTES = 8
_SHORT_UNIT = re.compile(r" per |/(?:access|cycle)")  # the title or the name says the rest
_CELL = [Column("program"), Column("params", kind="params")]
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
_COMPARISON_DATA = (
    *("program", "params", "scope", "name", "metric", "unit", "baseline", "candidate", "ratio"),
    *("ci_low", "ci_high", "rounds", "paired", "verdict", "culprit"),
    *("metric_id", "better", "direction", "baseline_name", "missing", "gates"),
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
        print_table(rows, columns + _CELL * several_cells, output_format)
        return
    sections = []
    for title, grouped in itertools.groupby(rows, lambda row: _table_title(row, several_cells)):
        group = list(grouped)
        has_peaks = any(row.get("peak") for row in group)
        columns = _KERNELS if are_kernels else _METRICS + (_PEAKS if has_peaks else _EXTREMES)
        sections.append(_section(title, group, columns, output_format))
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


def print_comparison(rows: list[Row], a: str, b: str, output_format: str) -> list[str]:
    """Returns the notes that belong under the table."""
    notes = [
        "the two were measured apart: metrics that depend on timing need a large change, and "
        "several dispatches a side, for a verdict",
        *missing_notes(rows),
    ]
    if output_format in ("csv", "json"):
        print_table(rows, [Column(key) for key in _COMPARISON_DATA], output_format)
        return notes
    names_fit = max(len(a), len(b)) <= len("candidate")
    columns = [
        Column("metric"),
        Column("baseline", a if names_fit else None, "number"),
        Column("candidate", b if names_fit else None, "number"),
        Column("short_unit", "unit", priority=1),
        Column("ratio", kind="ratio", missing=""),
        Column("shown_verdict", "verdict"),
    ]
    several_cells = len({(row["program"], row["params"]) for row in rows}) > 1
    sections, hidden = [], 0
    for _, cell in itertools.groupby(rows, lambda row: (row["program"], row["params"])):
        for place, (_, grouped) in enumerate(itertools.groupby(cell, lambda row: row["name"])):
            kernel = list(grouped)
            title = _cell_title(kernel[0], several_cells) + _kernel_title(kernel[0])
            if shown := _worth_showing(kernel, is_heavy=place == 0 or not kernel[0]["is_light"]):
                sections.append(_section(title, shown, columns, output_format))
            hidden += len(kernel) - len(shown)
    print_text("\n".join(sections))
    if hidden:
        notes.append(
            f"{units.counted(hidden, 'row')} not shown, for having no value or for being of a "
            "kernel under 1% of the time and no better or worse; --format csv has all"
        )
    return notes


def _worth_showing(rows: list[Row], *, is_heavy: bool) -> list[Row]:
    def has_value(row: Row) -> bool:
        return row["lead"] or row["baseline"] is not None or row["candidate"] is not None

    if is_heavy:
        shown = [row for row in rows if has_value(row)] or rows
    else:
        shown = [row for row in rows if row["verdict"] in ("regressed", "improved")]
    return [{**row, "shown_verdict": _verdict_in_words(row)} for row in shown]


def _verdict_in_words(row: Row) -> str:
    if row["direction"] and not row["better"]:
        return "higher" if row["direction"] == "more" else "lower"
    if row["verdict"] == "inconclusive" and None in (row["baseline"], row["candidate"]):
        return "no value"
    return str(row["verdict"])


def _kernel_title(row: Row) -> str:
    if row["baseline_name"] in (None, row["name"]):
        return short_name(row["name"], 56)
    return f"{short_name(row['baseline_name'], 100)} → {short_name(row['name'], 100)}"


def _table_title(row: Row, several_cells: bool) -> str:
    table = row["metric_id"].rpartition(".")[0]
    return f"{_cell_title(row, several_cells)}{table} {row.get('table', 'Top kernels')}"


def _cell_title(row: Row, several_cells: bool) -> str:
    return f"{row['program']} {params_label(row['params'])}".strip() + ": " if several_cells else ""


def _section(title: str, rows: list[Row], columns: list[Column], output_format: str) -> str:
    if per := next(filter(None, (row["unit"].partition(" per ")[2] for row in rows)), None):
        title += f" (counts are per {per})"
    rows = [{**row, "short_unit": _SHORT_UNIT.split(row["unit"])[0]} for row in rows]
    heading = f"**{markdown_text(title)}**\n" if output_format == "md" else visible(title)
    return f"{heading}\n{format_table(rows, columns, output_format)}"
