"""The arithmetic of matrix multiplies, from their recorded shapes."""

from __future__ import annotations

import math
from typing import Any

# Which argument is the left matrix. The right one follows it, and one before it is added.
_LEFT_MATRIX = {"mm": 0, "bmm": 0, "_scaled_mm": 0, "_int_mm": 0}
_LEFT_MATRIX |= {"addmm": 1, "baddbmm": 1, "_addmm_activation": 1}


def flops_of(operator: str, shapes: Any) -> float | None:
    """Two for each product, and one for each element of the result that something is added to."""
    place = _LEFT_MATRIX.get(operator.removeprefix("aten::").removesuffix("_"))
    if place is None or not isinstance(shapes, list):
        return None
    match shapes[place : place + 2]:
        case [[*batch, rows, inner], [*_, same, columns]] if inner == same:
            sizes = [*batch, rows, columns, inner]
            if all(type(size) is int and 0 < size < 1 << 40 for size in sizes) and len(sizes) < 5:
                return float(math.prod(sizes[:-1]) * (2 * inner + place))
    return None
