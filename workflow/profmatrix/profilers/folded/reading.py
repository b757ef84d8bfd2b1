"""The lines of a folded file, and what their weights mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from profmatrix.errors import InputError
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.stacks import FRACTIONS, LEAST_PERIOD, Stack, StackProfile
from profmatrix.profilers.folded.frames import THREAD, parse_frame
from profmatrix.store.batches import finding

_NUMBER = re.compile(r"-?\d{1,19}(?:[.,]\d{0,30})?(?:e[-+]?\d\d?)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_FULL_MODE = re.compile(r"(\d+),[01],-?\d+")  # Austin's time, whether idle, and memory
_SETTING = re.compile(r"# *(austin|mode|interval): *(\w+)")

Weight = int | Decimal


class _Frames(dict[str, int]):
    """Ids by text."""

    def __init__(self, profile: StackProfile) -> None:
        self._profile = profile

    def __missing__(self, text: str) -> int:
        self[text] = self._profile.id_of(parse_frame(text))
        return self[text]


@dataclass
class _File:
    source: Source
    profile: StackProfile
    settings: dict[str, str] = field(default_factory=dict)  # Austin's

    def sums(self) -> dict[str, Weight]:
        """By the text before the last weight."""
        sums: dict[str, Weight] = {}
        frames = 0
        for number, line in self._lines():
            *text, last = line.rsplit(None, 1)
            if not text and line[0] == " ":
                text = [""]  # py-spy's sample of a thread without frames
            try:
                if not text:
                    raise ValueError("it is not a stack, a space and a weight")
                weight = self._weight(last)
            except ValueError as error:
                if line.endswith("\n") or not sums:
                    raise InputError(str(error), self.source.path, number, excerpt=line) from None
                message = f"{self.source.name}:{number}: the file ends inside a stack"
                self.profile.notes.append(finding("truncated", message))
                continue
            if text[0] not in sums:
                self.profile.check_size(frames := frames + text[0].count(";") + 1)
            # Austin's memory mode has a line for what was freed, too.
            sums[text[0]] = sums.get(text[0], 0) + max(weight, 0)
        return sums

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.source.open_text() as file:
            for number, line in enumerate(file, 1):
                if setting := _SETTING.match(line):
                    self.settings[setting[1]] = setting[2]
                elif not (line.isspace() or line.startswith("#")):
                    yield number, line

    def _weight(self, text: str) -> Weight:
        mode = self.settings.get("mode")
        if mode == "full" and (found := _FULL_MODE.fullmatch(text)):
            text = found[1]
        weight = _number(text)
        if weight < 0 and mode != "memory":
            raise ValueError("the weight is negative")
        return weight


def _number(text: str) -> Weight:
    if text.isascii() and text.isdigit() and len(text) < 20:
        return int(text)
    if _GROUPED.fullmatch(text):
        raise ValueError(f"the commas in {text} may mark thousands or decimals: write it without")
    if not _NUMBER.fullmatch(text):
        raise ValueError("it does not end in a weight")
    return Decimal(text.replace(",", "."))


def add_folded(profile: StackProfile, source: Source) -> None:
    profile.path = source.path
    file = _File(source, profile)
    sums = file.sums()
    columns = _two_columns(sums) or {"": sums}
    if len(columns) == 2:
        message = f"{source.name} has two weights a line: the first is kept as samples_before"
        profile.notes.append(finding("note", message))
    frames = _Frames(profile)
    for suffix, weights in columns.items():
        metric, unit, scale, period = _meaning(file.settings, list(weights.values()))
        for text, weight in weights.items():
            thread, stack = _stack(text, frames)
            samples = max(round(weight / period), 1) if period else None
            profile.add(stack, metric + suffix, unit, round(weight * scale), samples, thread)


def _two_columns(sums: dict[str, Weight]) -> dict[str, dict[str, Weight]] | None:
    """A differential file has each stack once, with a weight before and one after."""
    before: dict[str, Weight] = {}
    after: dict[str, Weight] = {}
    for text, weight in sums.items():
        *stack, first = text.rsplit(None, 1) or [""]
        if not (stack and first.isascii() and first.isdigit() and len(first) < 20):
            return None
        before[stack[0]] = before.get(stack[0], 0) + int(first)
        after[stack[0]] = after.get(stack[0], 0) + weight
    return {"": after, "_before": before} if sums else None


def _meaning(settings: dict[str, str], weights: list[Weight]) -> tuple[str, str, int, int | None]:
    """The metric, its unit, a weight's factor, and the weight of one sample if that is known."""
    if "austin" in settings:
        if settings.get("mode") == "memory":
            return "allocated_bytes", "bytes", 1, None
        interval = settings.get("interval", "")
        is_number = interval.isascii() and interval.isdigit() and len(interval) < 10
        return PROFILE_TIME.name, "ns", 1000, int(interval) if is_number else None
    if any(weight != int(weight) for weight in weights):
        return *FRACTIONS, None
    return (
        "samples",
        "count",
        1,
        1 if min(filter(None, weights), default=0) < LEAST_PERIOD else None,
    )


def _stack(text: str, frames: _Frames) -> tuple[str | None, Stack]:
    thread, text = None, text.strip()
    while (root := THREAD.match(text)) and text[root.end() : root.end() + 1] in ("", ";"):
        thread, text = root[0], text[root.end() + 1 :]
    return thread, tuple(map(frames.__getitem__, filter(None, text.split(";"))))
