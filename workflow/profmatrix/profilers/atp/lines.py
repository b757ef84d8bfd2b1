"""Single lines of an .atp file. A line that cannot be read raises ValueError with the cause."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from profmatrix.profilers.common.demangle import span_names

Row = dict[str, Any]

_CALL = re.compile(r"(?:(?P<result>[^=(]*?)\s*=\s*)?(?P<name>\w+)\s*\((?P<arguments>.*)")
_FAILURE = re.compile(r"CL_(?!SUCCESS$)[A-Z_]+|HSA_\w*STATUS_ERROR\w*")
_LAST_OUTPUT = re.compile(r"\[(CL_[A-Z_]+)\]\s*\)$")
_COPY_SIZE = re.compile(r"\bsize=(\d{1,18})\b")
_PACKET_SIZE = re.compile(r"\b(grid|workgroup)_size_([xyz])=(\d{1,18})\b")
_KERNEL_COMMANDS = ("NDRANGE_KERNEL", "TASK", "NATIVE_KERNEL")
_COPY_COMMAND = re.compile(r"READ_|WRITE_|COPY_|FILL_|MAP_|SVM_(MEMCPY|MEMFILL|MAP)")
_ENQUEUE_FIELDS = 11
# A name is padded to 45 characters, so a longer one runs into its start time.
_NAME_AND_START = re.compile(r"(\w{44,}[a-z])(\d{6,})")


@dataclass(frozen=True, slots=True)
class Call:
    """What only the API trace says about a call."""

    name: str
    error: str | None = None
    bytes: int | None = None


def parse_call(line: str) -> Call:
    found = _CALL.match(line)
    if found is None:
        raise ValueError("not a call such as `CL_SUCCESS = clFinish ( … )`")
    name, result, arguments = found["name"], found["result"] or "", found["arguments"]
    # A call that returns an object gives its status in its last argument.
    if name.startswith(("clCreate", "clEnqueueMap")) and not result.startswith("CL_"):
        result = status[1] if (status := _LAST_OUTPUT.search(arguments)) else ""
    size = _COPY_SIZE.search(arguments) if "async_copy" in name else None
    error = result if _FAILURE.fullmatch(result) else None
    return Call(name, error, int(size[1]) if size else None)


def timestamp_fields(line: str) -> list[str]:
    fields = line.split()
    if len(fields) > 1 and (joined := _NAME_AND_START.fullmatch(fields[1])):
        fields[1:2] = joined.groups()
    return fields


def host_span(fields: list[str]) -> Row:
    """From a timestamp line: API id, name, start, end, and perhaps more."""
    if len(fields) < 4:
        raise ValueError("a call needs an id, a name, a start and an end")
    return {"kind": "api", "name": fields[1], **_times(*fields[2:4])}


def opencl_command(name: str, fields: list[str]) -> Row | None:
    """The kernel or copy in what follows a call's own four fields; None where there is neither.

    An enqueue that failed gives a span without times.
    """
    if len(fields) < _ENQUEUE_FIELDS:
        if fields:
            raise ValueError(f"an enqueue has 4 or at least 15 fields, not {len(fields) + 4}")
        if name in ("clEnqueueNDRangeKernel", "clEnqueueTask", "clEnqueueNativeKernel"):
            return {"kind": "kernel"}
        is_copy = re.match(r"clEnqueue(Read|Write|Copy|Fill|Map|SVMM)", name)
        return {"kind": "copy"} if is_copy else None
    _, command, _, _, running, complete, queue, _, context, _, device, *rest = fields
    row = {"device": _unescaped(device), "queue": queue, "context": context}
    row |= _times(running, complete)
    action = command.upper().removeprefix("CL_COMMAND_")
    if action == "NATIVE_KERNEL":
        return row | {"kind": "kernel", "name": "[native kernel]"}
    if action in _KERNEL_COMMANDS:
        if len(rest) < 3:
            raise ValueError("a kernel needs a handle, a name, {global} and {local}")
        sizes = _sizes("grid", rest[-2]) | _sizes("workgroup", rest[-1])
        return row | sizes | _kernel(" ".join(rest[1:-2]) or "<UnknownKernelName>")
    if _COPY_COMMAND.match(action):
        size = _number(rest[0], "a number of bytes") if rest else None
        return row | {"kind": "copy", "name": command, "bytes": size}
    return None


def hsa_copy(name: str, fields: list[str], call: Call) -> Row | None:
    """An asynchronous copy's own times follow those of its call."""
    if "async_copy" not in name or len(fields) < 2:
        return None
    return {"kind": "copy", "name": name, "bytes": call.bytes, **_times(*fields[:2])}


def hsa_dispatch(line: str, has_queue_index: bool) -> tuple[Row, str] | None:
    """A kernel and its device's handle; None for a barrier or another packet."""
    described, marker, packet = line.partition("HSA_PACKET_TYPE_")
    if marker and not packet.startswith("KERNEL_DISPATCH"):
        return None
    fields = described.split()
    if len(fields) < 7 + has_queue_index:
        raise ValueError("a dispatch needs a name, a handle, a start, an end, a device and a queue")
    name, _, start, end, device, handle, queue = fields[:7]
    row = _kernel(name) | _times(start, end) | {"device": _unescaped(device), "queue": queue}
    row |= {f"{what}_{axis}": int(size) for what, axis, size in _PACKET_SIZE.findall(packet)}
    return row, handle


def _kernel(written: str) -> Row:
    return {"kind": "kernel", **span_names(_unescaped(written))}


def _unescaped(text: str) -> str:
    return text.replace("&nbsp;", " ").replace("&comma;", ",").replace("&amp;", "&")


def _times(start: str, end: str) -> Row:
    return {"start_ns": _time(start), "end_ns": _time(end)}


def _time(text: str) -> int | None:
    """A clock that was never read is written as 0, or as the largest unsigned number."""
    if text.isdecimal() and len(text) <= 20 and int(text) >= 1 << 63:
        return None
    return _number(text, "a time in ns") or None


def _number(text: str, what: str) -> int:
    if not (text.isdecimal() and len(text) < 20 and int(text) < 1 << 63):
        raise ValueError(f"{text[:40]!r} is not {what}")
    return int(text)


def _sizes(column: str, text: str) -> Row:
    if not (text.startswith("{") and text.endswith("}")):
        raise ValueError(f"{text[:40]!r} is not a size such as {{64,64}}")
    if text.upper() == "{NULL}":
        return {}
    sizes = [_number(size, "a size") for size in text[1:-1].split(",")]
    return {f"{column}_{axis}": size for axis, size in zip("xyz", sizes, strict=False)}
