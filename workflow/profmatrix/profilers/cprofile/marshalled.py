"""The part of Python's marshal format that pstats files use.

`marshal` itself builds code objects, trusts stated lengths, and can crash on a crafted file.
"""

from __future__ import annotations

import struct
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.documents import whole_bytes
from profmatrix.profilers.common.source import Source

_REMEMBERED = 0x80
_DEEPEST = 6
_LONGEST_TUPLE = 8
_LONGEST_TEXT = 4096
_LONGEST_INTEGER = 4  # in digits of 15 bits
_END_OF_DICT = object()


class _Loader:
    def __init__(self, data: bytes) -> None:
        self.data, self.offset = data, 0
        self._remembered: list[Any] = []
        self._interned: list[str] = []  # Python 2's way to repeat a string

    def load(self, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise ValueError("its values are nested too deeply for a profile")
        code = self._take(1)[0]
        if not code & _REMEMBERED:
            return self._value(chr(code), depth)
        slot = len(self._remembered)
        self._remembered.append(None)
        self._remembered[slot] = value = self._value(chr(code & ~_REMEMBERED), depth)
        # Repeating a container would let a small file stand for a huge profile.
        if not _is_plain(value):
            self._remembered[slot] = None
        return value

    def _value(self, kind: str, depth: int) -> Any:
        match kind:
            case "r" | "R":
                earlier, index = self._remembered if kind == "r" else self._interned, self._size(4)
                if index >= len(earlier) or earlier[index] is None:
                    raise ValueError("it refers to no earlier name or number")
                return earlier[index]
            case "i" | "I":
                return int.from_bytes(self._take(4 if kind == "i" else 8), "little", signed=True)
            case "g":
                return struct.unpack("<d", self._take(8))[0]
            case "z" | "Z" | "a" | "A" | "u" | "s" | "t":
                if (length := self._size(1 if kind in "zZ" else 4)) > _LONGEST_TEXT:
                    raise ValueError(f"a name is longer than {_LONGEST_TEXT:,} bytes")
                text = self._take(length).decode(errors="replace")
                if kind == "t":
                    self._interned.append(text)
                return text
            case ")" | "(":
                if (length := self._size(1 if kind == ")" else 4)) > _LONGEST_TUPLE:
                    raise ValueError("a tuple is too long for a profile")
                return tuple([self.load(depth + 1) for _ in range(length)])
            case "{":
                pairs = {}
                while (key := self.load(depth + 1)) is not _END_OF_DICT:
                    if not (type(key) is tuple and tuple(map(type, key)) == (str, int, str)):
                        raise ValueError("a key is not a function's file, line and name")
                    pairs[key] = self.load(depth + 1)
                return pairs
            case "0":
                return _END_OF_DICT
            case "l":
                if (length := self._size(4)) > _LONGEST_INTEGER:
                    raise ValueError("a count is negative or too large")
                return sum(self._size(2) << 15 * place for place in range(length))
        raise ValueError(f"it holds a kind of value ({kind!r}) that no profile has")

    def _size(self, width: int) -> int:
        return int.from_bytes(self._take(width), "little")

    def _take(self, count: int) -> bytes:
        end = self.offset + count
        if end > len(self.data):
            raise ValueError("the file is cut off")
        taken, self.offset = self.data[self.offset : end], end
        return taken


def _is_plain(value: Any) -> bool:
    parts = value if type(value) is tuple else (value,)
    return all(type(part) in (str, int, float) for part in parts)


def load_marshalled(source: Source) -> Any:
    """Dicts by function, tuples, text and numbers."""
    loader = _Loader(whole_bytes(source))
    try:
        value = loader.load()
        if loader.offset < len(loader.data):
            raise ValueError("other data follows the profile")
    except ValueError as error:
        raise InputError(str(error), source.path, f"offset {loader.offset}") from None
    return value
