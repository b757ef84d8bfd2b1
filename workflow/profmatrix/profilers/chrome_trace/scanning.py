"""Splits each event into its times and its *pattern*: all else that is read of it.

A large trace repeats few patterns, so Python looks at each only once. scanner.c does the splitting
where it can; `Scanner.add` does it for odd events, and for all where there is no compiler.
"""

from __future__ import annotations

import ctypes
import json
from array import array
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profmatrix.errors import InputError
from profmatrix.native import compiled
from profmatrix.profilers.chrome_trace.events import ARGUMENTS, LIMIT, TIMED_PHASES, Row, integer
from profmatrix.profilers.common.json_stream import DECODER

ABSENT = -LIMIT
PATTERN, START, DURATION, CORRELATION = range(4)  # the columns of `Scanner.events`
OUT_OF_RANGE = "time does not fit 64-bit nanoseconds; ts and dur are microseconds"
_KEPT = ("ph", "cat", "name", "pid", "tid")
_CORRELATIONS = ("correlation", "correlation_id")
_KEYS = (ctypes.c_char_p * len(ARGUMENTS))(*map(str.encode, ARGUMENTS))
_EVENTS_PER_CALL = 16_384


@cache
def load_library() -> ctypes.CDLL | None:
    source = Path(__file__).with_name("scanner.c")
    try:
        library = ctypes.CDLL(str(compiled(source, "trace_scanner.so", ["-shared", "-fPIC"])))
    except (InputError, OSError):
        return None
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    for name, result, *arguments in (
        ("open_scanner", pointer, pointer, size),
        ("scan", size, pointer, ctypes.c_char_p, size, pointer, pointer, size),
        ("pattern_count", size, pointer),
        ("pattern_texts", pointer, pointer),
        ("pattern_offsets", ctypes.POINTER(ctypes.c_size_t), pointer),
        ("close_scanner", None, pointer),
    ):
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


class Scanner:
    """Holds 32 bytes for each event, and the text of each pattern."""

    def __init__(self) -> None:
        self._library: Any = load_library()
        self._state = self._library and self._library.open_scanner(_KEYS, len(_KEYS))
        self._found = np.empty((_EVENTS_PER_CALL, 4), np.int64)
        self._events = array("q")
        self._own_patterns: dict[bytes, int] = {}  # in `_events`, these count down from -1

    def close(self) -> None:
        if self._state:
            self._library.close_scanner(self._state)
        self._state = None

    def scan(self, buffer: bytes, start: int) -> int:
        """Take the plain events from `start` on, and return where they end."""
        position, count = ctypes.c_int64(start), _EVENTS_PER_CALL
        while self._state and count == _EVENTS_PER_CALL:
            places = ctypes.byref(position), self._found.ctypes.data
            count = self._library.scan(self._state, buffer, len(buffer), *places, count)
            self._events.frombytes(self._found[:count].tobytes())
        return position.value

    def add(self, event: Any) -> None:
        """Raises ValueError with the cause."""
        if not isinstance(event, dict):
            raise ValueError("an event must be an object")
        pattern = {key: event[key] for key in _KEPT if key in event}
        correlation = None
        if isinstance(arguments := event.get("args"), dict):
            pattern["args"] = {key: arguments[key] for key in ARGUMENTS if key in arguments}
            for key in filter(_CORRELATIONS.__contains__, arguments):
                correlation, pattern["args"][key] = integer(arguments[key]), 0
        is_timed = str(event.get("ph")) in TIMED_PHASES
        times = [_nanoseconds(event, key) if is_timed else ABSENT for key in ("ts", "dur")]
        text = json.dumps(pattern, default=float, separators=(",", ":")).encode()
        number = self._own_patterns.setdefault(text, ~len(self._own_patterns))
        self._events.extend([number, *times, ABSENT if correlation is None else correlation])

    def events(self) -> NDArray[np.int64]:
        """A row for each event, in the file's order. Call it once, after the last event."""
        events = np.frombuffer(self._events, np.int64).reshape(-1, 4)
        own = np.flatnonzero(events[:, PATTERN] < 0)
        events[own, PATTERN] = self._count() + ~events[own, PATTERN]
        return events

    def patterns(self, holding: bytes = b"") -> Iterator[Row]:
        """In the order of their numbers; only those whose text has `holding`."""
        for text in self._texts():
            if holding in text:
                yield DECODER.decode(text.decode(errors="replace"))

    def _count(self) -> int:
        return self._library.pattern_count(self._state) if self._state else 0

    def _texts(self) -> Iterator[bytes]:
        if count := self._count():
            texts = self._library.pattern_texts(self._state)
            offsets = self._library.pattern_offsets(self._state)
            for n in range(count):
                yield ctypes.string_at(texts + offsets[n], offsets[n + 1] - offsets[n])
        yield from self._own_patterns


def _nanoseconds(event: Row, key: str) -> int:
    microseconds = event.get(key)
    if microseconds is None:
        return ABSENT
    try:
        number = Decimal(microseconds) if type(microseconds) in (int, str, Decimal) else None
    except InvalidOperation:
        number = None
    if number is None or not number.is_finite() or number.adjusted() > 20:
        raise ValueError(f"{key} is {str(microseconds)[:40]!r}, not a time in microseconds")
    if abs(nanoseconds := round(number * 1000)) >= LIMIT:
        raise ValueError(f"its {OUT_OF_RANGE}")
    return nanoseconds
