"""What the paths of an import say about its files: process, rank and counter pass."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from profmatrix.profilers.common.source import RANK_IN_PATH, Source, naturally

_PASS = re.compile(r"(?:pmc|pass)_(\d+)")


@dataclass(eq=False)
class Origin:
    """A file, or one process's part of a database."""

    source: Source
    prefix: str  # the part of the name that the files of one process share
    form: str  # database, trace or counters
    kinds: frozenset[str]  # of the spans that it may hold
    host: str | None = None
    guid: str | None = None
    rank: int | None = None
    counters: frozenset[str] = frozenset()  # those of its first dispatch
    # Another execution of the same work, made for its counters: its times would count twice.
    is_extra_pass: bool = False
    numbers: tuple[str, ...] = field(default=(), init=False)  # in its path: rank, pid and so on

    @property
    def group(self) -> tuple[Path, str]:
        return self.source.path.absolute().parent, self.prefix

    def may_repeat(self, other: Origin) -> bool:
        """False where the names say that two files of one form come from different processes."""
        if not self.kinds & other.kinds:
            return False
        if self.form != other.form:
            return True
        if self.form == "database" and self.guid != other.guid:
            return False
        return self.numbers == other.numbers or not (self.numbers and other.numbers)


def place_origins(origins: Sequence[Origin]) -> None:
    """Set what follows from where the files lie in relation to each other."""
    root = os.path.commonpath([origin.group[0] for origin in origins])
    passes, places = {}, {}
    for origin in origins:
        parts = origin.group[0].relative_to(root).parts
        passes[origin] = next((int(m[1]) for part in parts if (m := _PASS.fullmatch(part))), -1)
        places[origin] = "/".join(part for part in parts if not _PASS.fullmatch(part))
        origin.numbers = tuple(re.findall(r"\d+", "/".join([*parts, origin.prefix])))

    first_pass = min((passes[origin] for origin in origins if "kernel" in origin.kinds), default=-1)
    for origin in origins:
        origin.is_extra_pass |= passes[origin] > first_pass

    stated = {
        origin: RANK_IN_PATH.findall(f"{places[origin]}/{origin.prefix}") for origin in origins
    }
    if all(stated.values()):
        for origin in origins:
            origin.rank = int(stated[origin][-1])
        return
    # Process ids and GPU numbers repeat from one machine to the next, so keep those apart.
    hosts = {origin.group: origin.host or "" for origin in origins if origin.host}
    several = len({origin.host for origin in origins if origin.host}) > 1
    machine = {
        o: (places[o], (o.host or hosts.get(o.group, "")) if several else "") for o in origins
    }
    machines = sorted(set(machine.values()), key=lambda machine: naturally("/".join(machine)))
    if len(machines) > 1:
        for origin in origins:
            origin.rank = machines.index(machine[origin])


def mark_other_counter_runs(origins: Sequence[Origin]) -> None:
    """The processes of one execution record the same counters. The fewest disturb times least."""
    first: dict[tuple[str, ...], frozenset[str]] = {}
    for origin in sorted(origins, key=lambda origin: len(origin.counters)):
        # A launcher may give each rank counters of its own.
        peers = (origin.form, *RANK_IN_PATH.findall(str(Path(*origin.group))))
        origin.is_extra_pass |= first.setdefault(peers, origin.counters) != origin.counters
