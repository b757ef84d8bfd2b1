"""Which metrics an architecture has, and their numbers: block.table.row, as in rocprof-compute."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from profmatrix.analysis.counters.families import AMD, Family, features_of, table_in
from profmatrix.analysis.counters.workloads import Workload
from profmatrix.errors import InputError

TOP_KERNELS = "0"
DEFAULT_BLOCK = AMD.default_block
AS_COLLECTED = "30"  # of a workload that gives its counters' units: each of them, as it is
_PLAIN_COUNTER = re.compile(r"[a-z][\w.]*__[\w.]+", re.ASCII)


@dataclass(frozen=True)
class Definition:
    """A dispatch's value is `of` ÷ `per`, or `count` ÷ what `--per` names."""

    metric_id: str
    table: str
    name: str  # unique in its block, and the same on every architecture
    unit: str
    of: str = ""
    per: str = "1"
    count: str = ""
    then: str | None = None  # turns the average, called `value`, into the result
    peak: str | None = None
    better: Literal["less", "more"] | None = None
    exact: bool = False  # set by the code and its input, and not by timing
    needs: str | None = None  # a feature, without which an architecture has no such row
    blank_without: str | None = None  # a feature, without which the row has no value
    lead: int | None = None  # its place at the head of a comparison
    matters: str | None = None  # the share of the kernel's time that hangs on it, from 0 to 1


def block_titles(family: Family = AMD) -> dict[str, str]:
    titles = {number: table_in(path)["title"] for number, path in _block_files(family).items()}
    return {TOP_KERNELS: "top kernels", **titles}


def blocks_of(workload: Workload) -> dict[str, str]:
    """The titles of the blocks that have metrics for this workload."""
    if not workload.has_formulas:
        return {}
    titles = block_titles(workload.family)
    del titles[TOP_KERNELS]
    return titles | ({AS_COLLECTED: "as collected"} if "units" in workload.system else {})


def default_block(workload: Workload) -> str:
    """Where the user chose the counters one by one, those."""
    return AS_COLLECTED if workload.system.get("are_chosen") else workload.family.default_block


def listed_blocks(workload: Workload | None = None) -> str:
    titles = {TOP_KERNELS: "top kernels", **blocks_of(workload)} if workload else block_titles()
    return ", ".join(f"{number} {title}" for number, title in titles.items())


def checked_selector(text: str) -> str:
    """A block, a table or a metric, without leading zeros."""
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}", text):
        raise InputError(
            f"{text!r} is not a block, a table or a metric, such as 12, 12.1 or 12.1.3",
            hint=f"Blocks: {listed_blocks()}. `analyze` also takes roofline and occupancy.",
        )
    return ".".join(str(int(part)) for part in text.split("."))


def block_of(selector: str) -> str:
    return selector.partition(".")[0]


def is_within(metric_id: str, selector: str) -> bool:
    return f"{metric_id}.".startswith(f"{selector}.")


def block_metrics(workload: Workload, block: str) -> list[Definition]:
    """None where the workload has no such block."""
    if block not in blocks_of(workload):
        return []
    if block == AS_COLLECTED:
        units = workload.system["units"]
        return [
            Definition(f"{block}.1.{position}", "As collected", name, units[name], of=name)
            for position, name in enumerate(sorted(filter(_PLAIN_COUNTER.fullmatch, units)))
        ]
    features = features_of(workload.architecture)
    return [
        Definition(f"{table['id']}.{position}", table["title"], **row)
        for table in table_in(_block_files(workload.family)[block])["tables"]
        for position, row in enumerate(
            row for row in table["metrics"] if row.get("needs") in (None, *features)
        )
    ]


def select_metrics(workload: Workload, selector: str) -> list[Definition]:
    block = block_of(selector)
    metrics = block_metrics(workload, block)
    if chosen := [metric for metric in metrics if is_within(metric.metric_id, selector)]:
        return chosen
    last = {metric.metric_id.rpartition(".")[0]: metric.metric_id for metric in metrics}
    ranges = ", ".join(f"{table}.0 to {metric_id}" for table, metric_id in last.items())
    raise InputError(
        f"{workload.architecture} has no metric {selector}",
        hint=f"Numbers differ between architectures. Here block {block} has {ranges or 'none'}.",
    )


@cache
def _block_files(family: Family) -> dict[str, Path]:
    paths = sorted((family.folder / "blocks").glob("*.toml"))
    return {str(int(path.name[:2])): path for path in paths}
