"""Reads row by row: slow, but it copes with blank rows, decimal commas and undoubled quotes, and
it names the line of what it cannot cope with."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.delimited.header import Column, Header, key

if TYPE_CHECKING:
    import pyarrow as pa


def read_rows(header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    """For small files: each row's line number, and its cells by the `key` of their column."""
    keys = [key(name) for name in header.names]
    with header.source.open_text() as file:
        lines = file.readlines()[header.line :]
    for number, fields in _records(header, lines, lambda: header.line):
        yield header.line + number, dict(zip(keys, fields, strict=True))


def parse_by_row(
    header: Header, columns: Mapping[str, Column], block: bytes, lines_before: Callable[[], int]
) -> pa.Table:
    import pyarrow as pa

    lines = io.StringIO(block.decode(errors="replace"), newline=None).readlines()
    rows = list(_records(header, lines, lines_before))
    arrays = {}
    for name, column in columns.items():
        position, values = header.names.index(column.name), []
        for number, fields in rows:
            try:
                values.append(_value(fields[position], column, header.separator))
            except ValueError as error:
                shown = f" {fields[position][:40]!r}" if fields[position] else ""
                raise InputError(
                    f"{column.name}{shown} {error}",
                    header.source.path,
                    lines_before() + number,
                    hint="Import the file as the tool wrote it.",
                    excerpt=lines[number - 1],
                ) from None
        arrays[name] = pa.array(values, column.arrow_type)
    if rows and not block.endswith((b"\n", b"\r")) and _ends_early(header, columns, rows):
        place = lines_before() + rows[-1][0]
        raise InputError("the file is cut off in this row", header.source.path, place)
    return pa.table(arrays)


def _ends_early(
    header: Header, columns: Mapping[str, Column], rows: list[tuple[int, list[str]]]
) -> bool:
    """Whether a last row without a line end has lost all or part of its last cell."""
    times = [header.names.index(c.name) for c in columns.values() if c.kind == "time"]
    fields = rows[-1][1]
    if (
        len(fields) - 1 in times
        and fields[-1] != "0"
        and all((fields[position] or "0").isdigit() for position in times)
    ):
        return len(fields[-1]) < max(len(fields[position]) for position in times)
    return not fields[-1] and len(rows) > 1 and all(row[-1] for _, row in rows[:-1])


def _value(cell: str, column: Column, separator: str) -> str | int | float | None:
    value: str | int | float | None
    if column.kind == "text":
        value = cell or None
    elif column.kind == "decimal":
        value = cells.decimal(cell, separator)
    else:
        value = cells.integer(cell)
        low, high = (0, 1 << 64) if column.kind == "address" else (-1 << 63, 1 << 63)
        if value == (1 << 64) - 1 and column.kind != "address":  # the tools' "no value"
            value = None
        elif value is not None and not low <= value < high:
            raise ValueError("is out of range")
    if value is None and column.required:
        raise ValueError("has no value")
    return value


def _records(
    header: Header, lines: list[str], lines_before: Callable[[], int]
) -> Iterable[tuple[int, list[str]]]:
    """Rows with as many cells as the header, numbered from 1; not blank ones, nor headers."""
    width, first_key = len(header.names), key(header.names[0])
    named = max(position for position, name in enumerate(header.names) if name) + 1
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    while (start := reader.line_num) < len(lines):
        try:
            fields = next(reader)
        except csv.Error:
            fields = _with_undoubled_quotes(lines[start], header.separator)
            if len(fields) != width or reader.line_num > start + 1:
                raise InputError(
                    "a quote is never closed: the row is cut off or damaged",
                    header.source.path,
                    lines_before() + start + 1,
                    excerpt=lines[start],
                ) from None
        fields = [field.strip() for field in fields]
        if not any(fields):
            continue
        if len(fields) < named or any(fields[width:]):
            cut = "; the file is cut off" if len(fields) < named and start + 1 == len(lines) else ""
            raise InputError(
                f"the row has {len(fields)} fields, but the header has {width}{cut}",
                header.source.path,
                lines_before() + start + 1,
                excerpt=lines[start],
            )
        first = key(fields[0].lstrip('\ufeff"').rstrip('"')) if not fields[0].isdigit() else None
        if first == first_key and list(map(key, fields[1:])) == list(map(key, header.names[1:])):
            continue
        yield start + 1, (fields + [""] * width)[:width]


def _with_undoubled_quotes(line: str, separator: str) -> list[str]:
    """rocprofv3 leaves quotes inside a text single: it ends where a number or a text follows."""
    mark = re.escape(separator)
    field = re.compile(rf'(?:"(.*?)"(?=$|{mark}["\d])|([^"{mark}]*))(?:({mark})|$)')
    fields, position, line = [], 0, line.rstrip("\n")
    while found := field.match(line, position):
        fields.append(found[1] or found[2] or "")
        position = found.end()
        if not found[3]:
            return fields
    return []
