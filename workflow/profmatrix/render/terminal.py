"""Chooses what of a table fits the terminal, for rich to draw. Numbers are never cut."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from profmatrix.render.names import short_names

if TYPE_CHECKING:
    from rich.console import JustifyMethod, RenderableType
    from rich.table import Table

# rich takes about 0.1 ms a cell. A longer table gets a plain line a row, which is never wrapped.
MOST_DRAWN_ROWS = 200
_GAP = 2
_SPACING: dict[str, Any] = {"padding": (0, 1, 0, 0), "pad_edge": False, "show_edge": False}
_NARROWEST = {"name": 20, "text": 12}
_STYLES = dict.fromkeys(("regressed", "failed", "timeout"), "bold red")
_STYLES |= {"improved": "bold green", "inconclusive": "yellow", "skipped": "yellow"}


@dataclass
class TextColumn:
    title: str
    cells: list[str]
    shape: str  # number, time, name or text
    priority: int = 0

    def __post_init__(self) -> None:
        longest_cell = max(map(cell_len, set(self.cells)), default=0)
        self.width = self.widest = max(cell_len(self.title), longest_cell, 1)
        longest_word = max(map(cell_len, self.title.split()), default=0)
        self.narrowest = max(min(longest_cell, _NARROWEST.get(self.shape, 999)), longest_word, 1)


def table_lines(columns: list[TextColumn]) -> Iterator[str]:
    if len(columns[0].cells) > MOST_DRAWN_ROWS:
        return _plain_lines(_fitted(columns, _room()) or columns)
    from rich.console import Console, Group

    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    console = Console(width=_room(), height=24, color_system="auto" if has_colour else None)
    with console.capture() as drawn:
        console.print(Group(*_parts(columns, _room())))
    return map(str.rstrip, drawn.get().splitlines())


def _parts(columns: list[TextColumn], room: int) -> Iterator[RenderableType]:
    """Where no choice of columns fits, a name goes above its row, or a row becomes a block."""
    from rich.padding import Padding
    from rich.table import Column, Table
    from rich.text import Text

    name = next((c for c in columns if c.shape == "name" and all(c.cells)), None)
    others = [column for column in columns if column is not name]
    if shown := _fitted(columns, room):
        yield _table(shown, _rows(shown))
    elif name and others and (shown := _fitted(others, room - _GAP)):
        short = short_names(name.cells, room)
        yield from (Text(name.title), Padding.indent(_table(shown, []), _GAP))
        for caption, row in zip(name.cells, _rows(shown), strict=True):
            yield Text(short[caption])
            yield Padding.indent(_table(shown, [row], heading=False), _GAP)
    else:
        blocks = Table.grid(*(Column(overflow="fold") for _ in range(2)), padding=(0, _GAP))
        for number, row in enumerate(_rows(columns)):
            if number:
                blocks.add_row()
            for column, cell in zip(columns, row, strict=True):
                blocks.add_row(Text(column.title), Text(cell))
        yield blocks


def _table(columns: list[TextColumn], rows: Iterable[Sequence[str]], heading: bool = True) -> Table:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_header=heading, **_SPACING)
    for column in columns:
        side: JustifyMethod = "right" if column.shape == "number" else "left"
        table.add_column(Text(column.title), justify=side, width=column.width, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    return table


def _plain_lines(columns: Sequence[TextColumn]) -> Iterator[str]:
    line = (" " * _GAP).join(f"%{'' if c.shape == 'number' else '-'}{c.width}s" for c in columns)
    head = zip(*((column.title, "-" * column.width) for column in columns), strict=True)
    return ((line % row).rstrip() for row in (*head, *_rows(columns)))


def _fitted(columns: list[TextColumn], room: int) -> list[TextColumn] | None:
    """The columns that there is room for, with their widths set and their names shortened."""
    shown = list(columns)
    while _total([column.narrowest for column in shown]) > room:
        least_needed = max(reversed(shown), key=lambda column: column.priority)
        if least_needed.priority == 0:
            return None
        shown = [column for column in shown if column is not least_needed]
    for column in shown:
        column.width = column.narrowest
    for _ in range(room - _total([column.width for column in shown])):
        if growing := [column for column in shown if column.width < column.widest]:
            min(growing, key=lambda column: column.width).width += 1
    for column in shown:
        if column.shape == "name":
            short = short_names(column.cells, column.width)
            column.cells = [short[cell] for cell in column.cells]
            column.width = min(column.width, max(map(cell_len, [column.title, *short.values()])))
    return shown


def _rows(columns: Sequence[TextColumn]) -> Iterator[tuple[str, ...]]:
    return zip(*(column.cells for column in columns), strict=True)


def _room() -> int:
    return max(shutil.get_terminal_size((80, 24)).columns, 20)


def _total(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
