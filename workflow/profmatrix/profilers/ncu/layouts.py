"""How Nsight Compute's output is known, among the lines of the program that it ran."""

from __future__ import annotations

import csv
import re

from profmatrix.profilers.common.delimited import key
from profmatrix.profilers.common.source import Source

MESSAGE = re.compile(r"==(PROF|WARNING|ERROR)== ?(.*)")
_SIZE = r"\((\d+), (\d+), (\d+)\)"
# What follows the kernel's name on the text page. Releases before 2022 give a date for the sizes.
LAUNCH = re.compile(
    rf"(?: {_SIZE}x{_SIZE}|, \d{{4}}-\w+-\d+ [\d:]+)?"
    r", Context (?P<context>\d+), Stream (?P<stream>\d+)"
    r"(?:, Device (?P<device>\d+), CC (?P<cc>[\d.]+))?\s*$"
)
AVERAGED = re.compile(r", Invocations \d+\s*$")
_SURE_SIGN = re.compile(r"^==(PROF== Profiling|ERROR== ERR_NVGPUCTRPERM)", re.MULTILINE)
_KERNEL_COLUMN = re.compile(r"kernel[ _]name", re.IGNORECASE)


def csv_header(line: str) -> tuple[list[str], str] | None:
    """The columns, by `key`, and the separator."""
    if not _KERNEL_COLUMN.search(line) or "\0" in line:
        return None
    for separator in ",;\t":
        fields = next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))
        keys = list(map(key, fields))
        has_metrics = "metric_name" in keys or any("__" in name for name in keys)
        if "kernel_name" in keys and {"id", "process_id"} & set(keys) and has_metrics:
            return keys, separator
    return None


def is_output(source: Source) -> bool:
    """A log in a folder must hold more than a message, since other tools write such lines too."""
    lines = source.head_text.split("\n")
    if any(csv_header(line) or LAUNCH.search(line) or AVERAGED.search(line) for line in lines):
        return True
    if source.named and any(
        line.startswith(("==PROF== ", "==WARNING== No kernels")) for line in lines
    ):
        return True
    return _SURE_SIGN.search(source.head_text) is not None
