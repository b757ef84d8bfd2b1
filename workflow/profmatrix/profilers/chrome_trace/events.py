"""What an event is, apart from its times: the columns of its span, or why it has none."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from decimal import Decimal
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
TIMED_PHASES = ("X", "i", "I", "B", "E")
LIMIT = 1 << 63
# The arguments that go into a span's `attributes`, and their names there.
_ATTRIBUTES = {
    "Input Dims": "shapes",
    "Input type": "types",
    "Input Strides": "strides",
    "Concrete Inputs": "scalars",
    "Collective name": "collective",
    "Process Group Name": "group",
    "Process Group Ranks": "group_ranks",
    "hlo_op": "operator",
    "step_num": "step",
}
# All that are read, but for the correlation id.
ARGUMENTS = (
    *_ATTRIBUTES,
    *("device", "stream", "context", "bytes", "grid", "block"),
    *("shared memory", "registers per thread"),
    *("name", "kernel_details", "memcpy_details", "memset_details"),
    *("BeginNs", "EndNs", "dev-id", "gpu-id", "queue-id", "pid", "tid", "grd", "wgr"),
)
_XLA_DEVICE = re.compile(r"/device:GPU:(\d+)")
_XLA_STREAM = re.compile(r"Stream #(\d+)")
_XLA_DETAIL = re.compile(r"\b(\w+):([\d,]+)")
_ENCODER = json.JSONEncoder(default=float, allow_nan=False)


class Lanes:
    """XLA's events have no category: the names of their lanes say what they are."""

    def __init__(self, events: Iterable[Row]) -> None:
        self.devices: dict[str | None, str] = {}  # by `pid`
        self.names: dict[tuple[str | None, str | None], str] = {}
        for event in events:
            name = str(_arguments(event).get("name"))
            if event.get("name") == "thread_name":
                self.names[lane_of(event)] = name
            elif event.get("name") == "process_name" and (device := _XLA_DEVICE.search(name)):
                self.devices[lane_of(event)[0]] = device[1]


def lane_of(event: Row) -> tuple[str | None, str | None]:
    return text_of(event.get("pid")), text_of(event.get("tid"))


def describe(event: Row, lanes: Lanes) -> Row:
    """A span's columns, with `kind`; or `dropped` with the cause; or nothing, to pass it over."""
    phase, arguments = str(event.get("ph")), _arguments(event)
    if phase in _UNREAD_PHASES:
        return {"dropped": f"{_UNREAD_PHASES[phase]} events are not read"}
    is_noise = phase in ("i", "I") and event.get("cat") in (None, "cpu_instant_event")
    if is_noise or phase not in TIMED_PHASES or phase == "E":
        return {}
    raw_name = text_of(event.get("name")) or "[unnamed]"
    if "BeginNs" in arguments:
        return _rocprof_row(raw_name, integer(event.get("pid")), arguments)
    category = text_of(event.get("cat"))
    lowered = (category or "").lower()
    if lowered in _PROFILERS_OWN:
        return {}
    row: Row = {
        "kind": _KINDS.get(lowered, "marker"),
        **span_names(raw_name),
        "category": category,
        "attributes": _attributes(arguments),
    }
    if row["kind"] in ("kernel", "copy") or lowered in _DEVICE_MARKERS:
        return row | _on_device(event, arguments)
    if category is None:
        if (lane := lane_of(event))[0] in lanes.devices:
            return _on_xla_stream(row, arguments, lanes.devices[lane[0]], lanes.names.get(lane, ""))
        if "correlation_id" in arguments:
            row["kind"] = "api"
        elif "step_num" in arguments or "hlo_op" in arguments:
            row["category"] = "step" if "step_num" in arguments else "cpu_op"
    return row | {"pid": integer(event.get("pid")), "tid": integer(event.get("tid"))}


def _arguments(event: Row) -> Row:
    arguments = event.get("args")
    return arguments if isinstance(arguments, dict) else {}


def _rocprof_row(raw_name: str, lane: int | None, arguments: Row) -> Row:
    """rocprof v1's results.json has no categories, and exact times only among the arguments."""
    gpu = arguments.get("dev-id", arguments.get("gpu-id"))
    kind, category = _ROCPROF_LANES.get(lane, ("marker" if gpu is None else "kernel", None))
    if kind == "kernel" and raw_name in NO_KERNELS:
        return {"dropped": "barrier packets are no kernels"}
    if kind == "kernel" and COPY_NAME.fullmatch(raw_name):
        kind = "copy"
    start, end = integer(arguments["BeginNs"]), integer(arguments.get("EndNs"))
    if not start or not end or min(start, end) < 0:
        start = end = 0
    return {
        "kind": kind,
        **span_names(raw_name),
        "category": category,
        "start_ns": start,
        "end_ns": end,
        "device": f"GPU {text_of(gpu)}" if kind in ("kernel", "copy") and gpu is not None else None,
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
    return row | _launch_sizes(arguments.get("grid"), arguments.get("block"))


def _on_xla_stream(row: Row, arguments: Row, device: str, lane: str) -> Row:
    """XLA spells a launch as text, such as `regs:32 grid:16,1,1 block:512,1,1`."""
    stream = _XLA_STREAM.match(lane)
    if stream is None:
        return {"dropped": "events on lanes that repeat a device's streams are left out"}
    copy = arguments.get("memcpy_details", arguments.get("memset_details"))
    details = dict(_XLA_DETAIL.findall(str(copy or arguments.get("kernel_details"))))
    is_copy = copy is not None or row["name"].lower().startswith(("memcpy", "memset"))
    shared = [integer(details.get(key)) for key in ("static_shared", "dynamic_shared", "group_mem")]
    return row | {
        "kind": "copy" if is_copy else "kernel",
        "device": f"GPU {device}",
        "queue": stream[1],
        "stream": integer(stream[1]),
        "bytes": integer(details.get("size", details.get("num_bytes"))) or None,
        "lds_bytes": None if shared == [None] * 3 else integer(sum(filter(None, shared))),
        "registers": integer(details.get("regs"), 1 << 31),
        **_launch_sizes(*(details.get(key, "").split(",") for key in ("grid", "block"))),
    }


def _launch_sizes(blocks: Any, threads: Any) -> Row:
    row = {}
    if isinstance(blocks, list) and isinstance(threads, list):
        for axis, count, size in zip(
            "xyz", map(integer, blocks), map(integer, threads), strict=False
        ):
            if count and size:
                row[f"grid_{axis}"], row[f"workgroup_{axis}"] = integer(count * size), size
    return row


def _attributes(arguments: Row) -> str | None:
    kept = {name: arguments[key] for key, name in _ATTRIBUTES.items() if key in arguments}
    try:
        return _ENCODER.encode(kept) if kept else None
    except ValueError:
        return None


def integer(value: Any, limit: int = LIMIT) -> int | None:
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
