"""Whether a build in a kept copy has redone all that an edit touches.

A Makefile can lack a header's dependency, and none follows a change of its own flags. So each
changed file must be read by as many processes as before, with as many started by those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from profmatrix.measure.watching import EXECUTED, WRITTEN, Watched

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


def can_resume(watched: Watched) -> bool:
    executed = (path for path, touch in watched.touches.items() if EXECUTED in touch.kinds)
    return not watched.blind and not _TOOLS.isdisjoint(map(os.path.basename, executed))
