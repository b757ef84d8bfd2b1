"""Which metrics an architecture has, and their numbers: block.table.row, as in rocprof-compute."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from profmatrix.amd_gpus import gpu
from profmatrix.errors import InputError

TOP_KERNELS = "0"
DEFAULT_BLOCK = "12"
_FOLDER = Path(__file__).parent / "blocks"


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


def block_titles() -> dict[str, str]:
    return {TOP_KERNELS: "top kernels", **{n: _block(n)["title"] for n in _block_files()}}


def listed_blocks() -> str:
    return ", ".join(f"{number} {title}" for number, title in block_titles().items())


def checked_selector(text: str) -> str:
    """A block, a table or a metric, without leading zeros."""
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}", text):
        raise InputError(
            f"{text!r} is not a block, a table or a metric, such as 12, 12.1 or 12.1.3",
            hint=f"Blocks: {listed_blocks()}.",
        )
    return ".".join(str(int(part)) for part in text.split("."))


def block_of(selector: str) -> str:
    return selector.partition(".")[0]


def has_metrics(selector: str) -> bool:
    return block_of(selector) in _block_files()


def is_within(metric_id: str, selector: str) -> bool:
    return f"{metric_id}.".startswith(f"{selector}.")


def block_metrics(architecture: str, block: str) -> list[Definition]:
    features = gpu(architecture).features
    return [
        Definition(f"{table['id']}.{position}", table["title"], **row)
        for table in _block(block)["tables"]
        for position, row in enumerate(
            row for row in table["metrics"] if row.get("needs") in (None, *features)
        )
    ]


def select_metrics(architecture: str, selector: str) -> list[Definition]:
    block = block_of(selector)
    metrics = block_metrics(architecture, block)
    if chosen := [metric for metric in metrics if is_within(metric.metric_id, selector)]:
        return chosen
    last = {metric.metric_id.rpartition(".")[0]: metric.metric_id for metric in metrics}
    ranges = ", ".join(f"{table}.0 to {metric_id}" for table, metric_id in last.items())
    raise InputError(
        f"{architecture} has no metric {selector}",
        hint=f"Numbers differ between architectures. Here block {block} has {ranges}.",
    )


@cache
def _block_files() -> dict[str, Path]:
    return {str(int(path.name[:2])): path for path in sorted(_FOLDER.glob("*.toml"))}


@cache
def _block(number: str) -> dict[str, Any]:
    return tomllib.loads(_block_files()[number].read_text(encoding="utf-8"))
