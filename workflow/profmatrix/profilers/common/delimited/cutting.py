"""Cuts a CSV file into blocks of whole rows."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from profmatrix.profilers.common.delimited.header import LONGEST_ROW_BYTES, Header

Bytes = bytes | memoryview
_TAIL_BYTES = 1 << 16


@dataclass(frozen=True)
class Block:
    data: Bytes  # UTF-8
    release: Callable[[], None] = lambda: None  # call it once `data` has been parsed


def row_blocks(header: Header, size: int) -> Iterator[Block]:
    """From below the header. Each block but the last has at least `size` bytes."""
    source = header.source
    as_bytes = source.encoding.startswith("utf-8") and b"\n" in source.head
    file: Any
    with source.open() if as_bytes else source.open_text() as file:

        def next_line() -> bytes:
            line = file.readline(LONGEST_ROW_BYTES)
            return line if as_bytes else line.encode()

        for _ in range(header.line):
            next_line()
        is_large = as_bytes and not source.gzipped and source.path.stat().st_size > size
        if is_large and (mapping := _mapped(file)):
            view = memoryview(mapping)
            while (start := file.tell()) < len(view):
                file.seek(min(start + size, len(view)))
                _rest_of_row(header, view[start : start + size], next_line)
                end = file.tell()
                yield Block(view[start:end], partial(_unload, mapping, start, end))
            return
        while read := file.read(size):
            data = read if as_bytes else read.encode()
            yield Block(data + _rest_of_row(header, data, next_line))


def _rest_of_row(header: Header, start: Bytes, next_line: Callable[[], bytes]) -> bytes:
    """Reads on to the end of the row in which `start` ends."""
    rest = bytearray(next_line())
    tail = bytes(start[-_TAIL_BYTES:]) + rest
    last = tail[tail.rfind(b"\n", 0, -1) + 1 :]
    whole = last.count(header.separator.encode()) >= len(header.names) - 1
    if last.count(b'"') % 2 or not whole or len(last) == len(tail):  # maybe inside a quoted text
        quotes = bytes(start).count(b'"') + rest.count(b'"')
        while quotes % 2 and len(rest) < LONGEST_ROW_BYTES and (line := next_line()):
            rest += line
            quotes += line.count(b'"')
    return bytes(rest)


def _mapped(file: IO[bytes]) -> mmap.mmap | None:
    """Reading would copy every byte, which costs as much as parsing it."""
    with suppress(OSError, ValueError):  # not every file system can map
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return None


def _unload(mapping: mmap.mmap, start: int, end: int) -> None:
    """Mapped pages count as our memory until they are given up."""
    first = start - start % mmap.PAGESIZE
    mapping.madvise(mmap.MADV_DONTNEED, first, end - first)
