"""perf stat's text for people, in any locale."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat.readings import (
    ABSENT,
    CORE_GROUP,
    EVENT,
    LONGEST_LINE,
    Block,
    Reading,
    as_share,
    implied_unit,
)

TITLE = re.compile(r"Performance counter stats for (?:'(?P<command>.*)'|process|thread|CPU)")
INTERVAL_TITLE = re.compile(r"# +time\s.*\bcounts\b.*\bevents")
_GROUPED = r"\d+(?:[.,'’ \u00a0\u202f\u2009\ufffd]\d+)*"
_TEXT_ROW = re.compile(
    rf"(?P<part>(?:\d+\.\d{{9}}\s+)?(?:CPU\d+\s+|{CORE_GROUP}\s+\d+\s+|\S.{{0,15}}-\d+\s+)?)"
    rf"(?P<value>{ABSENT}|{_GROUPED})\s+"
    r"(?:(?P<unit>[mnu]sec|[mnu]?s|Joules|[KMG]i?B|[Bb]ytes|mWatts|C|'C|MHz|rpm)\s+)?"
    rf"(?P<event>{EVENT}[^\s#]*(?: \[[a-z]\w*\])?)"
    r"(?P<rest>(?:\s+(?:[#(\[].*)?)?|\s+(?P<cgroup>\S+)(?:\s+[#(\[].*)?)"
)
_SECONDS = re.compile(
    rf"(?P<value>{_GROUPED})\s+(?:\+-\s+\S+\s+)?seconds (?P<clock>time elapsed|user|sys)\b.*"
)
_CLOCKS = {"time elapsed": "wall_ns", "user": "user_ns", "sys": "system_ns"}
_TEXT_ERROR = re.compile(r"\(\s*\+-\s*(\d+[.,]\d+)%\s*\)")
_TEXT_SHARE = re.compile(r"[(\[]\s*(\d+[.,]\d+)%[)\]]$")
_DECIMAL_MARK = re.compile(
    r"\d([.,])\d+(?:%|\s+seconds|\s+msec)|#\s+\d+([.,])\d+ |\d([.,])\d{6} task-clock"
)


def text_blocks(source: Source, start: int, lines: list[str], damage: list[str]) -> list[Block]:
    title = TITLE.search(lines[0])
    block = Block(start, title["command"] if title else None, titled=bool(title))
    evidence = _DECIMAL_MARK.search("\n".join(lines[1:]))
    mark = next(filter(None, evidence.groups())) if evidence else None
    in_counters = True
    follows_counter = False
    for number, raw_line in enumerate(lines[1:], start + 1):
        line = raw_line.strip()
        if len(line) > LONGEST_LINE:
            continue
        if seconds := _SECONDS.fullmatch(line):
            in_counters = False
            value = _localised(seconds["value"], mark, source, number, line)
            error = _percentage(_TEXT_ERROR, line)
            clock = _CLOCKS[seconds["clock"]]
            block.readings.append(Reading(clock, value, "s", relative_error=error))
        elif in_counters and (row := _TEXT_ROW.fullmatch(line)):
            if (
                number == start + len(lines) - 1
                and not row["rest"]
                and raw_line == raw_line.rstrip()
            ):
                break  # the file ends inside this event's name
            block.readings.append(_text_reading(row, mark, source, number))
            follows_counter = True
        elif in_counters and follows_counter and line.startswith("#"):
            _amend_last(block, line)
        elif in_counters and re.match(r"\d\S* +(msec )?[a-z]\S+ +#", line):
            raise InputError("this counter's value is no number", source.path, number, excerpt=line)
        elif line:
            follows_counter = False  # the figures under `TopdownL1` have shares of their own
    if title and in_counters:
        damage.append(f"{source.name}:{start}: this block is cut off before its elapsed time")
    return [block]


def _text_reading(row: re.Match[str], mark: str | None, source: Source, number: int) -> Reading:
    absent = row["value"] if row["value"].startswith("<") else None
    value = None if absent else _localised(row["value"], mark, source, number, row.string)
    share = _percentage(_TEXT_SHARE, row["rest"])
    return Reading(
        row["event"],
        value,
        row["unit"] or implied_unit(row["event"], value),
        row["part"],
        absent,
        1.0 if share is None and not absent else share,
        _percentage(_TEXT_ERROR, row["rest"]),
        row["cgroup"],
    )


def _amend_last(block: Block, line: str) -> None:
    """An event with two derived figures has its error and share on the second one's line."""
    last = block.readings[-1]
    error, share = _percentage(_TEXT_ERROR, line), _percentage(_TEXT_SHARE, line)
    block.readings[-1] = replace(
        last,
        relative_error=error if last.relative_error is None else last.relative_error,
        running_share=share
        if share is not None and last.running_share == 1
        else last.running_share,
    )


def _localised(text: str, mark: str | None, source: Source, number: int, line: str) -> Decimal:
    if mark is None and (marks := re.findall("[.,]", text)):
        if re.fullmatch(r"\d{1,3}[.,]\d{3}", text):
            raise InputError(
                f"{text} could be thousands or a fraction, and nothing else here tells the locale",
                source.path,
                number,
                excerpt=line,
                hint="Keep the 'seconds time elapsed' line, or record with LC_ALL=C.",
            )
        mark = marks[-1] if marks.count(marks[-1]) == 1 else None
    whole, _, fraction = text.partition(mark) if mark else (text, "", "")
    if fraction and not fraction.isdecimal():
        raise InputError(
            f"{text} does not fit this block's decimal mark {mark!r}",
            source.path,
            number,
            excerpt=line,
        )
    return Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else ""))


def _percentage(pattern: re.Pattern[str], text: str) -> float | None:
    found = pattern.search(text)
    return as_share(found[1]) if found else None
