"""`nsys stats` reports: summaries become totals, and traces become spans."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.columns import Columns, each_distinct, flags, repeated, rows_where
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.dropped import untimed_findings
from profmatrix.profilers.common.number_columns import decimal_mark, numbers_in
from profmatrix.profilers.common.source import Source, naturally
from profmatrix.profilers.nsys.stats_tables import Table, tables_in
from profmatrix.store.batches import Batch, batches_of, finding

_SCALES = {
    **{"": 1, "%": 1, "ns": 1, "nsec": 1, "us": 1e3, "μs": 1e3, "µs": 1e3, "usec": 1e3},
    **{"ms": 1e6, "msec": 1e6, "s": 1e9, "sec": 1e9},
    **{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
}
_TEXTS = {"name", "operation", "range", "category", "style", "device", "gridxyz", "blockxyz", ""}
# Summaries with these are of MPI, or split by process or by range.
_OF_OTHER_SUMMARIES = {"source", "pid", "tid", "event", "nvtx range"}
_CATEGORIES = {"CUDA_KERNEL": "kernel", "MEMORY_OPER": "copy", "CUDA_API": "api"}
_CUDA_CALL = re.compile(r"(__)?cu[A-Zdbfrs]")
_REPORT_ENDING = re.compile(r"(^|_)((cuda|nvtx|osrt)_\w+?_?(sum|trace)\w*|[a-z]*(sum|trace))$")
_DEVICE = re.compile(r"(.*?)\s*\((\d{1,6})\)")
_LARGEST = 2.0**62
_HOW = "Write one with: nsys stats -r cuda_gpu_kern_sum,cuda_gpu_trace -f csv -o . REPORT"


def read_stats(sources: Sequence[Source]) -> Iterator[Batch]:
    reports = _Reports()
    for source in sorted(sources, key=lambda source: naturally(str(source.path))):
        with source.open_text() as file:
            for table in tables_in(source.path, file, reports.titles):
                yield from reports.take(table, source)
    yield from reports.finish(sources[0])


class _Reports:
    def __init__(self) -> None:
        self.titles: list[str] = []
        self._read: set[str | None] = set()
        self._totals: dict[tuple[str, str], list[dict[str, Any]]] = {}  # by recording and kind
        self._owners: dict[tuple[str, str, bool], tuple[Source, int]] = {}
        self._bytes: dict[tuple[str, str], int] = {}
        self._devices: dict[str, str] = {}
        self._untimed: Counter[str] = Counter()
        self._warnings: dict[str, None] = {}

    def take(self, table: Table, source: Source) -> Iterator[Batch]:
        if not table.rows:
            return
        # `-o NAME` writes a file for each report, as NAME_REPORT.csv.
        recording = str(source.path.with_name("_" + _REPORT_ENDING.sub("", source.stem.name)))
        cells, names = _Cells(table), set(table.names)

        def is_first(kind: str, is_trace: bool) -> bool:
            """Several reports tell of the same kernels."""
            owner = source, table.line
            return self._owners.setdefault((recording, kind, is_trace), owner) == owner

        if {"start", "name"} <= names and names & {"grdx", "result"}:
            for kind, spans in self._spans(cells):
                if is_first(kind, True):
                    yield Batch("spans", pa.table(spans))
        elif {"total", "operation"} <= names:
            sizes = zip(cells.names().to_pylist(), cells.whole("total").to_pylist(), strict=True)
            self._bytes |= {(recording, name): size for name, size in sizes}
        elif "total time" in names and not names & _OF_OTHER_SUMMARIES and (kinds := _kinds(cells)):
            for own, row in zip(kinds, _total_rows(cells), strict=True):
                if own and is_first(own, False):
                    self._totals.setdefault((recording, own), []).append({**row, "kind": own})
        else:
            self.titles.append(table.title or source.name)
            return
        self._read.add(table.title)
        if table.is_unfinished:
            self._warnings[f"{source.name} has no last line end, so a name may be cut off"] = None
        if table.separator in (None, "|") and any(flags(cells.names(), lambda n: n.endswith("…"))):
            self._warnings["nsys shortened long names; --format csv keeps them whole"] = None

    def finish(self, first: Source) -> Iterator[Batch]:
        if not self._owners:
            raise InputError(
                "no report here has times of kernels, copies or calls", first.path, hint=_HOW
            )
        for (recording, kind), rows in self._totals.items():
            if (recording, kind, True) not in self._owners:  # a trace says the same, and more
                sized = (
                    row | {"bytes": self._bytes.pop((recording, row["name"]), None)} for row in rows
                )
                yield from batches_of("span_totals", sized)
        devices = ({"device": d, "name": n, "type": "GPU"} for d, n in self._devices.items())
        yield from batches_of("devices", devices)
        yield from untimed_findings(self._untimed)
        yield from (finding("warning", message) for message in self._warnings)
        if unread := dict.fromkeys(title for title in self.titles if title not in self._read):
            yield finding("ignored", f"reports that are empty or not read: {', '.join(unread)}")

    def _spans(self, cells: _Cells) -> Iterator[tuple[str, Columns]]:
        start, length = cells.whole("start", True), cells.whole("duration", True)
        spans = {"name": cells.names(), "start_ns": start, "end_ns": pc.add(start, length)}
        spans |= {"correlation_id": cells.whole("corrid"), "category": repeated("CUDA", len(start))}
        lengths = length.to_numpy()
        if "result" in cells.table.names:
            spans |= {name: cells.whole(name) for name in ("pid", "tid")}
            spans["error"] = each_distinct(
                cells.whole("result"),
                lambda code: f"CUDA error {code}" if code not in (0, 600, None) else None,
            )
            kinds = {"api": np.ones(len(start), bool)}
        else:
            spans |= self._device_columns(cells)
            is_kernel = spans["grid_x"].is_valid().to_numpy(zero_copy_only=False)
            kinds = {"kernel": is_kernel, "copy": ~is_kernel}
        for kind, own in kinds.items():
            kept = own & (lengths >= (kind != "api"))
            self._untimed[kind] += int(own.sum() - kept.sum())
            if kept.any():
                yield kind, rows_where(spans | {"kind": repeated(kind, len(start))}, kept)

    def _device_columns(self, cells: _Cells) -> Columns:
        def label(text: str) -> str | None:
            if found := _DEVICE.fullmatch(text):
                self._devices[f"GPU {found[2]}"] = found[1]
            return f"GPU {found[2]}" if found else text or None

        columns = {
            "device": each_distinct(cells.text("device"), label),
            "context": each_distinct(cells.text("ctx"), lambda text: text or None),
            "queue": each_distinct(cells.text("strm"), lambda text: text or None),
            "stream": cells.whole("strm"),
            "bytes": cells.whole("bytes"),
            "registers": cells.whole("reg/trd", largest=2**31 - 1),
            "lds_bytes": pc.add(cells.whole("stcsmem"), cells.whole("dymsmem")),
        }
        for axis in "xyz":
            block, blocks = (cells.whole(size + axis, largest=2**31) for size in ("blk", "grd"))
            columns |= {f"workgroup_{axis}": block, f"grid_{axis}": pc.multiply(blocks, block)}
        return columns


class _Cells:
    def __init__(self, table: Table) -> None:
        self.table = table
        columns = zip(table.names, zip(*table.rows, strict=True), strict=True)
        self._texts = {name: pa.array(cells, pa.string()) for name, cells in columns}
        self._mark = decimal_mark(c for name, c in self._texts.items() if name not in _TEXTS)

    def text(self, name: str) -> pa.Array:
        return self._texts.get(name, pa.repeat("", len(self.table.rows)))

    def names(self) -> pa.Array:
        """As the SQLite export's reader spells them."""

        def spelt(name: str) -> str:
            if not name:
                raise self._error(pc.index(texts, "").as_py(), "the row has no name")
            if name.startswith("[CUDA "):
                return re.sub(r"\b([A-Z])[a-z]+-to-([A-Z])[a-z]+", r"\1to\2", name)
            return demangle(name.removeprefix(":") if column == "range" else name)

        column = next((n for n in ("name", "operation", "range") if n in self._texts), "name")
        texts = self.text(column)
        return each_distinct(texts, spelt)

    def number(self, name: str, required: bool = False, largest: float = _LARGEST) -> pa.Array:
        """In ns or bytes."""
        texts, unit = self.text(name), self.table.units.get(name, "")
        if unit not in _SCALES:
            raise InputError(
                f"{name} is in the unknown unit {unit!r}", self.table.path, self.table.line
            )
        values = pc.multiply(numbers_in(texts, self._mark, self._error), float(_SCALES[unit]))
        usable = pc.less(pc.abs(values), largest).fill_null(False)
        wrong = pc.invert(usable if required else pc.or_(usable, pc.equal(texts, "")))
        if (at := pc.index(wrong, True).as_py()) >= 0:
            raise self._error(
                at, f"{name} {texts[at].as_py()[:40]!r} is no number, or out of range"
            )
        return values

    def whole(self, name: str, required: bool = False, largest: float = _LARGEST) -> pa.Array:
        return pc.round(self.number(name, required, largest)).cast(pa.int64())

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(cause, self.table.path, self.table.lines[row])


def _kinds(cells: _Cells) -> list[str | None]:
    """Each row's kind. The summaries of CUDA's calls and of the system's have the same columns."""
    table, count = cells.table, len(cells.table.rows)
    if "category" in table.names:
        return [_CATEGORIES.get(text.upper()) for text in cells.text("category").to_pylist()]
    if "operation" in table.names or "range" in table.names:
        return ["copy" if "operation" in table.names else "marker"] * count
    if table.counted_as == "instances":
        return ["kernel"] * count
    return ["api"] * count if any(flags(cells.names(), lambda n: bool(_CUDA_CALL.match(n)))) else []


def _total_rows(cells: _Cells) -> list[dict[str, Any]]:
    columns = {
        "name": cells.names(),
        "calls": cells.whole("calls", True),
        "total_ns": cells.whole("total time", True),
        "min_ns": cells.whole("min"),
        "max_ns": cells.whole("max"),
        "stddev_ns": cells.number("stddev"),
    }
    rows: list[dict[str, Any]] = pa.table(columns).to_pylist()
    return rows
