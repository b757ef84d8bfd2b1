"""Whether a build in a kept copy has redone all that an edit touches.

A Makefile can lack a header's dependency, and none follows a change of its own flags. So each
changed file must be read by as many processes as before, with as many started by those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profmatrix.builds.private_copy import Manifest, PrivateCopy
from profmatrix.measure.watching import EXECUTED, WRITTEN, Watched
from profmatrix.store.files import read_json_or_empty, write_json

# Any other command does all of its work again, and may not expect to find its last products.
_TOOLS = {"make", "gmake", "ninja", "samu", "cargo", "scons"}


@dataclass
class Effort:
    """What the builds in one copy have done, by paths without links."""

    readers: dict[str, int] = field(default_factory=dict)
    influenced: dict[str, int] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, watched: Watched) -> Effort:
        threads: dict[str, set[str]] = {}
        for touch in watched.touches.values():
            if touch.readers and touch.identity:
                threads.setdefault(touch.real, set()).update(touch.readers)
        written = {touch.real for touch in watched.touches.values() if WRITTEN in touch.kinds}
        return cls(
            {path: len(set(map(watched.process_of, each))) for path, each in threads.items()},
            {path: watched.influenced_by(each) for path, each in threads.items()},
            sorted(filter(os.path.lexists, written)),
        )

    def is_matched_by(self, later: Effort, changed: Iterable[str]) -> bool:
        """What `later` wrote, such as a generated header, must have been read as often too."""
        return all(
            later.influenced.get(path, 0) >= self.influenced.get(path, 0) > 0 for path in changed
        ) and all(later.readers.get(path, 0) >= self.readers.get(path, 0) for path in later.written)

    def together_with(self, later: Effort) -> Effort:
        def most(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
            return first | {path: max(count, first.get(path, 0)) for path, count in second.items()}

        return Effort(
            most(self.readers, later.readers),
            most(self.influenced, later.influenced),
            sorted({*self.written, *later.written}),
        )


@dataclass
class Kept:
    """A private copy, with what was copied into it and built in it."""

    copy: PrivateCopy
    manifest: Manifest
    effort: Effort
    resumable_at: list[Any] | None  # where it can be built in again

    @property
    def products(self) -> set[str]:
        """By their names in the copy, wherever its home was then."""
        top = f"/{self.copy.path.relative_to(self.copy.home.parent)}"
        return {path.partition(top)[2] for path in self.effort.written} - {""}

    def save(self) -> None:
        home = self.copy.home
        content: dict[str, Any] = {"manifest": vars(self.manifest), "effort": vars(self.effort)}
        content |= {
            "copy": os.path.relpath(self.copy.path, home),
            "resumable_at": self.resumable_at,
        }
        write_json(home / "copy.json", content)

    @classmethod
    def load(cls, origin: Path, home: Path) -> Kept | None:
        content = read_json_or_empty(home / "copy.json")
        copy = PrivateCopy(origin, home, content.get("copy"))
        if not content or not copy.path.resolve().is_relative_to(home / "tree"):
            return None
        parts = Manifest(**content["manifest"]), Effort(**content["effort"])
        return cls(copy, *parts, content["resumable_at"]) if copy.path.is_dir() else None


def can_resume(watched: Watched) -> bool:
    executed = (path for path, touch in watched.touches.items() if EXECUTED in touch.kinds)
    return not watched.blind and not _TOOLS.isdisjoint(map(os.path.basename, executed))
