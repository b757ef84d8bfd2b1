"""A file of perf stat's output, in any of its forms, as blocks of readings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat.readings import (
    LONGEST_LINE,
    STARTED,
    Block,
    Reading,
)
from profmatrix.profilers.perf_stat.rows import is_whole_share, machine_blocks, match_csv
from profmatrix.profilers.perf_stat.text import INTERVAL_TITLE, TITLE, text_blocks

_INTERVAL = re.compile(r"\d+\.\d{9}(?!\d)")


def recognises(head: str) -> bool:
    if TITLE.search(head) or INTERVAL_TITLE.search(head) or '{"counter-value"' in head:
        return True
    lines = [line.strip() for line in head.splitlines()[:200] if len(line) < LONGEST_LINE]
    if any(line.startswith("{") and '"pcnt-running"' in line for line in lines):
        return True
    # Only perf's own two decimals tell a bare row from any other table of numbers.
    rows = [row for line in lines if (row := match_csv(line))]
    return any(STARTED in head or is_whole_share(row["share"]) for row in rows)


def parse(source: Source) -> tuple[list[Block], list[str]]:
    """The file's blocks, and a message for each place where it is cut off or damaged."""
    with source.open_text() as file:
        lines = file.read().split("\n")
    blocks: list[Block] = []
    damage: list[str] = []
    for start, section in _sections(lines):
        title = TITLE.search(section[0])
        is_text = title or any(INTERVAL_TITLE.match(line.strip()) for line in section)
        reader = text_blocks if is_text else machine_blocks
        blocks += reader(source, start, section, damage)
    # Under `-I --summary`, old versions give the sums a title. A new run starts a block between.
    runs = [
        run
        for block, following in pairwise([*blocks, None])
        if block and not (following and following.titled and _ends_in_interval(block))
        for run in _runs(block)
    ]
    if not runs:
        raise InputError(
            "perf stat's output is cut off before any counter", source.path, len(lines)
        )
    return runs, damage


def _interval(reading: Reading) -> float | None:
    found = _INTERVAL.match(reading.part)
    return float(found[0]) if found else None


def _ends_in_interval(block: Block) -> bool:
    return not block.titled and bool(block.readings) and _interval(block.readings[-1]) is not None


def _runs(block: Block) -> Iterator[Block]:
    """Under -I, a clock that starts again is a new run, and `--summary` repeats the intervals."""
    intervals: list[Reading] = []
    sums: list[Reading] = []
    last = 0.0
    for reading in block.readings:
        time = _interval(reading)
        if time is None:
            sums.append(reading)
            continue
        if intervals and (sums or time < last):
            yield replace(block, readings=_counted_once(intervals, sums))
            intervals, sums = [], []
        intervals.append(reading)
        last = time
    if intervals or sums:
        yield replace(block, readings=_counted_once(intervals, sums))


def _counted_once(intervals: list[Reading], sums: list[Reading]) -> list[Reading]:
    if not intervals:
        return sums
    summed = {reading.event for reading in sums}
    # perf does not measure these two under -I, and prints 0.
    measured = [one for one in sums if one.value or one.event not in ("user_ns", "system_ns")]
    return [one for one in intervals if one.event not in summed] + measured


def _sections(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, each with the number of its first, split where perf starts anew."""
    starts = [
        index
        for index, line in enumerate(lines)
        if index == 0 or line.startswith(STARTED) or TITLE.search(line)
    ]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield start + 1, lines[start:end]
