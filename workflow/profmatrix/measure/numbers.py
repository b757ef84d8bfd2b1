"""The number that a metric's regex caught, checked against the text around it."""

from __future__ import annotations

import math
import re
from contextlib import suppress

_GAPS = "'\u2019_ \u00a0\u2009\u202f"  # what stands between thousands, but for comma and point
_PLAIN = re.compile(r"(?:(?<![\w.-])[-+\u2212])?(?:\d+\.?\d*|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(
    rf"([-+]?[1-9]\d{{0,2}}([.,{_GAPS}])(?:\d{{2,3}}\2)*\d{{3}})(?:(?!\2)[.,](\d+))?"
)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_MARK = rf"([.,:{_GAPS}])"
_RUNS_ON_LEFT = re.compile(rf"(?<![\w.])(\d[\d.,'_\u2019]*){_MARK}$")
_RUNS_ON_RIGHT = re.compile(rf"{_MARK}(\d+)")
_REACH = 60  # characters


def caught_number(match: re.Match[str], locale: str = "C") -> float:
    """ValueError says why there is none. `locale` is the program's, for numbers."""
    group = 1 if match.re.groups else 0
    caught = match.group(group) or ""
    if not re.search(r"\d", caught):
        raise ValueError(f"the regex catches {caught!r}, which is not a number")
    start, end = _whole_span(match, group)
    text = match.string[start:end]
    before, after = match.string[max(start - _REACH, 0) : start], match.string[end : end + _REACH]
    left, right = _RUNS_ON_LEFT.search(before), _RUNS_ON_RIGHT.match(after)
    if left and _joins(left[1], left[2], text, match, start <= match.start()):
        raise ValueError(_partial(left[0] + text))
    if right and _joins(text, right[1], right[2], match, end >= match.end()):
        raise ValueError(_partial(text + right[0]))
    value = _value(text.replace("\u2212", "-"), locale)
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number")
    return value


def _whole_span(match: re.Match[str], group: int) -> tuple[int, int]:
    """The group without blanks and commas at its ends, and with the rest of a plain number."""
    start, end = match.span(group)
    while match.string[start] in ", \t\r\n":
        start += 1
    while match.string[end - 1] in ",. \t\r\n":
        end -= 1
    for plain in _PLAIN.finditer(match.string, max(start - _REACH, 0), end + _REACH):
        if plain.start() < end and start < plain.end():
            start, end = min(start, plain.start()), max(end, plain.end())
    return start, end


def _joins(left: str, mark: str, right: str, match: re.Match[str], is_outside: bool) -> bool:
    """Whether the mark may well be inside one number, and the regex takes no notice of it."""
    if mark in _GAPS and not (
        re.fullmatch(r"[-+]?\d{1,3}(\D\d{3})*", left) and re.match(r"\d{3}(?!\d)", right)
    ):
        return False
    return is_outside or (mark not in match.re.pattern and mark != " ")


def _partial(whole: str) -> str:
    shape = re.sub(r"\d", "N", whole)
    return (
        f"the regex catches part of what looks like one number, {shape}. Put all of it in the "
        "group, as in ([0-9.,]+), or else match the other part outside the group"
    )


def _value(text: str, locale: str) -> float:
    with suppress(ValueError):
        return float(text)
    if grouped := _GROUPED.fullmatch(text):
        is_english = re.match(r"(C|POSIX|en_\w+)?([.@]|$)", locale)
        if _DECIMAL_COMMA.fullmatch(text) and not is_english:
            raise ValueError(
                f"under the locale {locale}, its comma may mark thousands or decimals: "
                "give the program `env: {LC_ALL: C}`"
            )
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return float(text.replace(",", ".")) if _DECIMAL_COMMA.fullmatch(text) else math.nan
