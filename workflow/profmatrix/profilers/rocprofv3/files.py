"""Tells rocprofv3's files apart: by header, since names and columns change between releases."""

from __future__ import annotations

import re

from profmatrix.profilers.common.delimited import Header, find_header
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import is_cut_off, is_sqlite, mentions_table

JSON_KEY = "rocprofiler-sdk-tool"
_JSON_START = re.compile(rf'\s*\{{\s*"{JSON_KEY}"')
# In the order in which they are tried. A second row knows a file that has lost a column.
_SIGNATURES = (
    ("counters", {"agent_id", "dispatch_id", "counter_name"}),
    ("counters", {"agent_id", "dispatch_id", "counter_value"}),
    ("kernel", {"agent_id", "kernel_name"}),
    ("kernel", {"agent_id", "kernel_id", "start_timestamp"}),
    ("api", {"domain", "function", "thread_id"}),
    ("copy", {"direction", "source_agent_id", "destination_agent_id"}),
    ("alloc", {"kind", "operation", "agent_id"}),
    ("agents", {"node_id", "agent_type"}),
    ("stats", {"name", "calls", "totaldurationns", "minns"}),
)
_ENDING = re.compile(
    r"(?:^|_)(?:results\.(?:db|json)|(?:agent_info|counter_collection|"
    r"(?:kernel|counter|memory_copy|memory_allocation|scratch_memory"
    r"|(?:hip|hsa|marker|rccl|rocdecode|rocjpeg)[a-z_]*?)_trace)\.csv)$",
    re.IGNORECASE,
)


def content_of(source: Source) -> str | None:
    """`database`, `json`, or what a CSV file holds; None for other files."""
    if is_sqlite(source):
        return "database" if mentions_table(source, "rocpd_") else None
    if _JSON_START.match(source.head_text):
        return "json"
    header = header_of(source)
    return _content(header.keys) if header else None


def header_of(source: Source) -> Header | None:
    return find_header(source, lambda keys: _content(keys) is not None)


def _content(keys: frozenset[str]) -> str | None:
    return next((content for content, needed in _SIGNATURES if needed <= keys), None)


def is_stub(source: Source) -> bool:
    """Named as the tool names its files, but cut off before it shows what it is."""
    if source.named and is_cut_off(source):
        return True
    if not _ENDING.search(source.name) or source.name.endswith(".json"):  # many tools' name
        return False
    if source.name.endswith(".db"):
        return len(source.head) < 16 or is_cut_off(source)
    return "\n" not in source.head_text.strip()


def prefix_of(source: Source) -> str:
    ending = _ENDING.search(source.name)
    return source.name[: ending.start()] if ending else source.name.rpartition(".")[0]
