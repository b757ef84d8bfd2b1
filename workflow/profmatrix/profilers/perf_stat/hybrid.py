"""One count for an event that perf split by kind of core."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal

from profmatrix.profilers.common.hybrid import split_event, time_shares
from profmatrix.profilers.perf_stat.readings import Block, Reading

_WHOLE_RUN = 0.99


def whole_readings(block: Block) -> list[Reading]:
    """A reading under the plain name, for each event that was counted wherever the program ran."""
    plain = {reading.event for reading in block.readings}
    counts_cpus = _counts_cpus(block)
    wholes = []
    for event, parts in _split_readings(block).items():
        readings = [reading for kinds in parts.values() for reading in kinds.values()]
        kinds = {kind for kinds in parts.values() for kind in kinds}
        is_everywhere = len(kinds) > 1 and all(r.absent != "<not supported>" for r in readings)
        if event in plain:
            continue
        for by_kind in parts.values():
            counted = [reading for reading in by_kind.values() if reading.value is not None]
            share = sum(map(_share, counted))
            if not (is_everywhere or (share >= _WHOLE_RUN and not counts_cpus)):
                continue
            first = next(iter(counted or by_kind.values()))
            whole = replace(first, event=event, relative_error=None)
            if counted and counts_cpus:  # each kind's time is that of its own CPUs
                value = Decimal(sum(reading.value or 0 for reading in counted))
                whole = replace(whole, value=value, running_share=share / len(counted))
            elif share:
                whole = replace(
                    whole, value=_unscaled(counted, share), running_share=_capped(share)
                )
            wholes.append(whole)
    return wholes


def placement(block: Block) -> dict[str, float]:
    """An event runs on a kind of core only while the program does."""
    for parts in () if _counts_cpus(block) else _split_readings(block).values():
        times: Counter[str] = Counter()
        readings = [pair for kinds in parts.values() for pair in kinds.items()]
        for kind, reading in readings:
            times[kind] += 0 if reading.value is None else round(10_000 * _share(reading))
        if len(times) > 1 and all(r.absent != "<not supported>" for _, r in readings):
            return time_shares(times)
    return {}


def _split_readings(block: Block) -> dict[str, dict[str, dict[str, Reading]]]:
    """By plain event, then interval or thread, then kind of core."""
    events: dict[str, dict[str, dict[str, Reading]]] = defaultdict(lambda: defaultdict(dict))
    for reading in block.readings:
        kind, event = split_event(reading.event)
        if kind:
            events[event][reading.part].setdefault(kind, reading)
    return events


def _counts_cpus(block: Block) -> bool:
    """As under -a or -C, where perf's default clock is `cpu-clock`."""
    if block.titled:
        return (block.command or "").startswith(("system wide", "CPU(s)"))
    events = {reading.event.partition(":")[0] for reading in block.readings}
    return "cpu-clock" in events and "task-clock" not in events


def _share(reading: Reading) -> float:
    return 1.0 if reading.running_share is None else reading.running_share


def _capped(share: float) -> float:
    return min(round(share, 4), 1.0)


def _unscaled(readings: list[Reading], share: float) -> Decimal:
    """perf scales each kind's count up to the whole run. Only multiplexing calls for that."""
    counted = sum(((r.value or 0) * Decimal(str(_share(r))) for r in readings), Decimal())
    return counted / Decimal(str(_capped(share) or share))
