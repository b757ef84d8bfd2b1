"""Walks the outer levels of a JSON text that is too large to hold, and decodes what is below."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import IO, Any, cast

from profmatrix.errors import InputError
from profmatrix.profilers.common.json_mending import with_number_mended, with_text_escaped
from profmatrix.profilers.common.source import Source

CHUNK_BYTES = 1 << 20
_LARGEST_VALUE = 1 << 27
_FIRST_WINDOW = 1 << 11
_LONGEST_WORD = 16  # an error nearer than this to the end of a window may just be the cut
_MOST_MENDED = 1 << 26  # characters decoded again for one value
_SPACE = re.compile(rb"\s*")
# Kineto leaves control characters bare.
DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)

# Takes the buffer and a position, reads items each with its comma, and returns the new position.
Shortcut = Callable[[bytes, int], int]


@contextmanager
def open_json(source: Source) -> Iterator[JsonStream]:
    with _open_as_utf8(source) as file:
        yield JsonStream(file, source)


@contextmanager
def _open_as_utf8(source: Source) -> Iterator[IO[bytes]]:
    with source.open() as file:
        if source.encoding == "utf-16":
            yield cast("IO[bytes]", codecs.EncodedFile(file, "utf-8", "utf-16", "replace"))
            return
        if source.head.startswith(codecs.BOM_UTF8):
            file.read(len(codecs.BOM_UTF8))
        yield file


class JsonStream:
    def __init__(self, file: IO[bytes], source: Source) -> None:
        self._file = file
        self._source = source
        self._buffer = b""
        self._position = 0
        self._bytes_before = 0
        self.unescaped = 0  # values that were read although a string in them was not escaped

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._position = _SPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1].decode(errors="replace")

    def value(self) -> Any:
        self.peek()
        size = _FIRST_WINDOW
        while True:
            while len(self._buffer) - self._position < size and self._read_more():
                pass
            is_all = len(self._buffer) - self._position < size
            window = memoryview(self._buffer)[self._position : self._position + size]
            if found := self._decoded(str(window, "utf-8", "surrogateescape"), is_all):
                self._position += found[1]
                return found[0]
            if size >= _LARGEST_VALUE:
                raise self.error(f"one value is over {_LARGEST_VALUE >> 20} MiB")
            size = min(8 * size, _LARGEST_VALUE)

    def keys(self) -> Iterator[str]:
        """The keys of an object. Take each one's value before asking for the next."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._unexpected("a key")
            key = self.value()
            self._take(":")
            yield key

    def elements(self) -> Iterator[None]:
        """Stops before each item of an array. Take it before asking for the next."""
        return self._members("[", "]")

    def items(self, shortcut: Shortcut, may_stay_open: bool = False) -> Iterator[Any]:
        """The items of an array that `shortcut` does not take."""
        for _ in self._members("[", "]", may_stay_open):
            self._position = shortcut(self._buffer, self._position)
            following = self.peek()
            if following != "]" and (following or not may_stay_open):
                yield self.value()

    def error(self, cause: str, ahead: int = 0) -> InputError:
        """An error at the current place, or some bytes on. Only now are lines counted."""
        line, column, left = 1, 1, self._bytes_before + self._position + ahead
        with _open_as_utf8(self._source) as file:
            while left and (chunk := file.read(min(left, 1 << 20))[:left]):
                left -= len(chunk)
                line += chunk.count(b"\n")
                _, ending, rest = chunk.rpartition(b"\n")
                column = len(rest.decode(errors="replace")) + (1 if ending else column)
        return InputError(f"{cause} (column {column})", self._source.path, line)

    def _decoded(self, original: str, is_all: bool) -> tuple[Any, int] | None:
        """The value that the text starts with and its size in bytes; None if more is needed."""
        text, work = original, 0
        first_fault: json.JSONDecodeError | None = None
        while True:
            try:
                value, end = DECODER.raw_decode(text)
            except json.JSONDecodeError as error:
                is_cut = len(text) - error.pos <= _LONGEST_WORD or "Unterminated" in error.msg
                mended = with_number_mended(text, error)
                if mended is None:
                    if not is_all and (is_cut or len(text) < _FIRST_WINDOW * 4):
                        return None
                    mended = with_text_escaped(text, error)
                    if mended is None and is_cut and first_fault is None:
                        raise self._cut() from None
                    first_fault = first_fault or error
                if mended is None or (work := work + len(text)) > _MOST_MENDED:
                    fault = first_fault or error
                    cause = f"not JSON: {fault.msg.lower()}"
                    raise self.error(cause, _size(original[: fault.pos])) from None
                text = mended
                continue
            except (RecursionError, ValueError, ArithmeticError):
                raise self.error("a value is nested too deeply, or a number too long") from None
            if not is_all and len(text) - end <= _LONGEST_WORD:  # a number may go on
                return None
            self.unescaped += first_fault is not None
            return value, _size(text[:end]) - (len(text) - len(original))

    def _members(self, opening: str, closing: str, may_stay_open: bool = False) -> Iterator[None]:
        self._take(opening)
        while (following := self.peek()) != closing:
            if may_stay_open and not following:
                return
            yield
            if self.peek() not in (closing, ""):
                self._take(",")
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._unexpected(repr(character))
        self._position += 1

    def _unexpected(self, wanted: str) -> InputError:
        found = self.peek()
        return self.error(f"not JSON: {found!r} where {wanted} belongs") if found else self._cut()

    def _cut(self) -> InputError:
        return self.error("the trace is cut off", len(self._buffer) - self._position)

    def _read_more(self) -> bool:
        more = self._file.read(max(CHUNK_BYTES, len(self._buffer) - self._position))
        if more:
            self._bytes_before += self._position
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
