"""Tells the files of rocprof v1 and v2 from others."""

from __future__ import annotations

import re

from profmatrix.profilers.common.delimited import Header, find_header
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import is_sqlite

_KERNEL_NAME = {"kernelname", "kernel_name"}
_V1_TABLE = re.compile(
    rb'CREATE TABLE "?(HIP|HSA|OPS|COPY|KERN|A|rocTX)"? ?\([^)]*(BeginNs|KernelName)', re.IGNORECASE
)


def header_of(source: Source) -> Header | None:
    return find_header(source, _is_header)


def _is_header(keys: frozenset[str]) -> bool:
    # With Counter_Name, a row is a counter and not a dispatch.
    return "gpu_id" in keys and bool(keys & _KERNEL_NAME) and "counter_name" not in keys


def holds_events(source: Source) -> bool:
    if is_sqlite(source):
        return _V1_TABLE.search(source.head) is not None
    return header_of(source) is not None


def is_statistics(source: Source) -> bool:
    return find_header(source, {"name", "calls", "totaldurationns"}.issubset) is not None
