"""The columns of `summary` and `top`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from profmatrix.render import trace_columns, units
from profmatrix.render.tables import Column, Rows

_KIND = Column("kind", data_only=True)
RUN = (Column("program"), Column("params", kind="params"), Column("profiler"))
SPANS = (
    Column("name", kind="name"),
    Column("device"),
    Column("calls", kind="count"),
    Column("total_ns", "total", "duration"),
    Column("mean_ns", "mean", "duration"),
    Column("min_ns", "min", "duration", priority=2),
    Column("max_ns", "max", "duration", priority=1),
    Column("stddev_ns", "stddev", "duration", priority=3),
    Column("percent", kind="percent"),
    Column("all_devices_ns", data_only=True),
    Column("all_devices_percent", "all devices", "percent"),
    Column("errors", kind="count", priority=1),
    Column("bytes", kind="bytes", priority=2),
    Column("bytes_per_second", data_only=True),
    Column("bandwidth", human_only=True, priority=1, missing=units.MISSING),
    Column("min_tid", data_only=True),
    Column("min_call_index", data_only=True),
    Column("max_tid", data_only=True),
    Column("max_call_index", data_only=True),
    Column("shortest", "min at", human_only=True, priority=5, missing=units.MISSING),
    Column("longest", "max at", human_only=True, priority=4, missing=units.MISSING),
    _KIND,
)
_OTHERS = {
    "function": (
        Column("name", kind="name"),
        Column("module", kind="name", priority=2),
        Column("metric"),
        Column("unit", data_only=True),
        Column("self", kind="value"),
        Column("inclusive", kind="value", priority=1),
        Column("calls", kind="count", priority=1),
        Column("percent", kind="percent"),
        Column("samples", kind="count", priority=3),
        Column("errors", kind="count", priority=3),
        _KIND,
    ),
    "benchmark": (
        Column("name", kind="name"),
        Column("metric"),
        Column("unit", data_only=True),
        Column("samples", kind="count", priority=2),
        Column("mean", kind="value"),
        Column("median", kind="value"),
        Column("min", kind="value", priority=3),
        Column("max", kind="value", priority=3),
        Column("stddev", kind="value", priority=1),
        *(Column(key, data_only=True) for key in ("iterations", "status", "message")),
        Column("ending", "status", human_only=True),
        _KIND,
    ),
    "measurement": (
        Column("name", data_only=True),
        Column("metric"),
        Column("unit", data_only=True),
        Column("rounds", kind="count", priority=1),
        Column("median", kind="value"),
        Column("mean", kind="value", priority=3),
        Column("min", kind="value", priority=2),
        Column("max", kind="value", priority=2),
        Column("stddev", kind="value", priority=1),
        Column("running_percent", "counted", "percent", priority=1),
        _KIND,
    ),
    "device": (
        Column("rank", kind="count"),
        Column("device"),
        Column("elapsed_ns", "elapsed", "duration", priority=2),
        Column("busy_ns", "busy", "duration"),
        Column("idle_ns", "idle", "duration"),
        Column("busy_percent", "busy %", "percent", priority=1),
        Column("kernels", kind="count", priority=3),
        Column("kernel_ns", data_only=True),
        Column("copies", kind="count", priority=3),
        Column("copy_ns", data_only=True),
        Column("copy_bytes", "copied", "bytes", priority=3),
        Column("copy_bytes_per_second", data_only=True),
        Column("bandwidth", human_only=True, missing=units.MISSING),
        Column("launches", data_only=True),
        Column("launch_delay_mean_ns", "launch delay", "duration"),
        Column("launch_delay_min_ns", data_only=True),
        Column("launch_delay_max_ns", data_only=True),
    ),
    "sm": (
        Column("sm", kind="count"),
        Column("warps", kind="count"),
        Column("cycles", kind="count"),
    ),
    "rank": (
        Column("name", kind="name"),
        Column("module", kind="name", priority=3),
        Column("metric", priority=2),
        Column("unit", data_only=True),
        Column("mean", kind="value"),
        Column("max", kind="value"),
        Column("max_rank", "on rank", "raw"),
        Column("imbalance", kind="ratio"),
        Column("is", "", human_only=True, priority=1),
        *(Column(key, data_only=True) for key in ("min", "ranks", "waiting", "scope")),
        _KIND,
    ),
    **trace_columns.COLUMNS,
}
TOP = (
    Column("name", kind="name"),
    Column("rank", kind="count", priority=2),
    Column("device", missing=units.MISSING),
    Column("context", missing=units.MISSING),
    Column("queue", missing=units.MISSING),
    Column("duration_ns", "duration", "duration"),
    Column("cycles", kind="count"),
    Column("grid", missing=units.MISSING),
    Column("workgroup", missing=units.MISSING),
    Column("tid", kind="raw", missing=units.MISSING),
    Column("call_index", "call", "raw", missing=units.MISSING),
    Column("bytes", kind="bytes", priority=1),
    Column("error", priority=1),
    *(Column(key, data_only=True) for key in ("kind", "pid", "start_ns", "span_id")),
)
# People see these only where some row has a value.
_OPTIONAL = frozenset(
    {"rank", "module", "inclusive", "calls", "samples", "stddev", "bytes", "bandwidth", "cycles"}
    | {"shortest", "longest", "copy_bytes", "launch_delay_mean_ns", "error", "is", "ending"}
    | trace_columns.OPTIONAL
)


def columns_of(kind: str) -> Sequence[Column]:
    return _OTHERS.get(kind, SPANS)


def telling_run_columns(rows: Rows) -> list[Column]:
    """Those of program, params and profiler that differ between the rows."""
    return [column for column in RUN if len({row[column.key] for row in rows}) > 1]


def for_people(rows: Rows, columns: Sequence[Column]) -> tuple[Rows, list[Column]]:
    """The rows with their worded cells, and the columns that have something to say."""
    worded = [{**row, **_worded_cells(row)} for row in rows]

    def is_telling(column: Column) -> bool:
        values = (row.get(column.key) for row in worded)
        if column.key in ("errors", "copies", *trace_columns.MOSTLY_ZERO):
            return any(values)
        if column.key == "all_devices_percent":
            return any(
                row.get("all_devices_ns") not in (None, row.get("total_ns")) for row in worded
            )
        if column.key == "running_percent":
            return any(value not in (None, 100) for value in values)
        is_optional = column.key in _OPTIONAL or column == Column("device")
        return not (is_optional and worded) or any(value is not None for value in values)

    shown = [column for column in columns if not column.data_only and is_telling(column)]
    if all(row.get("rounds", 2) <= 1 for row in rows):
        shown = [
            replace(column, title="value") if column.key == "median" else column
            for column in shown
            if column.key not in ("rounds", "mean", "min", "max")
        ]
    return worded, shown


def _worded_cells(row: Mapping[str, Any]) -> dict[str, str]:
    cells = trace_columns.worded_cells(row)
    if speed := row.get("bytes_per_second") or row.get("copy_bytes_per_second"):
        cells["bandwidth"] = f"{units.size(speed)}/s"
    for key, end in (("shortest", "min"), ("longest", "max")):
        tid, index = row.get(f"{end}_tid"), row.get(f"{end}_call_index")
        if tid is not None:
            cells[key] = f"tid {tid}" + ("" if index is None else f" #{index}")
    if row.get("waiting") is True:
        cells["is"] = "waiting"
    if row.get("kind") == "benchmark" and row["status"] != "ok":
        cells["ending"] = row["status"]
    if row.get("module") and "module_path" not in row:
        cells["module"] = row["module"].rpartition("/")[2] or row["module"]
    return cells
