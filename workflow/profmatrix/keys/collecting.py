"""From what an execution touched, and what its config declares, to its reads."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence

from profmatrix.errors import InputError
from profmatrix.keys.files import everything_under, is_under
from profmatrix.keys.reads import Place, Reads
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
    EXECUTED,
    LISTED,
    READ,
    WRITTEN,
    Touch,
    Watched,
    identity_of,
)

# The kernel's own files, and those that only name this host or user. Python looks at a module's
# source before it trusts the bytecode, so the source stands for both.
_NO_INPUT = re.compile(
    r"/(proc|sys|run|var/run|dev(?!/shm/))(/|$)|.*/__pycache__(/|$)"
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
    """`ignored` are files and folders that are no inputs."""

    def __init__(self, place: Place, present: Present, ignored: Iterable[str], cwd: str) -> None:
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
        for path, before in first.items():
            now = identity_of(path)
            if path and (not before or (before != now and not now.startswith(_FOLDER))):
                self.ignore(path)
                if not now:  # a scratch file, with another name each time
                    self._names_left_out[os.path.dirname(path)].discard(os.path.basename(path))
        search = set(map(os.path.normpath, self.place.search.split(":")))
        uses_loader = LOADER_CACHE in touches
        for spelt, touch in touches.items():
            if _GPU_DEVICE.match(spelt) and touch.identity:
                self.add(GPU, "")
            path = tidied(spelt, touch)
            if touch.kinds == WRITTEN or not self._counts(touch.real or path):
                continue
            folder, name = os.path.split(path)
            if folder in search:
                self.add(COMMAND, name)
            if uses_loader and ".so" in name and touch.identity:
                self.add(LIBRARY, name)
            in_build = not (self._cwd and spelt.startswith(f"{self._cwd}/./"))
            self._add_touch(path if self._counts(path) else touch.real, touch, in_build)

    def _add_touch(self, path: str, touch: Touch, in_build: bool) -> None:
        if not touch.identity:
            self.put(FILE, path, None, in_build)
            return
        if path != touch.real and os.path.abspath(path) != touch.real:
            self.add(TARGET, path, in_build)
        is_as_it_was = identity_of(path) == touch.identity
        if touch.identity.startswith(_FOLDER):
            if LISTED in touch.kinds and touch.real != tempfile.gettempdir():
                # A name that came meanwhile may be of a file that the rounds read unseen.
                is_known = is_as_it_was or touch.real in self._names_left_out
                name = "\0".join([path, *sorted(self._names_left_out.get(touch.real, ()))])
                self.add(LISTING, name, in_build, is_known)
            elif not any(is_under(own, path) for own in (self.place.config, self.place.build)):
                self.add(FILE, path, in_build)
        elif touch.identity.startswith(_REGULAR) and path != LOADER_CACHE:
            is_opened = READ in touch.kinds or EXECUTED in touch.kinds
            is_large = int(touch.identity.split()[2]) > _LARGEST_UNOPENED_BYTES
            self.add(SIZE if is_large and not is_opened else FILE, path, in_build, is_as_it_was)
            self.identities[touch.real] = touch.identity
            if is_opened:
                self.opened.add(touch.real)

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

    def add(self, kind: str, path: str, in_build: bool = True, is_known: bool = True) -> None:
        state = self.place.state(self._present, kind, path) if is_known else UNKNOWN
        self.put(kind, path, state, in_build)

    def put(self, kind: str, path: str, state: str | None, in_build: bool = True) -> None:
        place, (path, nul, rest) = self.place, path.partition("\0")
        names = {place.portable(path, in_build)}
        if is_under(place.config, place.build):  # then nothing tells by which way it was found
            names.add(place.portable(path, in_build=False))
        for name in names:
            if self.reads.get((kind, name + nul + rest)) != UNKNOWN:
                self.reads[kind, name + nul + rest] = state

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
