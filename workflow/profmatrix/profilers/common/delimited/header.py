"""Finds a CSV file's separator and header row."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

from profmatrix.profilers.common.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

LONGEST_ROW_BYTES = 16 << 20
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW_BYTES))


@dataclass(frozen=True)
class Column:
    """`text` comes dictionary-encoded; `integer` and `time` as int64, `address` as uint64."""

    name: str  # as in Header.names
    kind: Literal["text", "integer", "time", "address", "decimal"] = "text"
    required: bool = False  # an empty cell is an error, and not NULL

    @property
    def arrow_type(self) -> pa.DataType:
        import pyarrow as pa

        special = {
            "text": pa.dictionary(pa.int32(), pa.string()),
            "address": pa.uint64(),
            "decimal": pa.float64(),
        }
        return special.get(self.kind, pa.int64())


@dataclass(frozen=True)
class Header:
    source: Source
    names: tuple[str, ...]
    separator: str
    line: int
    text: str

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(key, self.names))

    def find(self, *spellings: str) -> str | None:
        """The file's own name for the first of these columns that it has."""
        found = (name for wanted in spellings for name in self.names if key(name) == key(wanted))
        return next(found, None)


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """A column's name in lower case, with `_` for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def find_header(source: Source, is_header: Callable[[frozenset[str]], bool]) -> Header | None:
    """The first of the top rows whose column names, as `key` spells them, satisfy `is_header`."""
    return next((row for row in _top_rows(source) if is_header(row.keys)), None)


@lru_cache(maxsize=4)
def _split_top(head: str) -> list[tuple[tuple[str, ...], str, int, str]]:
    rows = []
    for number, line in enumerate(head.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS], 1):
        for separator in _SEPARATORS:
            if separator in line and "\0" not in line:
                fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                rows.append((tuple(field.strip() for field in fields), separator, number, line))
    return rows


def _top_rows(source: Source) -> Iterator[Header]:
    return (Header(source, *row) for row in _split_top(source.head_text))
