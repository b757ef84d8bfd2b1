"""A result's reads: what it asked of the machine with the answers, and whether they still hold.

Paths in the build or the config's folder are kept relative to them, so that results can move.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.keys.files import digest_of, is_under
from profmatrix.keys.states import (
    COMMAND,
    FILE,
    GPU,
    LIBRARY,
    LISTING,
    MATCHES,
    TARGET,
    UNKNOWN,
    Present,
)
from profmatrix.store.files import read_json, write_json

BUILD, CONFIG = "{build}", "{config}"
PLACE = "place"  # a kind of read that holds for one build's folder alone
Reads = dict[tuple[str, str], str | None]  # the state, by kind and name
Stored = dict[str, Any]  # `sets` of reads by their ids, and where `build` and `config` were

_READS_PER_SET = 64
_NODES_OWN = re.compile(r"/(usr|lib\w*|s?bin|etc|var)(/|$)")
_CHANGES = {
    LISTING: "the folder {} has other files",
    TARGET: "{} leads elsewhere",
    COMMAND: "PATH finds another {}",
    LIBRARY: "the loader finds another {}",
    MATCHES: "other files match {}",
    PLACE: "it rewrites a file of its build, which is another one now",
    GPU: "the GPU or its driver changed",
}


@dataclass(frozen=True)
class Place:
    """Where a build or a run happens. For a build, `build` is its sources."""

    build: str
    config: str
    search: str = ""  # PATH

    def portable(self, path: str, in_build: bool = True) -> str:
        if in_build and is_under(path, self.build):
            return BUILD + path[len(self.build) :]
        return CONFIG + path[len(self.config) :] if is_under(path, self.config) else path

    def actual(self, name: str) -> str:
        if name.startswith(BUILD):
            return self.build + name[len(BUILD) :]
        return self.config + name[len(CONFIG) :] if name.startswith(CONFIG) else name

    def state(self, present: Present, kind: str, name: str) -> str | None:
        if kind == PLACE:
            return os.path.relpath(self.build, self.config)
        found = present.state(kind, self.actual(name), self.search if kind == COMMAND else "")
        return self.portable(found) if found and kind in (TARGET, COMMAND) else found


class ReadsStore:
    """Reads are cut into sets at names with a certain hash, so runs that read alike share most."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved: dict[tuple[Any, ...], str] = {}
        self.load = cache(self._load)

    def save(self, reads: Reads, place: Place) -> Stored:
        sets: list[list[tuple[str, str, str | None]]] = [[]]
        # What differs between builds and cells goes apart from the system's files, and first.
        for is_own in (True, False):
            for kind, name in sorted(k for k in reads if k[1].startswith("{") == is_own):
                sets[-1].append((kind, name, reads[kind, name]))
                if zlib.crc32(os.fsencode(name)) % _READS_PER_SET == 0:
                    sets.append([])
            sets.append([])
        ids = [self._save_set(tuple(each)) for each in sets if each]
        return {"sets": ids, "build": place.build, "config": place.config}

    def whole(self, stored: Stored) -> Reads | None:
        sets = list(map(self.load, stored["sets"]))
        reads = {(kind, name): state for each in sets for kind, name, state in each or ()}
        return None if None in sets else reads

    def _save_set(self, reads: tuple[Any, ...]) -> str:
        if reads not in self._saved:
            self._saved[reads] = set_id = digest_of(reads)[:16]
            if self._load(set_id) is None:
                write_json(self._folder / f"{set_id}.json", reads)
        return self._saved[reads]

    def _load(self, set_id: str) -> list[list[Any]] | None:
        """None where it is missing or damaged."""
        try:
            reads = read_json(self._folder / f"{set_id}.json")
        except (OSError, InputError):
            return None
        return list(reads) if digest_of(reads)[:16] == set_id else None


class Checker:
    """Holds stored reads against the present. On a cluster, a node's system is out of sight."""

    def __init__(self, store: ReadsStore, present: Present, for_cluster: bool = False) -> None:
        self._store = store
        self._present = present
        self._for_cluster = for_cluster
        self._change_in_set = cache(self._first_change)

    def change(self, stored: Stored, place: Place) -> str | None:
        """In words, the first read that does not hold at `place`; None if they all do."""
        for set_id in stored["sets"]:
            if found := self._change_in_set(set_id, stored["build"], stored["config"], place):
                return found
        return None

    def _first_change(self, set_id: str, build: str, config: str, place: Place) -> str | None:
        reads = self._store.load(set_id)
        if reads is None:
            return "the list of what it read is lost"
        for (kind, name), state in self._changes(reads, Place(build, config), place):
            path = place.actual(name).replace("\0", "/" if kind == MATCHES else "\0")
            shown = place.portable(path, in_build=False).removeprefix(f"{CONFIG}/")
            shown = shown.partition("\0")[0].replace(CONFIG, ".")
            if state == UNKNOWN:
                return f"{shown} changed while it was in use"
            is_gone = place.state(self._present, kind, name) is None
            words = (
                "{} is gone" if is_gone else "{} has appeared" if state is None else "{} changed"
            )
            return _CHANGES.get(kind, words).format(shown)
        return None

    def _changes(
        self, reads: Iterable[list[Any]], earlier: Place, place: Place
    ) -> Iterable[tuple[tuple[str, str], str | None]]:
        has_moved = (earlier.build, earlier.config) != (place.build, place.config)
        for kind, name, state in reads:
            if self._for_cluster and _is_the_nodes(kind, state if kind == COMMAND else name):
                continue
            now = place.state(self._present, kind, name)
            if has_moved and kind in (FILE, LISTING):
                beside = _counterparts(name, earlier, place)
                found = {path: self._present.state(kind, path, "") for path in beside}
                if now is None and earlier.config != place.config:
                    now = next(filter(None, found.values()), None)
                if any(other not in (None, state) for other in found.values()):
                    now = None if state else UNKNOWN
            if now != state or state == UNKNOWN:
                yield (kind, name), state


def _is_the_nodes(kind: str, path: str | None) -> bool:
    return kind in (LIBRARY, GPU) or _NODES_OWN.match(path or "") is not None


def _counterparts(name: str, earlier: Place, place: Place) -> list[str]:
    """What lies beside the new folders as `name` did beside the old, such as `bin/../lib/x.so`.

    A program may have found it from there, so it has to be the same too.
    """
    if name.startswith(BUILD):
        return []
    path, found = earlier.actual(name), []
    for old, new in ((earlier.config, place.config), (earlier.build, place.build)):
        if old != new and path.split("/")[1:2] == old.split("/")[1:2]:
            relative, _, rest = path.partition("\0")
            beside = os.path.normpath(f"{new}/{os.path.relpath(relative, old)}")
            found.append(f"{beside}\0{rest}" if rest else beside)
    return found


def files_digest(reads: Mapping[tuple[str, str], str | None]) -> str:
    """Of the bytes alone, wherever they lay."""
    return digest_of(
        sorted({state for (kind, _), state in reads.items() if kind == FILE and state})
    )
