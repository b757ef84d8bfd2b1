"""Which source lines grew, although an edit renumbers all the lines below it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

Place = tuple[str, int]  # a file, by a name that both builds share, and a line

_MOST_LINES = 100  # of a file, the heaviest, are aligned
_NAMED_SHARE = 0.8  # of the growth lies in the lines that are named
_MOST_NAMED = 8


def line_growth(before: Mapping[Place, float], after: Mapping[Place, float]) -> dict[Place, float]:
    """By how much each of the later lines exceeds the earlier line that it stands for."""
    growth = {}
    for file in sorted({file for file, _ in after}):
        earlier, later = _heaviest(before, file), _heaviest(after, file)
        matches = _align(earlier, later)
        for line, cost in later:
            if (grown := cost - matches.get(line, 0)) > 0:
                growth[file, line] = grown
    return growth


def main_lines(growth: Mapping[Place, float]) -> tuple[str, list[int]]:
    """The file that grew most, and its lines that did."""
    by_file: dict[str, float] = defaultdict(float)
    for (file, _), grown in growth.items():
        by_file[file] += grown
    file = max(by_file, key=by_file.__getitem__)
    lines, covered = [], 0.0
    for line, grown in sorted(_heaviest(growth, file), key=lambda item: -item[1])[:_MOST_NAMED]:
        lines.append(line)
        if (covered := covered + grown) >= _NAMED_SHARE * by_file[file]:
            break
    return file, sorted(lines)


def describe(file: str, lines: Sequence[int]) -> str:
    """Such as "count.h:12-14,20"."""
    starts = [line for line in lines if line - 1 not in lines]
    ends = [line for line in lines if line + 1 not in lines]
    ranges = (str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
    return f"{file.rpartition('/')[2]}:{','.join(ranges)}"


def _heaviest(costs: Mapping[Place, float], file: str) -> list[tuple[int, float]]:
    lines = [(line, cost) for (name, line), cost in costs.items() if name == file]
    return sorted(sorted(lines, key=lambda item: -item[1])[:_MOST_LINES])


def _align(earlier: list[tuple[int, float]], later: list[tuple[int, float]]) -> dict[int, float]:
    """For later lines, the cost of their earlier selves: the likest match that keeps the order."""
    best = [[0.0] * (len(later) + 1) for _ in range(len(earlier) + 1)]
    for i, (old_line, old) in enumerate(earlier):
        for j, (new_line, new) in enumerate(later):
            common = min(old, new)
            likeness = common * (1 + common / max(old, new) + 0.1 * (old_line == new_line))
            best[i + 1][j + 1] = max(best[i][j] + likeness, best[i][j + 1], best[i + 1][j])
    matches = {}
    i, j = len(earlier), len(later)
    while i and j:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            matches[later[j][0]] = earlier[i][1]
    return matches
