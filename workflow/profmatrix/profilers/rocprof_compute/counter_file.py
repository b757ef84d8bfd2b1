"""A CSV of dispatches and counters: a column a counter or, in the long form, a row a counter."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.delimited import (
    Column,
    Header,
    find_header,
    key,
    read_batches,
)
from profmatrix.profilers.common.delimited.header import LONGEST_ROW_BYTES
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.rocprof_compute.system import refuse_thousands_points

Time = int | float | None

# A span's column: its names in the files, by `key`. The second is mostly Omniperf 1's.
SPAN_NUMBERS = {
    "dispatch_id": ("dispatch_id", "index"),
    "gpu": ("gpu_id",),
    "queue": ("queue_id",),
    "pid": ("pid",),
    "tid": ("tid",),
    "kernel_id": ("kernel_id",),
    "grid_x": ("grid_size", "grd"),
    "workgroup_x": ("workgroup_size", "wgr"),
    "lds_bytes": ("lds_per_workgroup", "lds"),
    "scratch_bytes": ("scratch_per_workitem", "scr"),
    "registers": ("arch_vgpr", "vgpr"),
    "accum_registers": ("accum_vgpr",),
    "scalar_registers": ("sgpr",),
}
_SPAN_TEXTS = {
    "name": ("kernel_name", "kernelname"),
    "start": ("start_timestamp", "beginns"),
    "end": ("end_timestamp", "endns"),
}
_OTHER_COLUMNS = ("wave_size", "correlation_id", "xcc_index", "queue_index", "node_id", "agent_id")
_NOT_COUNTERS = frozenset(
    itertools.chain(*SPAN_NUMBERS.values(), *_SPAN_TEXTS.values(), _OTHER_COLUMNS)
)
_COUNTER = re.compile(r"[A-Za-z][A-Za-z0-9]*_[A-Za-z]\w*(\[\d+\])?(_\d+)?", re.ASCII)
_SCIENTIFIC = re.compile(r"(\d+)[.,]?(\d*)[eE]\+?\d+")
# pandas writes large floats with up to 17 digits; a spreadsheet keeps about 6.
_FEWEST_DIGITS_OF_A_TIME = 12
_LARGEST_COUNT = 2.0**64
_LARGEST_EXACT_FLOAT = 2**53


def counter_name(text: str) -> str:
    """As the tool spells it, whatever has happened to its letter case."""
    return re.sub(r"_SUM(?=$|_\d+$)", "_sum", key(text).upper())


class CounterFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.header = _whole_header(source)
        refuse_thousands_points(self.header)
        self.is_long = {"counter_name", "counter_value"} <= self.header.keys
        self.blank_rows = 0
        self._names = {key(name): name for name in reversed(self.header.names)}

    @property
    def counters(self) -> list[str]:
        """The wide form's counter columns. Joined passes repeat the others as NAME_1, NAME_2."""
        return [
            name
            for name in self.header.names
            if _COUNTER.fullmatch(key(name))
            and re.sub(r"_\d+$", "", key(name)) not in _NOT_COUNTERS
        ]

    def tables(self, counters: list[str]) -> Iterator[pa.Table]:
        """Columns by their names in `spans`, `start` and `end` as text, and `counters`."""
        columns = {name: Column(name, "decimal") for name in counters}
        for name, spellings in {**SPAN_NUMBERS, **_SPAN_TEXTS}.items():
            if found := next((self._names[s] for s in spellings if s in self._names), None):
                columns[name] = Column(found, "text" if name in _SPAN_TEXTS else "decimal")
        if self.is_long:
            columns["counter"] = Column(self._names["counter_name"], required=True)
            columns["value"] = Column(self._names["counter_value"], "decimal")
        table = None
        for table in read_batches(self.header, columns):
            named = table["name"].is_valid()
            self.blank_rows += table.num_rows - pc.sum(named).as_py()
            if (kept := table.filter(named) if table["name"].null_count else table).num_rows:
                yield kept.combine_chunks()
        if table is not None:
            self._check_last_time(table)

    def time(self, text: str | None) -> Time:
        """A float for a mean over passes; NaN where a spreadsheet has rounded the time away."""
        if text is None:
            return None
        short = _SCIENTIFIC.fullmatch(text)
        if short and len(short[1] + short[2]) < _FEWEST_DIGITS_OF_A_TIME:
            return math.nan
        try:
            value = int(text) if text.isdecimal() else cells.decimal(text, self.header.separator)
            if value is not None and not 0 <= value < 2**63:
                raise ValueError("is out of range")
            if value and value > _LARGEST_EXACT_FLOAT and not short:
                value = cells.integer(text)
        except ValueError as error:
            cause = f"the time {text[:40]!r} {error}"
            raise InputError(cause, self.source.path, self._line_with(text)) from None
        return value

    def checked_counts(self, values: pa.Array) -> pa.Array:
        """NaN is the tool's "no value"."""
        if pc.any(pc.greater(pc.abs(values), _LARGEST_COUNT)).as_py():
            raise InputError("a counter holds more than 64 bits can", self.source.path)
        return pc.if_else(pc.is_nan(values), None, values)

    def ends_with_newline(self) -> bool:
        with self.source.open() as file:
            if not self.source.gzipped:
                file.seek(max(0, self.source.path.stat().st_size - 4))
            tail = b""
            while block := file.read(1 << 20):
                tail = block
        return tail.rstrip(b"\0").endswith((b"\n", b"\r"))

    def _check_last_time(self, table: pa.Table) -> None:
        """A cut inside the last cell leaves every field in place, but the end time too short."""
        if (
            key(self.header.names[-1]) not in _SPAN_TEXTS["end"]
            or "start" not in table.schema.names
        ):
            return
        start, end = (self.time(table[name][-1].as_py()) for name in ("start", "end"))
        if start and (end or 0) < start and not self.ends_with_newline():
            raise InputError("the file is cut off in its last row", self.source.path)

    def _line_with(self, text: str) -> int | None:
        with self.source.open_text() as file:
            lines = itertools.islice(enumerate(file, 1), self.header.line, None)
            return next((number for number, line in lines if text in line), None)


def _whole_header(source: Source) -> Header:
    """With a column for each L2 channel, the header can outgrow the part that is searched."""
    found = find_header(source, lambda keys: bool(keys.intersection(_SPAN_TEXTS["name"])))
    if found is None:
        cause = "no column Kernel_Name: the file is cut off or damaged"
        raise InputError(cause if source.head.strip() else "the file is empty", source.path)
    with source.open_text() as file:
        lines = [file.readline(LONGEST_ROW_BYTES) for _ in range(found.line)]
    if not lines[-1].endswith("\n"):
        raise InputError("the file is cut off in its header", source.path, found.line)
    fields = next(csv.reader(lines[-1:], delimiter=found.separator, skipinitialspace=True))
    seen: set[str] = set()
    names = []
    for position, name in enumerate(field.strip() for field in fields):
        # The first of two columns with one name counts, as it does for the tool.
        names.append(f"({position})" if name and key(name) in seen else name)
        seen.add(key(name))
    return replace(found, names=tuple(names))
