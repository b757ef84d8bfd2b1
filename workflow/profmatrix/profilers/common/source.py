"""A file to be read: plain or gzipped, never written."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from profmatrix.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

HEAD_BYTES = 1 << 16
LONGEST_LINE_BYTES = 64 << 20
_BLOCK_BYTES = 1 << 18
# The start of one JSON document, and not of a line of its own for each record.
_JSON = re.compile(r"""\s*(?:\[\s*[\[{"]|\{(?!.*\}\s*\n\s*\{)\s*")""")


@dataclass(frozen=True)
class Source:
    path: Path
    named: bool = True  # by the user, and not just found in a folder

    @cached_property
    def gzipped(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(3) == b"\x1f\x8b\x08"

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".gz")

    @property
    def stem(self) -> Path:
        """The path without its endings, which the files of one execution share."""
        return self.path.with_name(self.name).with_suffix("")

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB, unzipped."""
        with self.open() as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        is_utf16 = self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return "utf-16" if is_utf16 else "utf-8-sig"

    @cached_property
    def head_text(self) -> str:
        """`head` as text, without a byte-order mark and with plain line ends."""
        return io.TextIOWrapper(io.BytesIO(self.head), self.encoding, errors="replace").read()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unzipped bytes."""
        with self.path.open("rb") as stored:
            try:
                with gzip.open(stored) if self.gzipped else stored as file:
                    yield cast("IO[bytes]", file)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                cause = f"the gzip data is cut off or damaged ({error})"
                # gzip reads ahead, so damage lies at this offset or somewhat before it.
                raise InputError(cause, self.path, f"offset {stored.tell()}") from None

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[IO[str]]:
        """An endless line is refused. A JSON document may be one line; its commas count instead."""
        encoding, is_json = self.encoding, bool(_JSON.match(self.head_text))
        with self.open() as file:
            bounded = io.BufferedReader(_BoundedLines(file, self.path, is_json), _BLOCK_BYTES)
            yield io.TextIOWrapper(bounded, encoding, errors="replace", newline=newline)


class _BoundedLines(io.RawIOBase):
    def __init__(self, file: IO[bytes], path: Path, is_json: bool) -> None:
        self._file = file
        self._path = path
        self._ends = b",\n" if is_json else b"\n\r"
        self._what = "a value in this line" if is_json else "this line"
        self._line = 1
        self._length = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        block = self._file.read(min(len(view), _BLOCK_BYTES))
        last_end = max(map(block.rfind, self._ends))
        self._length = len(block) - 1 - last_end + (self._length if last_end < 0 else 0)
        self._line += block.count(b"\n")
        if self._length > LONGEST_LINE_BYTES:
            cause = f"{self._what} is longer than {LONGEST_LINE_BYTES >> 20} MiB"
            raise InputError(cause, self._path, self._line)
        view[: len(block)] = block
        return len(block)


RANK_IN_PATH = re.compile(r"(?<![a-z])rank[_.-]?(\d{1,9})(?!\d)", re.IGNORECASE)


def naturally(text: str) -> str:
    """A sort key that puts rank2 before rank10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def sources_under(folder: Path) -> list[Source]:
    """Every file below `folder` but the hidden ones, in a stable order."""
    return [
        Source(path, named=False)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]
