"""Tells a suite from what it prints."""

from __future__ import annotations

import re
from pathlib import Path

from profmatrix.store.files import file_tail

_MARKS = {
    "google-benchmark": r'^Benchmark +Time +CPU +Iterations|"mhz_per_cpu":|^name,iterations,r',
    "pytest-benchmark": r"^Name \(time in \w+\) +\w|^-+ benchmark\b.{0,200} tests? -+$",
    "go": r"^Benchmark\S*\s+\d+\s+[\d.]+ ns/op",
}
_LOOKED_AT = 16_000  # characters at each end
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def harness_note(stdout: Path) -> str | None:
    with stdout.open(errors="replace") as file:
        text = _COLOUR.sub("", f"{file.read(_LOOKED_AT)}\n{file_tail(stdout, _LOOKED_AT)}")
    for harness, mark in _MARKS.items():
        if re.search(mark, text, re.MULTILINE):
            return (
                "this is a benchmark suite, which chooses how long it runs, so its time and "
                f"counts say little: give the program `harness: {harness}`"
            )
    return None
