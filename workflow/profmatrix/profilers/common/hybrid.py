"""CPUs with several kinds of core, where perf makes one event for each kind."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from profmatrix.store.batches import Batch, finding
from profmatrix.store.metrics import Metric

_KINDS = ("cpu_core", "cpu_atom", "cpu_lowpower", "armv8_*", "armv9_*", "apple_*_pmu")
_EVENT = re.compile(rf"({'|'.join(_KINDS).replace('*', '[a-z0-9_]+')})/([^/]+)/:?(\w*)")
_SLIGHT_SHARE = 0.02

# Where the scheduler put the program decides these, so neither way is better.
HYBRID_METRICS = (
    Metric("*/time_share/", "ratio", better=None, over_ranks="mean", role="placement"),
    *(Metric(f"{kind}/*_per_cycle/", better=None, over_ranks="mean") for kind in _KINDS),
    *(Metric(f"{kind}/*", better=None) for kind in _KINDS),
)


def split_event(event: str) -> tuple[str | None, str]:
    """The kind of core, and the event's name on other CPUs: `cpu_atom/cycles/u` is `cycles:u`."""
    if (found := _EVENT.fullmatch(event)) is None:
        return None, event
    kind, name, modifiers = found.groups()
    if "=" in name.partition(",")[0]:
        return None, event  # a raw code, which each kind reads in its own way
    return kind, f"{name}{'' if ':' in name else ':'}{modifiers}" if modifiers else name


def time_shares(times: Mapping[str, float]) -> dict[str, float]:
    """By metric, from how long the program ran on each kind of core."""
    total = sum(times.values())
    return {f"{kind}/time_share/": time / total for kind, time in times.items()} if total else {}


def placement_warning(shares: Mapping[str, float]) -> Iterator[Batch]:
    used = {
        name.partition("/")[0]: share for name, share in shares.items() if share > _SLIGHT_SHARE
    }
    if len(used) > 1:
        where = ", ".join(f"{share:.0%} on {kind}" for kind, share in sorted(used.items()))
        yield finding(
            "warning",
            f"the program ran on several kinds of core ({where}), which differ in speed: to "
            f"compare times or cycles, pin it with taskset to /sys/devices/{max(used)}/cpus",
        )
