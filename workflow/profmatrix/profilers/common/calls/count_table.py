"""The table that `strace -c` and `ltrace -c` print."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from profmatrix.errors import InputError

_COLUMN = (
    r"% time|seconds|usecs/call|calls|errors|shortest|longest|syscall|function"
    r"|wall-(?:total|min|max|avg)"
)
HEADER = re.compile(rf"(?=.*calls)(?=.*(?:syscall|function))(?:(?:{_COLUMN})\s*)+")
_NUMBER = re.compile(r"\d{1,18}(?:[.,]\d{1,9})?")
_NAME_COLUMNS = ("syscall", "function")


@dataclass
class Total:
    calls: int = 0
    errors: int | None = None
    ns: int | None = None

    def add(self, calls: int, errors: int | None, ns: int | None) -> None:
        self.calls += calls
        if errors is not None:
            self.errors = (self.errors or 0) + errors
        if ns is not None:
            self.ns = (self.ns or 0) + ns


class CountTable:
    """Takes the lines of a file that are not calls, and sums the tables among them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: list[str] = []
        self._calls = 0
        self.totals: dict[str, Total] = {}
        self.has_wall_time = False

    @property
    def is_open(self) -> bool:
        return bool(self._columns)

    def take(self, number: int, line: str) -> bool:
        """Whether the line was part of a table."""
        text = line.strip()
        if HEADER.fullmatch(text):
            self._columns, self._calls = re.findall(_COLUMN, text), 0
            self.has_wall_time = "wall-total" in self._columns
            return True
        if not self._columns:
            return False
        if text.startswith("---"):
            return True
        if "total" in text.split():
            if str(self._calls) not in text.split():
                cause = f"the rows above add up to {self._calls} calls, which is not this total"
                raise InputError(cause, self._path, number, excerpt=line)
            self._columns = []
            return True
        row = self._row(text)
        if row is None:
            return False
        name = next(row[column] for column in _NAME_COLUMNS if column in row)
        errors = int(row.get("errors", 0)) if "errors" in self._columns else None
        seconds = row.get("wall-total") or row.get("seconds")
        ns = int(Decimal(seconds.replace(",", ".")) * 10**9) if seconds else None
        self.totals.setdefault(name, Total()).add(int(row["calls"]), errors, ns)
        self._calls += int(row["calls"])
        return True

    def _row(self, text: str) -> dict[str, str] | None:
        # No errors is a blank, and a demangled name at the end may hold spaces.
        for columns in (self._columns, [name for name in self._columns if name != "errors"]):
            cells = text.split(None, len(columns) - 1)
            row = dict(zip(columns, cells, strict=False))
            if len(cells) == len(columns) and all(map(_fits, row, row.values())):
                return row
        return None


def _fits(column: str, cell: str) -> bool:
    if column in _NAME_COLUMNS:
        return not cell[0].isdigit()
    is_count = column in ("calls", "errors")
    return _NUMBER.fullmatch(cell) is not None and (cell.isdecimal() or not is_count)
