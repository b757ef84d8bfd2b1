"""Reads the log of watcher.h: which paths an execution touched, and whether that can be all."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

READ, WRITTEN, EXECUTED, LISTED = "rwxl"
DISTURBED = "it fails or runs out of time while it is watched"
# Services that say who and where we are, or take a log. Others may read files for the program.
_HARMLESS_SOCKET = re.compile(r"/(nscd|systemd|dbus|sss)/|^/dev/log$|^/tmp/\.X11-unix/")
_LOOPBACK = re.compile(r"(::ffff:)?127\.|::1?$|0\.0\.0\.0$")
_NO_SERVICE = ("53", "0")  # name lookups, and the connection that only picks a route


@dataclass(slots=True)
class Touch:
    """All that was done with one spelling of a path."""

    real: str  # without links; empty where even its folder was missing
    identity: str  # when it was first touched; empty where there was nothing
    kinds: str = ""
    readers: set[str] = field(default_factory=set)  # threads that opened or executed it


@dataclass
class Watched:
    touches: dict[str, Touch] = field(default_factory=dict)  # by path; "/./" follows the cwd
    blind: str | None = None  # why it may have read more than this
    disturbed: bool = False  # the watching may be why it failed
    slowed: bool = False  # or why it timed out
    children: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    creators: dict[str, str] = field(default_factory=dict)  # of threads that are no process

    def include(self, later: Watched) -> None:
        """Adds what another execution did."""
        for path, touch in later.touches.items():
            known = self.touches.setdefault(path, touch)
            known.kinds = "".join(dict.fromkeys(known.kinds + touch.kinds))
            known.readers |= touch.readers
        self.blind = self.blind or later.blind
        self.children.update(later.children)
        self.creators |= later.creators

    def process_of(self, thread: str) -> str:
        for _ in self.creators:
            if thread not in self.creators:
                break
            thread = self.creators[thread]
        return thread

    def influenced_by(self, threads: set[str]) -> int:
        """How many processes these threads are in, or have started, however indirectly."""
        queue = list({self.process_of(thread) for thread in threads})
        found = set(queue)
        for thread in queue:
            queue += (new := set(self.children.get(thread, ())) - found)
            found |= new
        return sum(thread not in self.creators for thread in found)


def unwatched_note(reason: str) -> str:
    return f"its reads are not known, so everything nearby counts: {reason}"


def identity_of(path: str) -> str:
    """As watcher.h writes it: type, inode, size and time. Empty where there is no such file."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    mode = stat.S_IFMT(found.st_mode) | found.st_mode & stat.S_ISUID
    return f"{mode:o} {found.st_ino} {found.st_size} {found.st_mtime_ns}"


def take_log(log: Path) -> Watched:
    """Reads it and removes it."""
    try:
        fields = iter(os.fsdecode(log.read_bytes()).split("\0"))
        log.unlink()
    except FileNotFoundError:
        return Watched(blind="the watcher did not start")
    watched, served, reached = Watched(), set(), set()
    for kind, thread, identity, path, real in zip(*[fields] * 5, strict=False):
        if kind in "rwxls":
            touch = watched.touches.get(path) or watched.touches.setdefault(
                path, Touch(real, identity)
            )
            if real and touch.real and real != touch.real:  # it has become a link, or another one
                touch = watched.touches.setdefault(real, Touch(real, identity))
            touch.real = touch.real or real
            touch.kinds += kind if kind not in touch.kinds else ""
            if kind in (READ, EXECUTED):
                touch.readers.add(thread)
            if kind == EXECUTED and identity and int(identity.split()[0], 8) & stat.S_ISUID:
                watched.disturbed = True
        elif kind in "pt":
            watched.children[identity].append(thread)
            if kind == "t":
                watched.creators[thread] = identity
        elif kind == "b":
            served.add("loopback" if identity else path)
        elif kind == "c" and identity not in _NO_SERVICE and not _HARMLESS_SOCKET.search(path):
            reached.add("loopback" if identity and _LOOPBACK.match(path) else path)
        elif kind == "!":
            watched.blind = path
        watched.disturbed |= kind == "d"
        watched.slowed |= kind == "z"
    if reached - served:
        watched.blind = "it talks to a server or another machine"
    if not watched.touches:
        watched.blind = watched.blind or "the watcher saw nothing"
    return watched
