"""Small helpers for files that must appear whole or not at all."""

from __future__ import annotations

import errno
import json
import os
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from profmatrix.errors import InputError

Stored = TypeVar("Stored")


def now() -> str:
    return timestamp(time.time())


def timestamp(seconds: float) -> str:
    """UTC, to the microsecond; sorts as text."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, ensure_ascii=False) + "\n")


def write_draft_json(path: Path, value: Any) -> None:
    """Into a folder that is itself renamed into place once it is whole."""
    path.write_bytes(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"))


def regular_blocks(path: Path | str) -> Iterator[bytes]:
    """A pipe or a device in a stored file's place would never end."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", str(path))
        left = status.st_size
        while left and (block := os.read(descriptor, min(left, 1 << 20))):
            left -= len(block)
            yield block
    finally:
        os.close(descriptor)


def read_json(path: Path | str) -> Any:
    try:
        return json.loads(b"".join(regular_blocks(path)))
    except ValueError as error:
        raise InputError(f"damaged: {error}", path) from None


def from_fields(kind: type[Stored], content: Any) -> Stored:
    """A dataclass from a JSON object, less the fields that a later release has added."""
    names = vars(kind)["__match_args__"]
    if isinstance(content, dict) and tuple(content) == names:
        return kind(*content.values())  # several times as fast as keywords
    return kind(**{name: content[name] for name in content if name in names})


def read_json_or_empty(path: Path) -> dict[str, Any]:
    """For a cache, which may be missing or damaged."""
    try:
        return dict(read_json(path))
    except (OSError, InputError, TypeError, ValueError):
        return {}


def folder_size(folder: Path | str) -> int:
    with os.scandir(folder) as entries:
        return sum(
            folder_size(entry.path)
            if entry.is_dir(follow_symlinks=False)
            else entry.stat(follow_symlinks=False).st_size
            for entry in entries
        )


def file_signature(path: Path | str) -> list[int]:
    """Size and checksum: tells damage, not tampering."""
    size = checksum = 0
    for block in regular_blocks(path):
        size += len(block)
        checksum = zlib.crc32(block, checksum)
    return [size, checksum]


def file_tail(path: Path, limit: int = 16_000) -> str:
    """The last `limit` bytes as text; empty where there is no such file."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""


def remove_tree(folder: Path) -> None:
    """Also where a program left read-only folders in it; a missing one is fine.

    A link goes, never what it points to.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
    else:
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)
