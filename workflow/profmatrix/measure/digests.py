"""Files' digests, computed once while a file stays as it is."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path

# A file that changed this recently could change again within one tick of its clock.
SETTLED_NS = 2_000_000_000
_WORTH_KEEPING_BYTES = 1 << 20


class Digests:
    def __init__(self, kept: dict[str, list] | None = None) -> None:
        self._known = kept or {}
        self._worth_keeping = set(self._known)

    def of(self, path: Path | str) -> str:
        name = os.fspath(path)
        status = os.stat(name)  # noqa: PTH116
        identity = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        known = self._known.get(name)
        if known and known[0] == identity:
            return str(known[1])
        with Path(name).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._known[name] = [identity, digest]
        self._worth_keeping.discard(name)
        is_settled = time.time_ns() - status.st_ctime_ns > SETTLED_NS
        if status.st_size > _WORTH_KEEPING_BYTES and is_settled:
            self._worth_keeping.add(name)
        return digest

    def worth_keeping(self) -> dict[str, list]:
        """What a later process may start from."""
        return {name: self._known[name] for name in self._worth_keeping if Path(name).exists()}
