"""A quicker way through large CSV traces, where a C compiler is at hand; see plain_rows.c."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.native import compiled

_KINDS = {"integer": 1, "time": 1, "text": 2}


class _Column(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int64),
        ("values", ctypes.c_void_p),
        ("texts", ctypes.c_void_p),
        ("text_count", ctypes.c_int64),
        ("slots", ctypes.c_void_p),
    )


@cache
def load_library() -> ctypes.CDLL | None:
    source = Path(__file__).with_name("plain_rows.c")
    try:
        library = ctypes.CDLL(str(compiled(source, "plain_rows.so", ["-shared", "-fPIC"])))
    except (InputError, OSError):
        return None
    block, size = ctypes.c_void_p, ctypes.c_int64
    library.count_rows.argtypes, library.count_rows.restype = [block, size], size
    library.parse_rows.argtypes = [block, size, size, ctypes.c_char, ctypes.c_void_p, size]
    return library


def parse_plain_rows(
    block: bytes | memoryview, separator: str, width: int, kinds: Mapping[int, str]
) -> dict[int, pa.Array] | None:
    """The columns at the positions in `kinds`; None unless all cells are plain and filled."""
    library = load_library()
    if library is None or not set(kinds.values()) <= _KINDS.keys():
        return None
    address = pa.py_buffer(block).address
    rows = library.count_rows(address, len(block))
    if rows * width > len(block):  # blank rows
        return None
    columns = (_Column * width)()
    values, texts = {}, {}
    for position, kind in kinds.items():
        values[position] = pa.allocate_buffer(rows * (4 if kind == "text" else 8))
        columns[position].kind = _KINDS[kind]
        columns[position].values = values[position].address
        if kind == "text":
            texts[position] = pa.allocate_buffer(rows * 8)
            columns[position].texts = texts[position].address
    if not library.parse_rows(address, len(block), rows, separator.encode(), columns, width):
        return None

    arrays = {}
    for position, buffer in values.items():
        if position not in texts:
            arrays[position] = pa.Array.from_buffers(pa.int64(), rows, [None, buffer])
            continue
        places = np.frombuffer(texts[position], np.int32, 2 * columns[position].text_count)
        distinct = [bytes(block[at : at + size]) for at, size in places.reshape(-1, 2).tolist()]
        arrays[position] = pa.DictionaryArray.from_arrays(
            pa.Array.from_buffers(pa.int32(), rows, [None, buffer]),
            pa.array(distinct, pa.binary()).view(pa.string()),
            safe=False,
        )
    return arrays
