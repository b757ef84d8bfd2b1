"""Rules for spans that hold for databases and CSV files alike."""

from __future__ import annotations

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from profmatrix.profilers.common.columns import (
    Columns,
    choose,
    each_distinct,
    flags,
    rows_where,
)


def calls_and_markers(spans: Columns) -> Iterator[tuple[str, Columns]]:
    is_marker = marker_rows(spans["category"])
    for kind, rows in (("api", ~is_marker), ("marker", is_marker)):
        if rows.any():
            yield kind, rows_where(spans, rows)


def marker_rows(categories: pa.Array) -> np.ndarray:
    return flags(categories, lambda category: category.upper().startswith("MARKER"))


def copy_devices(directions: pa.Array, source: pa.Array, destination: pa.Array) -> Columns:
    """A copy belongs to the GPU that took part; a host at its far end goes into `attributes`."""
    to_host = flags(directions, lambda name: name.upper().endswith("DEVICE_TO_HOST"))
    to_host = to_host & flags(source, lambda label: bool(label) and not label.startswith("CPU"))
    noted = each_distinct(destination, lambda label: label and json.dumps({"destination": label}))
    return {
        "device": choose(to_host, source, destination),
        "source_device": source,
        "attributes": choose(to_host, noted, pa.nulls(len(source))),
    }


def scratch_attributes(alloc_flags: pa.Array) -> pa.Array:
    return each_distinct(alloc_flags, lambda value: value and json.dumps({"flags": value}))
