"""perf stat's CSV (-x) and JSON (-j), also where a decimal comma breaks them."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import InvalidOperation

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat.readings import (
    ABSENT,
    CORE_GROUP,
    EVENT,
    LONGEST_LINE,
    STARTED,
    Block,
    Reading,
    as_share,
    implied_unit,
    plain,
)

_JSON_FIELD = re.compile(r'"([\w-]+)"\s*:\s*(?:"([^"]*)"|([^\s,}]+(?:,\d+)?))')
_ROW_START = re.compile(r'\d+\S*(?:[,;|\t]|$)|<not |\{"(counter-value|interval)')
# A value, a unit, an event and more, as after a spreadsheet has reformatted the numbers.
_WHOLE_ROW = re.compile(r'"?\d[\d\s.,E+]{0,40}"?([,;|\t])[A-Za-z]*\1[A-Za-z][\w:/=.-]*\1"?\d.*\1')
_JSON_PARTS = ("interval", "cpu", "core", "die", "socket", "node", "thread", "cache", "cluster")


def _csv_row(separator: str) -> re.Pattern[str]:
    sep = re.escape(separator)
    number = r"\d+(?:[.,]\d+)?"
    decimals = r"\d\d" if separator == "," else r"\d+"
    return re.compile(
        rf"(?P<part>(?:(?:\d+\.\d{{9}}|summary){sep}\s*)?"
        rf"(?:CPU\d+{sep}|{CORE_GROUP}{sep}\d+{sep}|[^{sep}]{{1,16}}-\d+{sep})?)"
        rf"(?P<value>{ABSENT}|{number}){sep}(?P<unit>[A-Za-z']*){sep}"
        rf"(?P<event>{EVENT}[^{sep}/]*(?:/[^/]*/[^{sep}]*)?){sep}"
        rf"(?:(?P<cgroup>[^\d{sep}][^{sep}]*){sep}|{sep})?"
        rf"(?:(?P<error>{number})%{sep})?(?P<running>\d+){sep}"
        rf"(?P<share>\d{{1,3}}(?:\.\d+|,{decimals})?)"
        rf"(?:{sep}(?P<late_error>{number})%)?(?:{sep}.*)?"
    )


_CSV_ROWS = {separator: _csv_row(separator) for separator in ",;\t|"}


def machine_blocks(source: Source, start: int, lines: list[str], damage: list[str]) -> list[Block]:
    blocks = [Block(start)]
    one_block = lines[0].startswith(STARTED)
    for number, raw_line in enumerate(lines, start):
        line = raw_line.strip(" ")
        if len(line) > LONGEST_LINE:
            continue
        try:
            reading = _json_reading(line) if line.startswith("{") else _csv_reading(line)
        except InvalidOperation:
            raise InputError("a value is no number", source.path, number, excerpt=line) from None
        if number == start + len(lines) - 1 and _ends_inside_share(line):
            reading = None
        readings = blocks[-1].readings
        if reading is None:
            if (readings and _ROW_START.match(line)) or _WHOLE_ROW.match(line):
                damage.append(f"{source.name}:{number}: this row is cut off or damaged")
            continue
        first = readings[0] if readings else None
        if first and not one_block and _identity(first) == _identity(reading):
            blocks.append(Block(number))
        blocks[-1].readings.append(reading)
    return blocks


def _identity(reading: Reading) -> tuple[str, str, str | None]:
    return reading.event, reading.part, reading.cgroup


def match_csv(line: str) -> re.Match[str] | None:
    line = line.replace('"', "").strip()
    for separator, pattern in _CSV_ROWS.items():
        if separator in line and (row := pattern.fullmatch(line)):
            return row
    return None


def _ends_inside_share(line: str) -> bool:
    row = match_csv(line)
    return row is not None and row.end("share") == row.end() and not is_whole_share(row["share"])


def is_whole_share(text: str) -> bool:
    return re.search(r"[.,]\d\d$", text) is not None


def _csv_reading(line: str) -> Reading | None:
    row = match_csv(line)
    if row is None or row["part"].startswith("summary"):
        return None
    error = row["error"] or row["late_error"]
    reading = _reading(row["event"], row["value"], row["unit"], row["part"], row["share"], error)
    return replace(reading, cgroup=row["cgroup"]) if row["cgroup"] else reading


def _json_reading(line: str) -> Reading | None:
    # Not json.loads: a decimal comma, or a derived figure of nan, makes perf's JSON invalid.
    fields = {key: text or number for key, text, number in _JSON_FIELD.findall(line)}
    if not (fields.get("event") and "counter-value" in fields and line.rstrip().endswith("}")):
        return None
    reading = _reading(
        fields["event"],
        fields["counter-value"],
        # Every value has decimals here, and no version that writes JSON leaves out `msec`.
        fields.get("unit") or implied_unit(fields["event"], None),
        " ".join(fields[key] for key in _JSON_PARTS if key in fields),
        fields.get("pcnt-running"),
        fields.get("variance"),
    )
    return replace(reading, cgroup=fields["cgroup"]) if fields.get("cgroup") else reading


def _reading(
    event: str, text: str, unit: str, part: str, share: str | None, error: str | None
) -> Reading:
    if text.startswith("<"):
        return Reading(event, None, unit or implied_unit(event, None), part, text)
    value = plain(text)
    if not value.is_finite() or value.adjusted() > 30:
        raise InvalidOperation
    unit = unit or implied_unit(event, value)
    return Reading(event, value, unit, part, None, as_share(share), as_share(error))
