"""A program's stdout: its digest, the figures that it reports, and how much is kept."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from profmatrix.measure.numbers import caught_number
from profmatrix.store.files import file_tail

KEPT_BYTES = 1 << 20
_SEARCHED_BYTES = 16 << 20


def output_digest(stdout: Path, own_paths: Mapping[str, str]) -> str:
    """Paths that differ between the sides by our doing (`own_paths`) count as their names."""
    with stdout.open("rb") as file:
        if os.fstat(file.fileno()).st_size > _SEARCHED_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        content = file.read()
    for path, name in own_paths.items():
        content = content.replace(os.fsencode(path), name.encode())
    return hashlib.sha256(content).hexdigest()


class NotPrinted(ValueError):
    pass


def reported_figure(stdout: Path, regex: str, environment: Mapping[str, str]) -> float:
    """The number in the first group of the last match; ValueError says why there is none."""
    matches = list(re.finditer(regex, file_tail(stdout, _SEARCHED_BYTES), re.MULTILINE))
    if not matches:
        raise NotPrinted(f"nothing in stdout matches {regex}")
    locales = map(environment.get, ("LC_ALL", "LC_NUMERIC", "LANG"))
    return caught_number(matches[-1], next(filter(None, locales), "C"))


def has_match(stdout: Path, regex: str) -> bool:
    with stdout.open(encoding="utf-8", errors="replace") as file:
        pieces = iter(lambda: file.read(_SEARCHED_BYTES) + file.readline(_SEARCHED_BYTES), "")
        searched = chain([next(pieces, "")], pieces)
        return any(re.search(regex, piece, re.MULTILINE) for piece in searched)


def trim(stream: Path) -> None:
    """Keep the start and the end of a long output."""
    size = stream.stat().st_size
    if size <= KEPT_BYTES:
        return
    with stream.open("r+b") as file:
        file.seek(-KEPT_BYTES // 2, os.SEEK_END)
        end = file.read()
        file.seek(KEPT_BYTES // 2)
        file.write(f"\n[{size - KEPT_BYTES} bytes not kept]\n".encode() + end)
        file.truncate()
