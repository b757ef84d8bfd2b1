"""How a sweep's points lie along its parameters."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from profmatrix.analysis.sweeps.points import Field, Point


def number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def names_of(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(name for point in points for name in point.params))


def values_of(name: str, points: Sequence[Point]) -> list[str]:
    """Numbers rise; anything else stays in the config's order."""
    values = list(dict.fromkeys(point.params[name] for point in points if name in point.params))
    return values if None in map(number, values) else sorted(values, key=float)


def companions_of(name: str, points: Sequence[Point]) -> list[str]:
    """The parameters that change only along with this one, as those of `cases` do."""
    own = [point.params for point in points if name in point.params]
    count = len({params[name] for params in own})
    return [
        other
        for other in names_of(points)
        if other != name
        and len({params.get(other) for params in own}) > 1
        and len({(params[name], params.get(other)) for params in own}) == count
    ]


def lines_along(name: str, points: Sequence[Point]) -> list[list[int]]:
    """Indices of the points that differ only in this parameter, from its smallest value."""
    moving = {name, *companions_of(name, points)}
    places = {value: place for place, value in enumerate(values_of(name, points))}
    lines = defaultdict(list)
    for index, point in enumerate(points):
        if name in point.params:
            held = tuple(item for item in point.params.items() if item[0] not in moving)
            lines[point.family if name in point.of_build else point.build, held].append(index)
    return [sorted(line, key=lambda n: places[points[n].params[name]]) for line in lines.values()]


def width_of(field: Field) -> str | None:
    """The first parameter that counts threads or ranks, and varies."""
    for name in field.widths:
        values = values_of(name, field.points)
        if len(values) > 1 and all((number(value) or 0) > 0 for value in values):
            return name
    return None
