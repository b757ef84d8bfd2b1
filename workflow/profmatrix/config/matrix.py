"""`params`, `cases` and `exclude`: the points that they spell out, and names for builds of them."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from profmatrix.config import placeholders
from profmatrix.config.schema import Matrix
from profmatrix.config.yaml_source import Where, YamlSource
from profmatrix.errors import choices

Point = dict[str, str]
_PLAIN = re.compile(r"[A-Za-z0-9._-]{1,32}")
_LONGEST_PART = 32
_LONGEST_NAME = 100  # which leaves room for a commit and a prefix


def names_of(matrix: Matrix) -> list[str]:
    return [*(matrix.cases[0] if matrix.cases else ()), *matrix.params]


def size_of(matrix: Matrix) -> int:
    """Before `exclude`."""
    return max(len(matrix.cases), 1) * math.prod(map(len, matrix.params.values()))


def points_of(matrix: Matrix) -> Iterator[Point]:
    names = names_of(matrix)
    cases = [[case[name] for name in matrix.cases[0]] for case in matrix.cases] or [[]]
    for case, values in itertools.product(cases, itertools.product(*matrix.params.values())):
        point = dict(zip(names, [*case, *values], strict=True))
        if not any(all(point[n] in entry[n] for n in entry) for entry in matrix.exclude):
            yield point


def check_matrix(source: YamlSource, where: Where, matrix: Matrix, taken: Sequence[str]) -> None:
    """`taken` are the placeholders that no parameter may be called after."""
    together = matrix.cases[0] if matrix.cases else {}
    for name in names_of(matrix):
        own = [*where, "params", name] if name in matrix.params else [*where, "cases", 0, name]
        if name in taken or not re.fullmatch(placeholders.NAME, name):
            hint = f"It starts with a letter; {' and '.join(taken)} are taken."
            raise source.error(own, f"{name!r} cannot be a parameter's name", hint)
        if name in together and name in matrix.params:
            raise source.error(own, f"{name} is in both `cases` and `params`")
        if len(set(values := matrix.params.get(name, []))) < len(values):
            raise source.error(own, f"parameter {name} has one value twice")
    seen = set()
    for index, case in enumerate(matrix.cases):
        if case.keys() != together.keys():
            cause = f"this case has {', '.join(case)}, but the first has {', '.join(together)}"
            raise source.error([*where, "cases", index], cause, "All cases have the same keys.")
        if (key := frozenset(case.items())) in seen:
            raise source.error([*where, "cases", index], "this case is listed twice")
        seen.add(key)
    known = {name: {case[name] for case in matrix.cases} for name in together}
    known |= {name: set(values) for name, values in matrix.params.items()}
    for index, entry in enumerate(matrix.exclude):
        for name, values in entry.items():
            own = [*where, "exclude", index]
            if name not in known:
                cause = f"exclude names {name}, which is no parameter"
                raise source.error(own, cause, choices(name, list(known)))
            for value in set(values) - known[name]:
                raise source.error(own, f"exclude names {name}={value}, which no cell has")


def named_points(entry: str, matrix: Matrix) -> dict[str, Point]:
    """A name depends on its own values alone, unless two points would have the same."""
    points = list(points_of(matrix))
    names = ["-".join([entry, *map(_name_part, point.values())]) for point in points]
    uses = Counter(names)
    return {
        name
        if not point or (uses[name] == 1 and len(name) <= _LONGEST_NAME)
        else f"{name[:_LONGEST_NAME]}_{_digest(json.dumps(point, sort_keys=True), 8)}": point
        for name, point in zip(names, points, strict=True)
    }


def _name_part(value: str) -> str:
    """`-O2` gives O2. Where more is lost, a digest keeps `a b` apart from `a/b`."""
    if _PLAIN.fullmatch(value):
        return re.sub(r"^-+(?=[A-Za-z])", "", value)
    words = "_".join(re.findall(r"[A-Za-z0-9.]+", value))[:_LONGEST_PART].rstrip("_")
    return f"{words}_{_digest(value, 4)}".lstrip("_") if value else "none"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]
