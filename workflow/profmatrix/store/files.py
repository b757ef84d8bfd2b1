"""Small helpers for files that must appear whole or not at all."""

from __future__ import annotations

import errno
import io
import json
import os
import secrets
import shutil
import stat
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, TypeVar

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


def open_regular(path: Path | str) -> IO[bytes]:
    """Unbuffered. A pipe or a device in a stored file's place would never end."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file", str(path))
    return io.FileIO(descriptor)


def read_json(path: Path | str) -> Any:
    try:
        with open_regular(path) as file:
            return json.loads(file.read())
    except ValueError as error:
        raise InputError(f"damaged: {error}", path) from None


def from_fields(kind: type[Stored], content: Any) -> Stored:
    """A dataclass from a JSON object, less the fields that a later release has added."""
    try:
        return kind(**content)
    except TypeError:
        return kind(**{name: content[name] for name in content if name in kind.__annotations__})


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
    with open_regular(path) as file:
        while block := file.read(1 << 20):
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
