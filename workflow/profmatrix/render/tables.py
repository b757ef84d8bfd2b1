"""Prints rows as a terminal table, CSV, JSON or Markdown."""

from __future__ import annotations

import csv
import itertools
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from types import NoneType, SimpleNamespace
from typing import Any

from profmatrix.render import units
from profmatrix.render.names import params_label, short_names, visible

Rows = Sequence[Mapping[str, Any]]
AnyRows = Iterable[Mapping[str, Any]]

_NUMBER_KINDS: dict[str, Callable[[Any], str]] = {
    "count": units.count,
    "number": units.number,
    "percent": units.percent,
    "ratio": units.ratio,
    "duration": units.duration,
    "bytes": units.size,
}
_LINES_PER_WRITE = 2000
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# An underscore inside a word starts no emphasis, so snake_case stays as it is.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


@dataclass(frozen=True)
class Column:
    """`kind` says how people see a value; CSV and JSON always get it raw and whole.

    Kinds: text, name (a function or kernel, shortened), params (JSON text, shown as n=1000),
    count, number, percent (0 to 100), ratio, duration (ns), bytes, time (a timestamp),
    value (in the unit that the row's `unit` names), raw.
    """

    key: str
    title: str | None = None
    kind: str = "text"
    data_only: bool = False  # in CSV and JSON alone
    human_only: bool = False  # in the terminal and Markdown alone
    priority: int = 0  # a narrow terminal drops the highest numbers first; 0 is never dropped
    missing: str | None = None  # what people see for NULL; by default N/A for numbers, else nothing

    @property
    def heading(self) -> str:
        return self.key if self.title is None else self.title


def print_table(rows: AnyRows, columns: Sequence[Column], output_format: str) -> None:
    """CSV and JSON go out as the rows come."""
    lines = _lines(rows, columns, output_format)
    while text := "".join(itertools.islice(lines, _LINES_PER_WRITE)):
        print_text(text)


def print_text(text: str) -> None:
    """To stdout, whatever its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def format_table(rows: Rows, columns: Sequence[Column], output_format: str) -> str:
    """The whole table, with a last newline. Formats: table, csv, json, md."""
    return "".join(_lines(rows, columns, output_format))


def _lines(rows: AnyRows, columns: Sequence[Column], output_format: str) -> Iterator[str]:
    if output_format in ("csv", "json"):
        keys = [column.key for column in columns if not column.human_only]
        yield from _csv(rows, keys) if output_format == "csv" else _json(rows, keys)
    elif shown := [column for column in columns if not column.data_only]:
        laid_out = _markdown if output_format == "md" else _terminal
        yield from (f"{line}\n" for line in laid_out(list(rows), shown))


def human(row: Mapping[str, Any], column: Column) -> str:
    """One value as people see it; a name is still whole."""
    value = row.get(column.key)
    if value is None:
        if column.missing is not None:
            return column.missing
        if column.kind in _NUMBER_KINDS or column.kind == "value":
            return units.MISSING
        return "NULL" if column.kind == "raw" else ""
    if column.kind in _NUMBER_KINDS and _is_number(value):
        return _NUMBER_KINDS[column.kind](value)
    if column.kind == "value" and _is_number(value):
        return visible(units.in_unit(value, row.get("unit")))
    if column.kind == "time":
        return visible(str(value).replace("T", " ")[:16])
    if isinstance(value, bool) and column.kind != "raw":
        return "yes" if value else "no"
    return visible(params_label(value) if column.kind == "params" else _text(value))


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, also inside a table."""
    text = _MARKDOWN.sub(r"\\\g<0>", visible(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet_text(text: str) -> str:
    """An apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def plain(value: Any) -> Any:
    """`value` in the types that JSON has. What is not finite is null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else plain(float(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime | date):
        return value.isoformat()
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | Mapping):
        return json.dumps(plain(value), ensure_ascii=False)
    return str(value)


def _json(rows: AnyRows, keys: list[str]) -> Iterator[str]:
    def as_object(row: Mapping[str, Any]) -> str:
        values = dict(zip(keys, map(row.get, keys), strict=True))
        try:
            return encode(values)
        except (TypeError, ValueError):  # a key that is no text, or a number that is not finite
            return encode(plain(values))

    encode = json.JSONEncoder(allow_nan=False, default=plain).encode
    count = 0
    for count, row in enumerate(rows, 1):
        yield ("[\n" if count == 1 else ",\n") + as_object(row)
    yield "\n]\n" if count else "[]\n"


def _csv(rows: AnyRows, keys: list[str]) -> Iterator[str]:
    def cell(value: Any) -> Any:
        if type(value) is str:
            return safe(value)
        value = plain(value)
        return value if type(value) in (int, float, NoneType) else spreadsheet_text(_text(value))

    safe = cache(spreadsheet_text)
    # With CRLF as the line's end, the writer quotes a lone CR in a name too.
    writer = csv.writer(SimpleNamespace(write=lambda line: line.removesuffix("\r\n") + "\n"))
    yield writer.writerow(map(cell, keys))
    yield from (writer.writerow(map(cell, map(row.get, keys))) for row in rows)


def _is_numeric(rows: Rows, column: Column) -> bool:
    if column.kind == "raw":
        return any(_is_number(row.get(column.key)) for row in rows)
    return column.kind in _NUMBER_KINDS or column.kind == "value"


def _cells(rows: Rows, column: Column) -> list[str]:
    return [human(row, column) for row in rows]


def _markdown(rows: Rows, columns: list[Column]) -> Iterator[str]:
    texts = []
    for column in columns:
        cells = _cells(rows, column)
        if column.kind == "name":
            short = short_names(cells, 80)
            cells = [short[cell] for cell in cells]
        rule = "---:" if _is_numeric(rows, column) else "---"
        texts.append([markdown_text(column.heading), rule, *map(markdown_text, cells)])
    for line in zip(*texts, strict=True):
        yield f"| {' | '.join(line)} |"


def _terminal(rows: Rows, columns: list[Column]) -> Iterator[str]:
    from profmatrix.render.terminal import TextColumn, table_lines

    def shape(column: Column) -> str:
        if _is_numeric(rows, column):
            return "number"
        return column.kind if column.kind in ("name", "time") else "text"

    return table_lines(
        [TextColumn(visible(c.heading), _cells(rows, c), shape(c), c.priority) for c in columns]
    )
