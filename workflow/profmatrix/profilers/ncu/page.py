"""What one file of Nsight Compute's output holds, whichever its layout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.number_columns import decimal_mark, numbers_in
from profmatrix.profilers.ncu.metrics import DURATION, Measure

_VALUES_IN_A_CHUNK = 1 << 17
# `(!)` marks a value that the tool doubts; what is in brackets behind one are its instances.
_DECORATION = r"^\s*\(!\)\s*|\s+[({].*$|^\s+|\s+$"


@dataclass
class KernelLaunch:
    name: str
    number: int
    pid: int | None = None
    context: str | None = None
    stream: int | None = None
    device: int = 0
    capability: str | None = None
    model: str | None = None
    blocks: Sequence[int] = ()
    threads: Sequence[int] = ()
    rules: list[tuple[str, str]] = field(default_factory=list)  # the type, and the text


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.launches: list[KernelLaunch] = []
        self.errors: list[str] = []
        self.measures: dict[Measure, int] = {}
        self.are_chosen = False  # by --metrics, and not by sections
        self._pending: tuple[list[int], list[int], list[int], list[str]] = [], [], [], []
        self._chunks: list[tuple[np.ndarray, pa.Array]] = []

    def id_of(self, measure: Measure, line: int) -> int:
        if measure.name == DURATION and measure.unit != "ns":
            raise InputError(f"a duration in the unknown unit {measure.unit!r}", self.path, line)
        return self.measures.setdefault(measure, len(self.measures))

    def add(self, launch: int, line: int, measures: Sequence[int], texts: Iterable[str]) -> None:
        count = len(measures)
        for held, more in zip(
            self._pending, ([launch] * count, [line] * count, measures, texts), strict=True
        ):
            held.extend(more)  # type: ignore[attr-defined]
        if len(self._pending[0]) >= _VALUES_IN_A_CHUNK:
            self._pack()

    def values(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The launch, the measure and the value, in its base unit, of all that are numbers."""
        self._pack()
        launches, lines, measures = np.concatenate([places for places, _ in self._chunks], axis=1)
        texts = pa.concat_arrays([texts for _, texts in self._chunks])
        values = numbers_in(
            texts,
            decimal_mark([texts]),
            lambda at, cause: InputError(cause, self.path, int(lines[at])),
        ).to_numpy(zero_copy_only=False)
        values = values * np.array([measure.factor for measure in self.measures])[measures]
        known = np.isfinite(values)
        return launches[known], measures[known], values[known]

    def _pack(self) -> None:
        *places, texts = self._pending
        plain = pc.replace_substring_regex(pa.array(texts, pa.string()), _DECORATION, "")
        self._chunks.append((np.array(places, np.int32), plain))
        self._pending = [], [], [], []
