"""Flat profiles of sampling tools that report functions, not samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from profmatrix.profilers.common.symbols import unnamed_warning
from profmatrix.store.batches import Batch, batches_of, finding

Key = tuple[str, str | None, str]  # function, module, metric


@dataclass
class FlatProfile:
    """Rows of one function add up."""

    units: dict[str, str] = field(default_factory=dict)  # by metric; the first is the primary one
    own: Counter[Key] = field(default_factory=Counter)
    samples: Counter[Key] = field(default_factory=Counter)

    def tables(self) -> Iterator[Batch]:
        if not any(self.own.values()):
            yield finding(
                "warning",
                "the profile holds no samples: the program was too short, or never resumed",
            )
            return
        yield from batches_of(
            "costs",
            (
                {"function": key[0], "module": key[1], "metric": key[2], "self": value}
                | {"unit": self.units[key[2]], "samples": self.samples.get(key)}
                for key, value in self.own.items()
            ),
        )
        primary = next(iter(self.units))
        yield from unnamed_warning(
            (function, module, value)
            for (function, module, metric), value in self.own.items()
            if metric == primary
        )
