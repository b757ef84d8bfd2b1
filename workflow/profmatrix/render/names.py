"""Users' text made fit to show: control characters spelled out, C++ names shortened."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

# Controls, line separators, marks that reorder text, and what XML or UTF-8 cannot hold.
_HIDDEN = "\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_HIDDEN_IN_LINE = re.compile(f"[\x00-\x0a{_HIDDEN}]")
_HIDDEN_IN_TEXT = re.compile(f"[\x00-\x08{_HIDDEN}]")
_TOKEN = re.compile(
    r"\boperator\s*(?:\(\)|<=>|<<=?|>>=?|<=?|>=?|->)|->|(?:(?!operator)[^<>()-])+|.", re.DOTALL
)
_DECODER = json.JSONDecoder(parse_float=str)
_CLOSING = {"<": ">", "(": ")"}
_NAMESPACE = re.compile(r"^[A-Za-z_]\w*::")


def visible(text: str, *, lines: bool = False) -> str:
    """Control characters as `\\x1b`. With `lines`, newlines and tabs stay."""
    if text.isprintable():
        return text
    return (_HIDDEN_IN_TEXT if lines else _HIDDEN_IN_LINE).sub(_spelled, text)


def _spelled(found: re.Match[str]) -> str:
    code = ord(found.group())
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


@lru_cache(maxsize=4096)
def short_name(name: str, width: int = 60) -> str:
    """The name, if it fits; else without its arguments, then inner templates, then namespaces."""
    name = visible(name)
    if len(name) <= width:
        return name
    tokens = _TOKEN.findall(name.replace("(anonymous namespace)::", "").removeprefix("void "))
    for depth in (99, 2, 1, 0):
        folded = _folded(tokens, depth)
        if folded is None:
            return clipped(name, width)
        name = folded
        if len(name) <= width:
            return name
    while len(name) > width and _NAMESPACE.match(name):
        name = _NAMESPACE.sub("", name)
    return clipped(name, width)


def _folded(tokens: list[str], depth: int) -> str | None:
    """Arguments, and templates deeper than `depth`, become "…". None if brackets do not pair."""
    kept: list[str] = []
    opened: list[tuple[str, int]] = []
    for token in tokens:
        if token in _CLOSING:
            opened.append((token, len(kept) + 1))
        elif token in (">", ")"):
            if not opened or _CLOSING[opened[-1][0]] != token:
                return None
            bracket, start = opened.pop()
            is_arguments = bracket == "(" and not opened
            if len(kept) > start and (is_arguments or len(opened) >= depth):
                kept[start:] = ["…"]
        kept.append(token)
    return None if opened else "".join(kept)


def short_names(names: Iterable[str], width: int = 60) -> dict[str, str]:
    """`short_name` of each; names that would look alike show where they start to differ."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short_name(name, width)].append(name)
    result = {}
    for short, group in alike.items():
        if len(group) == 1:
            result[group[0]] = short
            continue
        group.sort()
        head = short_name(group[0], width * 3 // 5).partition("…")[0]
        room = width - len(head) - 1
        for index, name in enumerate(group):
            neighbours = group[max(index - 1, 0) : index] + group[index + 1 : index + 2]
            shared = max(_shared_length(name, other) for other in neighbours)
            start = max(min(shared - room // 3, len(name) - room), 0)
            result[name] = f"{head}…{clipped(visible(name[start:]), room)}" if start else short
    return result


def _shared_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def params_label(params: str | None) -> str:
    """A cell's parameters, JSON text, as "n=1000 mode=fast"."""
    try:
        values = _DECODER.decode(params or "{}")
    except ValueError:
        return params or ""
    if not isinstance(values, dict):
        return params or ""
    return " ".join(f"{key}={value}" for key, value in values.items())
