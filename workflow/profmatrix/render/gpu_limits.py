"""Prints each kernel's roofline or occupancy, and the sentence that sums it up."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from profmatrix.analysis.counters.diagnosis import Diagnosis
from profmatrix.analysis.counters.families import AMD, family_of
from profmatrix.render import units
from profmatrix.render.gpu_metrics import CELL, cell_title, section
from profmatrix.render.names import short_names, visible
from profmatrix.render.tables import Column, markdown_text, print_table, print_text
from profmatrix.store.database import Row

Cells = list[tuple[Row, list[Diagnosis]]]

_MOST_KERNELS = 10
_MOST_NAMED = 4
_ROOFLINE_DATA = """name level intensity gflops roof_gflops percent_of_roof bound roof_source
    arithmetic peak_gflops flops bytes gb_per_s peak_gb_per_s percent_of_bandwidth hit_rate percent
    missing not_counted diagnosis"""
_OCCUPANCY_DATA = """name achieved possible limiter most launched workgroup registers
    accum_registers scalar_registers lds_bytes shapes percent missing diagnosis"""
_ROOFLINE = [
    Column("name", "kernel", "name"),
    Column("level"),
    Column("intensity", "FLOPs/byte", "number"),
    Column("gflops", "GFLOP/s", "number"),
    Column("roof_gflops", "roof", "number", priority=2),
    Column("percent_of_roof", "of roof", "percent"),
    Column("bound"),
    Column("gb_per_s", "GB/s", "number", priority=1),
    Column("hit_rate", "hits", "percent", priority=3, missing=""),
]
_OCCUPANCY = [
    Column("name", "kernel", "name"),
    Column("achieved", kind="number"),
    Column("possible", kind="count"),
    Column("limiter"),
    Column("workgroup", kind="count", priority=1),
    Column("all_registers", "registers", "count", priority=2),
    Column("lds_bytes", "shared", "bytes", priority=3),
]


def print_roofline(cells: Cells, output_format: str) -> Iterator[str]:
    """Yields the notes that belong under the table."""
    view = ("Roofline", _ROOFLINE, _ROOFLINE_DATA)
    yield from _print(cells, output_format, *view, lambda kernel: kernel.roofline)
    rows = [row for _, kernels in cells for kernel in kernels for row in kernel.roofline]
    family = family_of(cells[0][1][0].occupancy["architecture"])
    if sources := dict.fromkeys(filter(None, (row["roof_source"] for row in rows))):
        yield f"roofs: {' and '.join(sources)}"
    if family is AMD and AMD.own_peaks in sources:
        yield (
            "no benchmark reaches a data sheet's roof; a workload with roofline.csv has measured "
            "ones (the option measure_roofs)"
        )
    if any(max(r["percent_of_roof"] or 0, r["percent_of_bandwidth"] or 0) > 100 for r in rows):
        yield "a share is over 100%, so its roof is too low or a counter too high"
    for kinds in dict.fromkeys(filter(None, (row["not_counted"] for row in rows))):
        yield f"not collected, so not counted: {kinds} arithmetic, if a kernel does any"
    lacking = (name for row in rows if row["missing"] for name in row["missing"].split(", "))
    if names := list(dict.fromkeys(lacking)):
        more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
        yield f"missing: {', '.join(names[:_MOST_NAMED])}{more}"
        if any("_" in name for name in names):
            yield family.how_to_collect
    if any(row["flops"] == 0 for row in rows):
        yield "a kernel without floating-point operations has no point on the roofline"


def print_occupancy(cells: Cells, output_format: str) -> Iterator[str]:
    """Yields the notes that belong under the table."""

    def rows_of(kernel: Diagnosis) -> list[Row]:
        row = kernel.occupancy
        registers = row["registers"] and row["registers"] + (row["accum_registers"] or 0)
        return [row | {"all_registers": registers}]

    family = family_of(cells[0][1][0].occupancy["architecture"] or "")
    title = f"Occupancy, in {family.wave}s per {family.compute_unit}"
    yield from _print(cells, output_format, title, _OCCUPANCY, _OCCUPANCY_DATA, rows_of)
    rows = [kernel.occupancy for _, kernels in cells for kernel in kernels]
    for missing in dict.fromkeys(filter(None, (row["missing"] for row in rows))):
        yield f"no limit can be given without {missing}"
    if any(row["are_registers_doubled"] for row in rows):
        yield "this tool recorded half of an MI350 kernel's vector registers, so they are doubled"
    if all(row["achieved"] is None for row in rows):
        yield "what was achieved takes hardware counters, from rocprof-compute or ncu"
    if any(row["shapes"] > 1 for row in rows):
        yield "of a kernel with several launch sizes, `possible` is for the one with the most time"


def _print(
    cells: Cells,
    output_format: str,
    title: str,
    columns: list[Column],
    data: str,
    rows_of: Callable[[Diagnosis], list[Row]],
) -> Iterator[str]:
    def rows(run: Row, kernels: list[Diagnosis]) -> list[Row]:
        return [
            {**run, **row, "name": each.name, "percent": each.percent, "diagnosis": each.sentence}
            for each in kernels
            for row in rows_of(each)
        ]

    if output_format in ("csv", "json"):
        keys = [*map(Column, data.split()), *CELL * (len(cells) > 1)]
        print_table([row for cell in cells for row in rows(*cell)], keys, output_format)
        return
    sections = []
    for run, kernels in cells:
        shown = kernels[:_MOST_KERNELS]
        heading = cell_title(run, len(cells) > 1) + title
        sections.append(section(heading, rows(run, shown), columns, output_format))
        names = short_names([kernel.name for kernel in shown], 60)
        lines = [f"{names[k.name]}: {k.sentence}" for k in shown if k.is_heavy and k.sentence]
        if output_format == "md":
            sections += [f"{markdown_text(line)}\n" for line in lines]
        elif lines:
            sections.append("".join(f"{visible(line)}\n" for line in lines))
        if left_out := len(kernels) - len(shown):
            yield f"not shown: {units.counted(left_out, 'lighter kernel')}; --format csv has all"
    print_text("\n".join(sections))
