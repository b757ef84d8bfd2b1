"""Pairs the kernels of two sides although their names differ."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

# What a compiler numbers in order, and a Python frame's line: an edit elsewhere shifts them.
_NUMBERED = re.compile(
    r"((?:triton|cpp_fused|cutedsl|nvfuser)_\w*?|\w*fusion|wrapped_\w+?)(?:[_.]\d+)*"
    r"|(.*\.py)\(\d+\)(: .*)"
)

Match = tuple[str, list[str], list[str]]  # what to call them, and the names on each side


def renumbered(old: Collection[str], new: Collection[str]) -> Iterator[Match]:
    """Generated names that differ only in their numbers, where the sides' numbers differ.

    As many on both sides pair in order. Otherwise nothing tells which is which, and all are one.
    """
    before, after = _grouped(_without_number, old), _grouped(_without_number, new)
    for family in before.keys() & after.keys() - {None}:
        first, second = (sorted(side[family], key=_numbers) for side in (before, after))
        if len(first) != len(second):
            yield str(family), first, second
        elif first != second:
            yield from ((b, [a], [b]) for a, b in zip(first, second, strict=True))


def renamed(old: Collection[str], new: Collection[str]) -> Iterator[tuple[str, str]]:
    """Of the names that one side lacks: by name without template arguments; then the last one.

    Tuning a kernel often renames it, since tile sizes are template arguments.
    """
    gone, added = set(old).difference(new), set(new).difference(old)
    keys: list[Callable[[str], str]] = [bare_name, lambda name: ""]
    for key in keys:
        before, after = _grouped(key, gone), _grouped(key, added)
        for shared in sorted(before.keys() & after.keys(), key=str):
            if len(before[shared]) == len(after[shared]) == 1:
                gone.remove(before[shared][0])
                added.remove(after[shared][0])
                yield before[shared][0], after[shared][0]


def _without_number(name: str) -> str | None:
    found = _NUMBERED.fullmatch(name)
    return found and (f"{found[1]}*" if found[1] else f"{found[2]}(*){found[3]}")


def _numbers(name: str) -> list[tuple[int, str]]:
    return [(len(digits), digits) for digits in re.findall(r"\d+", name)]


def bare_name(name: str) -> str:
    return re.split(r"[<(]", name.replace("(anonymous namespace)", ""))[0].removeprefix("void ")


def _grouped(key: Callable[[str], str | None], names: Iterable[str]) -> dict[str | None, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
