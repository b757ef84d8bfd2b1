"""What the machine answers now to each kind of question that a build or a run has asked of it."""

from __future__ import annotations

import glob
import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path

from profmatrix.keys.files import digest_of, listing
from profmatrix.measure.digests import Digests
from profmatrix.measure.machine import gpu_description

FILE = "file"  # its bytes, or that it is a folder, or missing
SIZE = "size"  # of a large file that was only looked at
LISTING = "listing"  # the folder's name, then those that do not count, with NULs between
TARGET = "target"  # where a path with links in it leads
COMMAND = "command"  # where PATH finds a name
LIBRARY = "library"  # where the loader's cache finds a name
MATCHES = "matches"  # of a glob
GPU = "gpu"

FOLDER = "folder"
UNKNOWN = "unknown"  # equal to no state: it changed while it was in use
LOADER_CACHE = "/etc/ld.so.cache"
_LENGTH = 24


def names_state(names: list[str]) -> str:
    return digest_of(sorted(names))[:_LENGTH]


class Present:
    """Asks each question once; make a new one to see later changes. None stands for nothing.

    `originals` has the files and folders that are about to be copied anew, by the copy's path.
    """

    def __init__(self, digests: Digests, originals: Mapping[str, str] | None = None) -> None:
        self._originals = originals
        self._digests = digests
        self.state: Callable[[str, str, str], str | None] = cache(self._state)

    def _state(self, kind: str, name: str, search: str) -> str | None:
        """`search` is PATH for a COMMAND, and otherwise empty."""
        if self._originals and kind in (FILE, SIZE, LISTING):
            original = self._originals.get(os.path.realpath(name.partition("\0")[0]))
            if original and kind == LISTING:
                return UNKNOWN
            name = original or name
        try:
            if kind == FILE:
                return self._content(name)
            if kind == SIZE:
                return str(os.stat(name).st_size)
            if kind == LISTING:
                folder, *left_out = name.split("\0")
                return names_state([e.name for e in listing(folder) if e.name not in left_out])
            if kind == TARGET:
                return os.path.realpath(name)
            if kind == COMMAND:
                found = shutil.which(name, path=search)
                return found and os.path.normpath(found)
            if kind == LIBRARY:
                return " ".join(self._libraries.get(name, ()))
            if kind == MATCHES:
                start, pattern = name.split("\0")
                return names_state(glob.glob(pattern, root_dir=start, recursive=True))
            return gpu_description() if kind == GPU else "a kind of a later release"
        except PermissionError:
            return "unreadable"
        except OSError:
            return None

    def _content(self, path: str) -> str:
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode):
            return self._digests.of(path)[:_LENGTH]
        return FOLDER if stat.S_ISDIR(mode) else "special"

    @cached_property
    def _libraries(self) -> dict[str, list[str]]:
        """Not the cache's bytes, which change with every library that is installed."""
        return _libraries_in(self._content(LOADER_CACHE))


@cache
def _libraries_in(_digest: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in sorted(set(re.findall(rb"(?<=\0)/[ -~]+(?=\0)", Path(LOADER_CACHE).read_bytes()))):
        found.setdefault(os.path.basename(path.decode()), []).append(path.decode())
    return found
