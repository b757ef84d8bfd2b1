"""Finds the tables in what `nsys stats` writes: CSV, TSV, columns or boxes, one after another."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

ROWS_IN_A_PART = 1 << 16
_COUNTS = ("instances", "num calls", "count", "operations")
_OTHER_NAMES = {
    **dict.fromkeys(_COUNTS, "calls"),
    **{"average": "avg", "median": "med", "minimum": "min", "maximum": "max"},
}
_SIGNATURES = (
    {"total time", "calls", "avg"},
    {"total", "calls", "avg"},
    {"start", "duration", "corrid"},
)
_HEADING = re.compile(r"(.*?)\s*(?:\(([^()]*)\))?")
_MAY_BE_HEADER = re.compile(r"total|duration", re.IGNORECASE)
_TITLE = re.compile(
    r"(?:Processing|Running) \[.*?(\w+)\.py|\s*\*\* .*\((\w+)\):|\[\d+/\d+\] Executing '(\w+)'"
)
_DASHES = re.compile(r"\s*-+( +-+)+\s*")
_STARTS_A_ROW = re.compile(r'[\s"|]*-?\d')


@dataclass
class Table:
    """A report, or a part of a long one."""

    path: Path
    line: int
    title: str | None
    names: list[str]  # in lower case, without their units
    units: dict[str, str]
    separator: str | None  # None where the dashes below the header mark the columns
    counted_as: str | None  # its own name for `calls`
    ends: list[int] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    is_unfinished: bool = False  # its last name may be cut off
    lines: list[int] = field(default_factory=list)


def header_of(line: str, path: Path, number: int = 1, title: str | None = None) -> Table | None:
    if len(line) > 2000 or "\0" in line or not _MAY_BE_HEADER.search(line):
        return None
    for separator in (",", ";", "\t", "|", None):
        parts = [_HEADING.fullmatch(cell) for cell in _split(line, separator)]
        names = [_OTHER_NAMES.get(n, n) for part in parts if part for n in [part[1].lower()]]
        if any(signature <= set(names) for signature in _SIGNATURES):
            units = {n: (p[2] or "").lower() for n, p in zip(names, parts, strict=False) if p}
            counted_as = next((p[1].lower() for p in parts if p and p[1].lower() in _COUNTS), None)
            return Table(path, number, title, names, units, separator, counted_as)
    return None


def is_stats(source: Source) -> bool:
    return any(header_of(line, source.path) for line in source.head_text.split("\n"))


def tables_in(path: Path, lines: Iterable[str], titles: list[str]) -> Iterator[Table]:
    """Adds the name of each report that it passes to `titles`."""
    table, title = None, None
    for number, raw in enumerate(lines, 1):
        line = raw.rstrip("\n")
        if table and _is_row(table, line):
            table.rows.append(_cells(table, line, number))
            table.lines.append(number)
            if not raw.endswith("\n") and not line.rstrip().endswith(('"', "|", "]")):
                table.is_unfinished = True
            if len(table.rows) == ROWS_IN_A_PART:
                yield table
                table = replace(table, rows=[], lines=[])
        elif table and _DASHES.fullmatch(line):
            table.ends = [run.end() for run in re.finditer("-+", line)]
        elif line.strip(' \t,;"+-|'):
            if table:
                yield table
            if found := _TITLE.match(line):
                titles.append(title := found[found.lastindex or 1])
            if table := header_of(line, path, number, title):
                title = None
    if table:
        yield table


def _is_row(table: Table, line: str) -> bool:
    """Also one whose first cell is damaged, or the rest of its table would be lost in silence."""
    if _STARTS_A_ROW.match(line):
        return True
    if table.separator is None:
        is_full = len(_split(line, None)) >= len(table.names) and not _DASHES.fullmatch(line)
    else:
        cells = _split(line, table.separator)
        is_full = len(cells) >= len(table.names) and any(cells)
    return is_full and header_of(line, table.path) is None


def _split(line: str, separator: str | None, most: int = -1) -> list[str]:
    if separator is None:
        cells = re.split(r"\s{2,}", line.strip())
    elif separator == "|":  # a name may hold one too
        cells = line.strip().removeprefix("|").removesuffix("|").split("|", most)
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _cells(table: Table, line: str, number: int) -> list[str]:
    width = len(table.names)
    if table.separator is None:
        places = zip([0, *table.ends[:-1]], [*table.ends[:-1], None], strict=True)
        cells = [line[start:end].strip() for start, end in places]
    else:
        cells = _split(line, table.separator, width - 1)
    if len(cells) < width or any(cells[width:]):
        cause = f"the row has {len(cells)} fields, but the header has {width}"
        raise InputError(cause, table.path, number, excerpt=line)
    if table.separator in (",", ";") and line.count('"') % 2:
        cause = "a quote is never closed: the row is cut off or damaged"
        raise InputError(cause, table.path, number, excerpt=line)
    return cells[:width]
