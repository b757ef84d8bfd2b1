"""The columns of `summary` for steps, operators, collectives and gaps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from profmatrix.render import units
from profmatrix.render.names import short_name
from profmatrix.render.tables import Column, Rows

_RANK, _STEP = Column("rank", kind="count"), Column("step", kind="raw", missing="")
_CAUSES = {"host": "host was late", "stream": "stream waited"}
COLUMNS = {
    "step": (
        Column("name", kind="name", priority=6),
        _RANK,
        _STEP,
        Column("duration_ns", "duration", "duration"),
        Column("compute_ns", "compute", "duration"),
        Column("communication_ns", "comm", "duration", priority=4),
        Column("exposed_communication_ns", "exposed comm", "duration"),
        Column("copy_ns", "copies", "duration", priority=1),
        Column("idle_ns", "idle", "duration"),
        Column("host_wait_ns", "host late", "duration", priority=2),
        Column("stream_wait_ns", "stream wait", "duration", priority=3),
        Column("idle_in", "idle mostly in", "name", priority=5),
        Column("set_aside", "set aside"),
        *(Column(key, data_only=True) for key in ("start_ns", "calls", "is_straggler")),
    ),
    "operator": (
        Column("name", kind="name"),
        Column("shapes", kind="name"),
        Column("types", kind="name", priority=4),
        *(Column(key, data_only=True) for key in ("strides", "scalars", "module_path")),
        Column("module", kind="name", priority=2),
        Column("calls", kind="count"),
        Column("total_ns", "total", "duration"),
        Column("mean_ns", "mean", "duration", priority=1),
        Column("percent", kind="percent"),
        Column("flops", data_only=True),
        Column("tflops", "TFLOP/s", "number", missing=""),
        Column("kind", data_only=True),
    ),
    "collective": (
        Column("name", kind="name"),
        Column("process_group", "group", "name", priority=2),
        Column("ranks", kind="count", priority=3),
        Column("calls", kind="count", priority=1),
        Column("total_ns", "total", "duration"),
        Column("wait_ns", "waiting", "duration"),
        Column("wait_percent", "waiting %", "percent"),
        Column("straggler", kind="count"),
        Column("straggler_ns", "waiting for it", "duration", priority=1),
    ),
    "gap": (
        _RANK,
        _STEP,
        Column("duration_ns", "idle gap", "duration"),
        *(Column(key, data_only=True) for key in ("start_ns", "cause", "host", "host_ns")),
        Column("why", "cause", human_only=True),
        Column("meanwhile", "on the host", human_only=True),
    ),
}
# People see these only where some row has a value, or one above zero.
OPTIONAL = {"step", "idle_in", "set_aside", "shapes", "types", "tflops", "process_group"}
OPTIONAL |= {"wait_ns", "wait_percent", "straggler", "straggler_ns"}
MOSTLY_ZERO = ("communication_ns", "exposed_communication_ns", "copy_ns", "stream_wait_ns")


def worded_cells(row: Mapping[str, Any]) -> dict[str, str]:
    if "host_ns" not in row:
        return {}
    ran = zip(row["host"], row["host_ns"], strict=True)
    # What took under a tenth of the gap would only crowd the line.
    named = [
        f"{short_name(name, 40)} ({units.duration(ns)})"
        for place, (name, ns) in enumerate(ran)
        if place == 0 or 10 * ns >= row["duration_ns"]
    ]
    return {"why": _CAUSES.get(row["cause"], ""), "meanwhile": ", ".join(named)}


def remarks_on(kind: str, rows: Rows, by: str | None) -> Iterator[str]:
    if kind == "step":
        for rank in sorted({row["rank"] for row in rows if row["is_straggler"]}):
            yield f"rank {rank} is the straggler: in collectives, the others wait longest for it"
        if not any(row["is_on_device"] for row in rows):
            yield "without kernels, compute is the host's time in operators, and idle is the rest"
    elif by == "shape" and not any(row["shapes"] for row in rows):
        yield "the trace has no shapes: record it with record_shapes=True"
    elif by == "module" and not any(row["module"] for row in rows):
        yield "the trace has no modules: record it with with_stack=True"
