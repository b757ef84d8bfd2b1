"""A callgrind file as blocks of classified lines, and the numbers in them, a column at a time."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

BLOCK_BYTES = 1 << 21
MAX_FUNCTION_BYTES = 1 << 28


class Kind(IntEnum):
    HEADER = 0  # and whatever is not understood
    IGNORED = 1
    COST = 2
    CALL = 3
    MODULE = 4  # from here on, lines that hold a name
    FILE = 5
    INLINED_FILE = 6
    FUNCTION = 7
    CALLED_MODULE = 8
    CALLED_FUNCTION = 9
    OTHER_FILE = 10
    OTHER_FUNCTION = 11


NAME_KEYS = {
    "ob": Kind.MODULE,
    "fl": Kind.FILE,
    "fi": Kind.INLINED_FILE,
    "fe": Kind.INLINED_FILE,
    "fn": Kind.FUNCTION,
    "cob": Kind.CALLED_MODULE,
    "cfn": Kind.CALLED_FUNCTION,
    "cfi": Kind.OTHER_FILE,
    "cfl": Kind.OTHER_FILE,
    "jfi": Kind.OTHER_FILE,
    "jfn": Kind.OTHER_FUNCTION,
}
PREFIXES = {
    **{f"{key}=": kind for key, kind in NAME_KEYS.items()},
    **dict.fromkeys(["jump", "jcnd", "rec=", "frfn"], Kind.IGNORED),
    "call": Kind.CALL,
}
BY_FIRST_BYTE = np.zeros(256, np.uint8)
BY_FIRST_BYTE[list(b"0123456789+-*")] = Kind.COST
BY_FIRST_BYTE[list(b"#\r\n")] = Kind.IGNORED


@dataclass(frozen=True)
class Lines:
    path: Path
    first_number: int
    text: pa.Array  # not checked for UTF-8; each line still has its end
    kinds: np.ndarray

    def between(self, start: int, end: int) -> Lines:
        return Lines(
            self.path, self.first_number + start, self.text[start:end], self.kinds[start:end]
        )

    def line(self, index: int) -> str:
        return str(self.text.view(pa.binary())[index].as_py().decode(errors="replace")).strip()

    def error(self, index: int, cause: str) -> InputError:
        number = self.first_number + int(index)
        return InputError(cause, self.path, number, excerpt=self.line(int(index)))

    def integers(self, words: pa.Array, indices: np.ndarray, what: str) -> np.ndarray:
        """`words` as numbers. `indices` are their lines, for the error."""
        try:
            return np.asarray(words.cast(pa.int64()))
        except pa.ArrowInvalid:
            words = pc.if_else(pc.equal(words, "."), "0", words)
        low, high = 0, len(words)
        if _are_integers(words):
            return np.asarray(words.cast(pa.int64()))
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if _are_integers(words[low:middle]) else (low, middle)
        raise self.error(indices[low], f"{what} is not a whole number below 2^63")


def _are_integers(words: pa.Array) -> bool:
    try:
        words.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True


class Words:
    """Some lines, split at blanks."""

    def __init__(self, lines: Lines, indices: np.ndarray) -> None:
        split = pc.ascii_split_whitespace(pc.ascii_rtrim_whitespace(lines.text.take(indices)))
        offsets = np.asarray(split.offsets)
        self._words = split.values
        self._firsts = offsets[:-1]
        self.counts = np.diff(offsets)

    def column(self, position: int, rows: np.ndarray | slice = slice(None)) -> pa.Array:
        return self._words.take(self._firsts[rows] + position)


def blocks(source: Source) -> Iterator[Lines]:
    """Each block but the first starts at an `fn=`, so that none ends in the middle of a call."""
    number = 1
    pending = bytearray()
    for data in _bytes_of(source):
        searched = max(0, len(pending) - 3)
        pending += data
        if cut := pending.rfind(b"\nfn=", searched) + 1:
            lines = _classified(source.path, number, pending[:cut])
            del pending[:cut]
            number += len(lines.kinds)
            yield lines
        elif len(pending) > MAX_FUNCTION_BYTES:
            raise InputError("no `fn=` line follows within 256 MiB", source.path, number)
    yield _classified(source.path, number, pending if pending.endswith(b"\n") else pending + b"\n")


def _bytes_of(source: Source) -> Iterator[bytes]:
    if source.encoding == "utf-16" or b"\n" not in source.head:
        with source.open_text() as text:
            while characters := text.read(BLOCK_BYTES):
                yield characters.encode()
        return
    with source.open() as file:
        yield file.read(3).removeprefix(codecs.BOM_UTF8)
        while data := file.read(BLOCK_BYTES):
            yield data


def _classified(path: Path, first_number: int, data: bytearray) -> Lines:
    padded = np.frombuffer(data + bytes(4), np.uint8)
    offsets = np.concatenate(([0], np.flatnonzero(padded == ord("\n")) + 1)).astype(np.int32)
    text = pa.StringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(padded)
    )
    kinds = BY_FIRST_BYTE[padded[offsets[:-1]]]
    worded = np.flatnonzero(kinds == Kind.HEADER)
    four_bytes_at = np.ndarray((len(data),), "<u4", padded, strides=(1,))
    openings = four_bytes_at[offsets[worded]]
    for prefix, kind in PREFIXES.items():
        mask = (1 << 8 * len(prefix)) - 1
        kinds[worded[(openings & mask) == int.from_bytes(prefix.encode(), "little")]] = kind
    return Lines(path, first_number, text, kinds)
