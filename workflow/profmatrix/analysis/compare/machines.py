"""What differs between the machines of two runs that no campaign paired."""

from __future__ import annotations

import json

from profmatrix.analysis.compare.evidence import Side
from profmatrix.store.runs import MACHINE

# CPU and GPU models get warnings of their own.
_SETTINGS = ("cpus", "kernel", "governor", "no_turbo", "aslr")


def machine_differences(old: Side, new: Side) -> str | None:
    """In words; None for one machine, and where either is unknown."""
    first, second = _facts(old), _facts(new)
    differing = [
        name
        for name in first
        if None not in (first[name], second[name]) and first[name] != second[name]
    ]
    if not {"machine", "CPU"}.intersection(differing):
        return None
    listed = (f"{name} {first[name]} against {second[name]}" for name in differing if name != "CPU")
    return ", ".join(listed) or "their CPU model"


def _facts(side: Side) -> dict[str, object]:
    details = json.loads(side.details or "{}")
    return {
        "machine": details.get(MACHINE) or side.host,
        "CPU": side.cpu,
        **{name: details.get(name) for name in _SETTINGS},
        "profiler": side.tool_version,
    }
