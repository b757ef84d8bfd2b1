"""Lays out rows of `comparisons` for people, within the terminal's width."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.render import units
from profmatrix.render.tables import Column, format_table, human
from profmatrix.store.database import Row

_CELL = ("candidate_build", "program", "params", "name", "title")
_CULPRIT = ("culprit", "culprit_rank", "share", "culprit_source")
_SIDES = ("baseline", "candidate")
_LEAST_NAME_WIDTH = 24
_GAP = 2


def verdict_table(
    title: str | None, shown: Sequence[Row], rows: Sequence[Comparison], output_format: str
) -> str:
    """`shown` are all figures or all parts of profiles, and `rows` is the whole comparison.

    A narrow terminal gets the culprits in a table of their own, and keeps the intervals.
    """
    are_parts = shown[0]["scope"] not in ("program", "counter", "benchmark")
    has_cells = _varies(rows, "program") or _varies(rows, "params")
    shown = list(map(_for_people, shown))
    columns = _columns(shown, rows, are_parts, has_cells)
    if output_format == "md":
        table = format_table(shown, columns, output_format)
        return f"{title}\n\n{table}" if title else table

    idle = [] if has_cells else [("program",)]
    if are_parts:
        spare = [("scope",), ("interval",), ("rounds",), ("title",), _SIDES]
    elif title:
        spare = [*idle, ("culprit_source",), ("share",), ("rounds",), _SIDES, ("interval",)]
    else:
        return _with_culprits(shown, columns, [*idle, _SIDES])
    return f"{title}\n{_narrowed(shown, columns, spare)}"


def outcome(verdict: str | None, status: str) -> str:
    return verdict or ("no verdict" if status == "ok" else status.replace("_", " "))


def _columns(
    shown: Sequence[Row], rows: Sequence[Comparison], are_parts: bool, has_cells: bool
) -> list[Column]:
    def has(key: str) -> bool:
        return any(row.get(key) for row in shown)

    is_suite = shown[0]["scope"] == "benchmark"
    baseline, candidate = (
        side if _varies(rows, f"{side}_build") else getattr(rows[0], f"{side}_build")
        for side in _SIDES
    )
    has_rank = any(row.get("culprit_rank") is not None for row in shown)
    columns = [
        (Column("candidate_build", "build"), _varies(rows, "candidate_build")),
        (Column("program"), has_cells or not (are_parts or is_suite)),
        (Column("params", kind="params"), any(row["params"] != "{}" for row in shown)),
        (Column("scope"), are_parts),
        (Column("name", "benchmark" if is_suite else None, "name"), are_parts or is_suite),
        (Column("title", "metric"), True),
        (Column("baseline", baseline, "value", missing=""), True),
        (Column("candidate", candidate, "value", missing=""), True),
        (Column("ratio", kind="ratio", missing=""), True),
        (Column("interval", priority=1), has("interval")),
        (Column("rounds", kind="count", priority=2, missing=""), has("paired")),
        (Column("outcome", "verdict"), True),
        (Column("mean_ns", "per call", priority=4), has("mean_ns")),
        (Column("calls", priority=3), has("calls")),
        (Column("culprit", kind="name"), has("culprit")),
        (Column("culprit_rank", "rank", "raw", missing=""), has_rank),
        (Column("share", kind="percent", missing=""), has("share")),
        (Column("culprit_source", "lines", priority=3), has("culprit_source")),
    ]
    return [column for column, wanted in columns if wanted]


def _with_culprits(
    shown: Sequence[Row], columns: list[Column], spare: Sequence[Sequence[str]]
) -> str:
    blamed = [row for row in shown if row["culprit"]]
    if not blamed or _fits(shown, columns):
        return _narrowed(shown, columns, spare)
    figures = [column for column in columns if column.key not in _CULPRIT]
    culprits = [column for column in columns if column.key in _CELL + _CULPRIT]
    return f"{_narrowed(shown, figures, spare)}\n{_narrowed(blamed, culprits, spare)}"


def _narrowed(shown: Sequence[Row], columns: list[Column], spare: Sequence[Sequence[str]]) -> str:
    """The table, without as many of the `spare` groups of columns as it takes to fit."""
    for keys in spare:
        if not _fits(shown, columns):
            columns = [column for column in columns if column.key not in keys]
    return format_table(shown, columns, "table")


def _fits(shown: Sequence[Row], columns: Sequence[Column]) -> bool:
    def width(column: Column) -> int:
        widest = max(len(column.heading), *(len(human(row, column)) for row in shown))
        return min(widest, _LEAST_NAME_WIDTH) if column.kind == "name" else widest

    needed = sum(map(width, columns)) + _GAP * (len(columns) - 1)
    return needed <= shutil.get_terminal_size((80, 24)).columns


def _varies(rows: Sequence[Comparison], key: str) -> bool:
    return len({getattr(row, key) for row in rows}) > 1


def _for_people(row: Row) -> Row:
    is_point = row["ci_low"] == row["ci_high"]
    return {
        **row,
        "interval": "" if is_point else units.interval(row["ci_low"], row["ci_high"]),
        "outcome": outcome(row["verdict"], row["status"]),
        "share": row["culprit_share"] and 100 * row["culprit_share"],
    }
