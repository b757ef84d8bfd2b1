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
from typing import IO, cast

from profmatrix.errors import InputError

HEAD_BYTES = 1 << 16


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
        encoding = self.encoding
        with self.open() as file:
            yield io.TextIOWrapper(file, encoding, errors="replace", newline=newline)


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
