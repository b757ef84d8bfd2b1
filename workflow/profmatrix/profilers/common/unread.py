"""Files that we know and do not read, each with the way to one that we do."""

from __future__ import annotations

import re

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import mentions_table

_NVPROF_LINE = re.compile(
    r"^(==\d+== (NVPROF is profiling|Profiling result:|Metric result:|Event result:)"
    r'|"Type","Time\(%\)","Time","Calls")',
    re.MULTILINE,
)
# An XSpace begins with a plane, whose name is that of a host or a device.
_XSPACE = re.compile(rb"\x0a.{1,5}(\x08.{1,10})?\x12.(/host:|/device:)", re.DOTALL)


def is_nvprof_database(source: Source) -> bool:
    """It has CUPTI's tables, as an export of Nsight Systems has."""
    return mentions_table(source, "CUPTI_ACTIVITY_KIND_") and mentions_table(source, "StringTable")


def refuse_if_known(source: Source) -> None:
    if is_nvprof_database(source) or _NVPROF_LINE.search(source.head_text):
        raise InputError(
            "this is nvprof's output, which profmatrix does not read",
            source.path,
            hint="Record with its successors: `nsys profile --export=sqlite -o trace PROGRAM` for "
            "times, or `ncu --set full -o report PROGRAM` for counters.",
        )
    if source.name.endswith(".xplane.pb") or _XSPACE.match(source.head):
        raise InputError(
            "this is an xplane.pb of JAX or TensorFlow, which profmatrix does not read",
            source.path,
            hint="Import the trace.json.gz beside it. JAX writes one with "
            "`jax.profiler.trace(FOLDER, create_perfetto_trace=True)`.",
        )
