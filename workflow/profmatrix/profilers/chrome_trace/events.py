"""Turns trace events into span rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from decimal import Decimal, InvalidOperation
from typing import Any

from profmatrix.profilers.common.amd.rocprof_v1 import COPY_NAME, NO_KERNELS
from profmatrix.profilers.common.demangle import span_names

Row = dict[str, Any]

# By category, in lower case. Any other is a marker.
_KINDS = {
    "kernel": "kernel",
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "memcpy", "memset"), "copy"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime", "xpu_runtime", "xpu_driver"), "api"),
}
# By the event's `pid`. The others are GPUs, or markers.
_ROCPROF_LANES: dict[int | None, tuple[str, str | None]] = {
    1: ("copy", None),
    2: ("api", "HIP_API"),
    3: ("api", "HSA_API"),
}
_DEVICE_MARKERS = ("gpu_user_annotation", "cuda_sync")
_PROFILERS_OWN = ("trace", "overhead")
_UNREAD_PHASES = {"b": "async", "S": "async", "C": "counter", "P": "sample"}
_LIMIT = 1 << 63


class Events:
    """One file's events, in the order in which they come."""

    def __init__(self, base_ns: int) -> None:
        self._base_ns = base_ns
        self._open: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self.untimed: Counter[str] = Counter()  # by kind
        self.dropped: Counter[str] = Counter()  # by cause
        self.caller_pids: set[int | None] = set()

    def span(self, event: Any) -> Row | None:
        """The span that this event completes, if any. Raises ValueError with the cause."""
        if not isinstance(event, dict):
            raise ValueError("an event must be an object")
        phase = str(event.get("ph"))
        if phase == "X":
            return self._row(event, event.get("dur"))
        if phase in ("i", "I") and event.get("cat") not in (None, "cpu_instant_event"):
            return self._row(event, 0)
        if phase in ("B", "E"):
            return self._paired(event, phase)
        if phase in _UNREAD_PHASES:
            self.dropped[f"{_UNREAD_PHASES[phase]} events are not read"] += 1
        return None

    def unfinished(self) -> Counter[str]:
        return +Counter({"ranges that never end are left out": sum(map(len, self._open.values()))})

    def _paired(self, event: Row, phase: str) -> Row | None:
        begun = self._open[str(event.get("pid")), str(event.get("tid"))]
        if phase == "B":
            begun.append(event)
            return None
        if not begun:
            self.dropped["ends of ranges that never begin are left out"] += 1
            return None
        first = begun.pop()
        start, end = _nanoseconds(first.get("ts"), "ts"), _nanoseconds(event.get("ts"), "ts")
        return self._row(
            first, None if start is None or end is None else Decimal(end - start) / 1000
        )

    def _row(self, event: Row, length: Any) -> Row | None:
        arguments = event.get("args")
        arguments = arguments if isinstance(arguments, dict) else {}
        if "BeginNs" in arguments:
            return self._rocprof_row(event, arguments)
        category = text_of(event.get("cat"))
        lowered = (category or "").lower()
        if lowered in _PROFILERS_OWN:
            return None
        kind = _KINDS.get(lowered, "marker")
        is_work = kind in ("kernel", "copy")
        start, duration = _nanoseconds(event.get("ts"), "ts"), _nanoseconds(length, "dur")
        if start is None or duration is None or duration < is_work or start == duration == 0:
            self.untimed[kind] += 1
            return None
        start += self._base_ns
        if not -_LIMIT <= start <= start + duration < _LIMIT:
            raise ValueError(
                "its time does not fit 64-bit nanoseconds; ts and dur are microseconds"
            )

        raw_name = text_of(event.get("name")) or "[unnamed]"
        row: Row = {
            "kind": kind,
            **span_names(raw_name),
            "category": category,
            "start_ns": start,
            "end_ns": start + duration,
            "correlation_id": integer(arguments.get("correlation")),
        }
        if is_work or lowered in _DEVICE_MARKERS:
            return row | _on_device(event, arguments)
        row["pid"], row["tid"] = integer(event.get("pid")), integer(event.get("tid"))
        if kind == "api":
            self.caller_pids.add(row["pid"])
        return row

    def _rocprof_row(self, event: Row, arguments: Row) -> Row | None:
        """rocprof v1's results.json has no categories, and exact times only among the arguments."""
        raw_name = text_of(event.get("name")) or "[unnamed]"
        lane = integer(event.get("pid"))
        gpu = arguments.get("dev-id", arguments.get("gpu-id"))
        kind, category = _ROCPROF_LANES.get(lane, ("marker" if gpu is None else "kernel", None))
        if kind == "kernel" and raw_name in NO_KERNELS:
            self.dropped["barrier packets are no kernels"] += 1
            return None
        if kind == "kernel" and COPY_NAME.fullmatch(raw_name):
            kind = "copy"
        is_work = kind in ("kernel", "copy")
        start, end = integer(arguments["BeginNs"]), integer(arguments.get("EndNs"))
        if not start or not end or end - start < is_work:
            self.untimed[kind] += 1
            return None
        return {
            "kind": kind,
            **span_names(raw_name),
            "category": category,
            "start_ns": start,
            "end_ns": end,
            "device": f"GPU {text_of(gpu)}" if is_work and gpu is not None else None,
            "queue": text_of(arguments.get("queue-id")),
            "pid": integer(arguments.get("pid")),
            "tid": integer(arguments.get("tid")),
            "grid_x": integer(arguments.get("grd")),
            "workgroup_x": integer(arguments.get("wgr")),
        }


def _on_device(event: Row, arguments: Row) -> Row:
    """On a GPU's lanes `pid` is the device and `tid` the stream."""
    device = arguments.get("device", event.get("pid"))
    lane = (text_of(event.get("tid", arguments.get("stream"))) or "").removeprefix("stream ")
    row: Row = {
        "device": None if device is None else f"GPU {text_of(device)}",
        "queue": None if lane in ("", "-1") else lane,
        "context": text_of(arguments.get("context")),
        "bytes": integer(arguments.get("bytes")),
        "lds_bytes": integer(arguments.get("shared memory")),
        "registers": integer(arguments.get("registers per thread"), 1 << 31),
    }
    row["stream"] = integer(row["queue"])
    blocks, threads = arguments.get("grid"), arguments.get("block")
    if isinstance(blocks, list) and isinstance(threads, list):
        for axis, count, size in zip(
            "xyz", map(integer, blocks), map(integer, threads), strict=False
        ):
            if count and size:
                row[f"grid_{axis}"], row[f"workgroup_{axis}"] = integer(count * size), size
    return row


def _nanoseconds(microseconds: Any, key: str) -> int | None:
    if microseconds is None:
        return None
    if type(microseconds) is int:
        return microseconds * 1000
    try:
        number = Decimal(microseconds) if isinstance(microseconds, str | Decimal) else None
    except InvalidOperation:
        number = None
    if number is None or not number.is_finite() or number.adjusted() > 20:
        raise ValueError(f"{key} is {str(microseconds)[:40]!r}, not a time in microseconds")
    return round(number * 1000)


def integer(value: Any, limit: int = _LIMIT) -> int | None:
    """None for what is no integer: lanes can have names instead of ids."""
    is_digits = isinstance(value, str) and len(value) < 20 and value.removeprefix("-").isdecimal()
    if is_digits or (isinstance(value, Decimal) and value.adjusted() < 19 and value == int(value)):
        value = int(value)
    return value if type(value) is int and -limit <= value < limit else None


def text_of(value: Any) -> str | None:
    if value is None:
        return None
    whole = integer(value) if isinstance(value, Decimal) else None  # device 0.0 is device 0
    text = str(value if whole is None else whole)
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return text if text.isascii() else text.encode(errors="replace").decode()
