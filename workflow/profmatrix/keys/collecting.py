"""From what an execution touched, and what its config declares, to its reads."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import ItemsView, Iterable, Iterator, Sequence

from profmatrix.errors import InputError
from profmatrix.keys.files import everything_under, is_under
from profmatrix.keys.reads import PLACE, Place, Reads
from profmatrix.keys.states import (
    COMMAND,
    FILE,
    GPU,
    LIBRARY,
    LISTING,
    LOADER_CACHE,
    MATCHES,
    SIZE,
    TARGET,
    UNKNOWN,
    Present,
)
from profmatrix.measure.watching import (
    LISTED,
    WRITTEN,
    Touch,
    Watched,
    identity_of,
)

# The kernel's own files, and those that only name this host or user. Python looks at a module's
# source before it trusts the bytecode, so the source stands for both.
_NO_INPUT = re.compile(
    r"/(proc|sys|(var/)?run(?!/media/|/user/|/shm/)|dev(?!/shm/))(/|$)|.*/__pycache__(/|$)"
    r"|/etc/(hostname|hosts|resolv\.conf|machine-id|passwd|group)$"
)
_GPU_DEVICE = re.compile(r"/dev/(nvidia|kfd|dri/)")
_LARGEST_UNOPENED_BYTES = 16 << 20
_REGULAR, _FOLDER = ("100000 ", "104000 "), "40000 "


def matches(pattern: str, start: str) -> list[str]:
    """A file of this very name, or else those that it matches as a glob."""
    if os.path.exists(literal := os.path.join(start, pattern)):
        return [literal]
    return sorted(
        os.path.join(start, p) for p in glob.glob(pattern, root_dir=start, recursive=True)
    )


class Collector:
    """`ignored` are files and folders that are no inputs.

    `known` carries what touches came to over to the next collector of this `place` and `cwd`.
    """

    def __init__(
        self,
        place: Place,
        present: Present,
        ignored: Iterable[str],
        cwd: str,
        known: dict[tuple[str, ...], Reads] | None = None,
    ) -> None:
        self._known = {} if known is None else known
        self.reads: Reads = {}
        self.identities: dict[str, str] = {}  # of the files that were read, by real path
        self.opened: set[str] = set()  # those of them that were more than looked at
        self.may_write: set[str] = set()
        self.place = place
        self._present = present
        self._cwd = cwd  # empty where it follows the build
        self._ignored: set[str] = set()
        self._names_left_out: dict[str, set[str]] = defaultdict(set)
        for path in ignored:
            self.ignore(os.path.normpath(path))

    def ignore(self, path: str) -> None:
        self._ignored.add(path)
        folder, name = os.path.split(path)
        self._names_left_out[folder].add(name)

    def look_again(self, present: Present) -> None:
        self._present = present

    def add_watched(self, watched: Watched) -> None:
        touches = watched.touches
        may_write = {t.real for t in touches.values() if WRITTEN in t.kinds}
        self.may_write |= may_write
        first = {t.real: t.identity for t in reversed(touches.values()) if t.real in may_write}
        read = {touch.real for touch in touches.values() if touch.readers and touch.identity}
        for path, before in first.items():
            now = identity_of(path)
            if path and (not before or (before != now and not now.startswith(_FOLDER))):
                if (
                    before
                    and path in read
                    and is_under(path, self.place.build)
                    and self._counts(path)
                ):
                    self.add(PLACE, "")  # another build's file may hold anything
                self.ignore(path)
                if not now:  # a scratch file, with another name each time
                    self._names_left_out[os.path.dirname(path)].discard(os.path.basename(path))
        for spelt, touch in touches.items():
            if _GPU_DEVICE.match(spelt) and touch.identity:
                self.add(GPU, "")
            if touch.kinds == WRITTEN or not self._counts(touch.real or tidied(spelt, touch)):
                continue
            key = spelt, touch.real, touch.identity, touch.kinds
            if (reads := self._known.get(key)) is None or LISTED in touch.kinds:
                reads = self._known[key] = dict(self._reads_of(spelt, touch))
            self._merge(reads)
            if touch.identity.startswith(_REGULAR) and touch.real != LOADER_CACHE:
                self.identities[touch.real] = touch.identity
                if touch.readers:
                    self.opened.add(touch.real)

    def _reads_of(self, spelt: str, touch: Touch) -> Iterator[tuple[tuple[str, str], str | None]]:
        path, place = tidied(spelt, touch), self.place
        in_build = not (self._cwd and spelt.startswith(f"{self._cwd}/./"))

        def now(
            kind: str, name: str, is_known: bool = True
        ) -> ItemsView[tuple[str, str], str | None]:
            state = place.state(self._present, kind, name) if is_known else UNKNOWN
            return self._named(kind, name, state, in_build).items()

        folder, name = os.path.split(path)
        if folder in map(os.path.normpath, place.search.split(":")):
            yield from now(COMMAND, name)
        path = path if self._counts(path) else touch.real
        if not touch.identity:
            yield from self._named(FILE, path, None, in_build).items()
            return
        if os.path.abspath(path) != touch.real:
            yield from now(TARGET, path)
        is_as_it_was = identity_of(path) == touch.identity
        if touch.identity.startswith(_FOLDER):
            if LISTED in touch.kinds and touch.real != tempfile.gettempdir():
                # A name that came meanwhile may be of a file that the rounds read unseen.
                is_known = is_as_it_was or touch.real in self._names_left_out
                left_out = sorted(self._names_left_out.get(touch.real, ()))
                yield from now(LISTING, "\0".join([path, *left_out]), is_known)
            elif not any(is_under(own, path) for own in (place.config, place.build)):
                yield from now(FILE, path)
        elif touch.identity.startswith(_REGULAR) and path != LOADER_CACHE:
            is_large = int(touch.identity.split()[2]) > _LARGEST_UNOPENED_BYTES
            yield from now(SIZE if is_large and not touch.readers else FILE, path, is_as_it_was)
            if ".so" in name and place.portable(path) == path:
                yield from now(LIBRARY, name)

    def add_declared(self, patterns: Sequence[str], start: str) -> None:
        """Files, folders and globs that count whether or not they are read."""
        for pattern in patterns:
            found = matches(pattern, start)
            if found != [whole := os.path.join(start, pattern)]:
                fixed = re.split(r"[*?[]", whole)[0].rpartition("/")[0] or "/"
                self.add(MATCHES, f"{fixed}/\0{whole[len(fixed) :].lstrip('/')}")
            for path in found:
                self.add_tree(path)

    def add_tree(self, top: str) -> None:
        try:
            found = list(everything_under(top)) if os.path.isdir(top) else [(top, False)]
        except InputError:
            self.put(FILE, top, UNKNOWN)
            return
        for path, is_folder in found:
            if self._counts(normal := os.path.normpath(path)):
                left_out = sorted(self._names_left_out.get(normal, ())) if is_folder else ()
                self.add(LISTING if is_folder else FILE, "\0".join([path, *left_out]))
                if not is_folder and (identity := identity_of(path)).startswith(_REGULAR):
                    self.identities.setdefault(os.path.realpath(path), identity)

    def add(self, kind: str, path: str) -> None:
        self.put(kind, path, self.place.state(self._present, kind, path))

    def put(self, kind: str, path: str, state: str | None) -> None:
        self._merge(self._named(kind, path, state, in_build=True))

    def _named(self, kind: str, path: str, state: str | None, in_build: bool) -> Reads:
        place, (path, nul, rest) = self.place, path.partition("\0")
        names = {place.portable(path, in_build)}
        if is_under(place.config, place.build):  # then nothing tells by which way it was found
            names.add(place.portable(path, in_build=False))
        return {(kind, name + nul + rest): state for name in names}

    def _merge(self, reads: Reads) -> None:
        for key, state in reads.items():
            if self.reads.get(key) != UNKNOWN:
                self.reads[key] = state

    def _counts(self, path: str) -> bool:
        if _NO_INPUT.match(path):
            return False
        while path:
            if path in self._ignored:
                return False
            path = path.rpartition("/")[0]
        return True


def tidied(spelt: str, touch: Touch) -> str:
    """Without padding and "."; ".." stays, since it may lead out of a link or a build."""
    path = re.sub(r"/(\.?/)+", "/", f"{spelt}/")[:-1] or "/"
    is_through_nothing = "/.." in path and not touch.real
    return os.path.normpath(path) if is_through_nothing else path
