"""VTune's CSV reports: hotspots, top-down trees, and the tables that its GUI exports."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.call_trees import CallPath, Function, tree_tables
from profmatrix.profilers.common.delimited import Header, find_header, key, read_rows
from profmatrix.profilers.common.sampled import FlatProfile
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.symbols import UNKNOWN
from profmatrix.store.batches import Batch, RunFacts, finding

NAME_COLUMN = re.compile(r"(source_)?function(_stack|_?/.*)?")
# A column `A:B` is a part of `A`, and is not read.
METRICS = {
    "cpu_time": ("cpu_ns", "ns"),
    "cpu_time:self": ("cpu_ns", "ns"),
    "instructions_retired": ("instructions", "count"),
    "clockticks": ("cycles", "count"),
}
EVENT_COUNT = re.compile(r"hardware event count:([^:(]+?)(?::self)?", re.IGNORECASE)
NS_IN = {"s": 1e9, "ms": 1e6, "usec": 1e3, "us": 1e3, "ns": 1.0}
TIME = re.compile(rf"(.*?)\s*({'|'.join(NS_IN)})?", re.DOTALL)
LARGEST = 2**62
# The default text layout, and a report that is grouped by something else than functions.
OTHER_REPORT = re.compile(
    r"^(?:(?:Source )?Function(?: Stack)?  +(?:\S+  +)?"
    r"|(?:Package|Module|Thread|Process|Source File|Source Line)(?:[,;\t]|  +))"
    r"(?:CPU Time|Hardware Event Count:)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Row:
    depth: int
    function: Function
    costs: dict[str, int]


def header_of(source: Source) -> Header | None:
    def is_header(keys: frozenset[str]) -> bool:
        has_cost = any(k in METRICS or k.startswith("hardware_event_count:") for k in keys)
        return has_cost and any(NAME_COLUMN.fullmatch(k) for k in keys)

    return find_header(source, is_header)


def is_other_report(source: Source) -> bool:
    return source.named and OTHER_REPORT.search(source.head_text) is not None


def has_rows(source: Source) -> bool:
    header = header_of(source)
    return header is not None and next(read_rows(header), None) is not None


def tables(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    flat, tree = FlatProfile(), Counter[CallPath]()
    for source in sources:
        header = header_of(source)
        if header is None:
            raise InputError(
                "this VTune report is not a CSV table of functions",
                source.path,
                1,
                hint="Make it with: vtune -report hotspots -group-by function -format csv",
            )
        columns = _cost_columns(header)
        flat.units |= dict(columns.values())
        rows = list(_rows(header, columns))
        if header.find("function stack", "source function stack") and "cpu_ns" in flat.units:
            tree.update(_paths(rows))
            continue
        # In the GUI's tables, indented rows share out the time of the row above them.
        rows = [row for row in rows if row.depth <= rows[0].depth]
        primary = next(iter(columns.values()))[0]
        for row in rows:
            for metric, value in row.costs.items():
                flat.own[*row.function, metric] += value
        if count := sum(primary not in row.costs for row in rows):
            message = f"{count} rows of {source.path.name} have no value for {primary}"
            yield finding("dropped", message, count=count)
        if max(flat.own.values(), default=0) > LARGEST:
            raise InputError("a function's costs add up to over 2^62", source.path)
    if tree and flat.own:
        raise InputError(
            "a top-down report and a hotspots report would count the same time twice",
            sources[0].path,
            hint="Import one of them.",
        )
    if sources:
        yield RunFacts(primary_metric=next(iter(flat.units)))
        yield from tree_tables(tree, "cpu_ns", "ns") if tree else flat.tables()


def _cost_columns(header: Header) -> dict[str, tuple[str, str]]:
    """Each column's metric and unit, time first."""
    columns = {name: metric for name, metric in METRICS.items() if name in header.keys}
    if "cpu_time" in columns:
        columns.pop("cpu_time:self", None)
    for name in header.names:
        if found := EVENT_COUNT.fullmatch(name):
            columns[key(name)] = (found.group(1).strip(), "count")
    if not columns:
        raise InputError("no column holds a function's own cost", header.source.path, header.line)
    return columns


def _rows(header: Header, columns: dict[str, tuple[str, str]]) -> Iterator[Row]:
    name_column = next(key(name) for name in header.names if NAME_COLUMN.fullmatch(key(name)))
    with header.source.open_text() as file:
        lines = file.readlines()
    for number, row in read_rows(header):
        if row[name_column].lower() == "total" and _known(row.get("module", "")) is None:
            continue  # the root of a tree, or a spreadsheet's sum
        costs = {}
        for column, (metric, unit) in columns.items():
            try:
                value = _cost(row[column], unit, header.separator)
            except ValueError as cause:
                message = f"{header.find(column)} {row[column][:40]!r} {cause}"
                raise InputError(
                    message, header.source.path, number, excerpt=lines[number - 1]
                ) from None
            if value is not None:
                costs[metric] = value
        text = lines[number - 1].removeprefix('"')
        name, module = (_known(row.get(column, "")) for column in (name_column, "module"))
        yield Row(len(text) - len(text.lstrip(" ")), (name or UNKNOWN, module), costs)


def _known(cell: str) -> str | None:
    return None if cell.lower() in ("", "[unknown]") else cell


def _cost(cell: str, unit: str, separator: str) -> int | None:
    value: float | None
    if unit == "ns":
        found = TIME.fullmatch(cell)
        assert found is not None
        value = cells.decimal(found.group(1), separator)
        value = value and value * NS_IN[found.group(2) or "s"]
    else:
        value = cells.integer(cell)
    if value is not None and not 0 <= value < LARGEST:
        raise ValueError("is out of range")
    return None if value is None else round(value)


def _paths(rows: list[Row]) -> Counter[CallPath]:
    """A top-down tree: a row is called by the last one above it that is indented less."""
    weights: Counter[CallPath] = Counter()
    callers: list[Row] = []
    for row in rows:
        callers = [*(caller for caller in callers if caller.depth < row.depth), row]
        weights[tuple(caller.function for caller in callers)] += row.costs.get("cpu_ns", 0)
    return weights
