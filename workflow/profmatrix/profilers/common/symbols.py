"""Functions without a name: what a stripped binary leaves in a profile."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from profmatrix.store.batches import Batch, finding

UNKNOWN = "[unknown]"
UNNAMED = re.compile(r"\[unknown\]|(func@)?0x[0-9a-fA-F]+")
WORTH_A_WARNING = 0.10


def unnamed_warning(weights: Iterable[tuple[str, str | None, int]]) -> Iterator[Batch]:
    """A warning where much of the cost has no name. Takes (function, module, self cost)."""
    total = 0
    unnamed: Counter[str | None] = Counter()
    for function, module, weight in weights:
        total += weight
        if UNNAMED.fullmatch(function):
            unnamed[module] += weight
    if total > 0 and (share := unnamed.total() / total) >= WORTH_A_WARNING:
        module = unnamed.most_common(1)[0][0]
        where = f", mostly in {PurePath(module).name}" if module else ""
        yield finding(
            "warning",
            f"{share:.0%} of the profile is in functions without a symbol{where}: the code is "
            "stripped or generated. Build with -g and do not strip, or install its debug symbols.",
        )
