"""What opreport's two forms have in common: samples of events, per symbol."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.sampled import FlatProfile
from profmatrix.profilers.common.symbols import UNKNOWN
from profmatrix.store.batches import Batch

KERNEL = "[kernel]"


@dataclass(frozen=True)
class Event:
    name: str
    period: int  # a sample stands for this many events


TIMER = Event("samples", 1)


@dataclass
class Report:
    path: Path
    cpu: str | None = None
    events: list[Event] = field(default_factory=list)
    samples: Counter[tuple[str, str | None, Event]] = field(default_factory=Counter)
    findings: list[Batch] = field(default_factory=list)

    def add_event(self, name: str, period: int, unit_mask: str) -> None:
        """The unit mask tells apart two uses of one event."""
        is_taken = any(event.name == name for event in self.events)
        self.events.append(Event(f"{name}:{unit_mask}" if is_taken else name, period))

    def add(self, symbol: str, image: str | None, event: Event, samples: int) -> None:
        """An image without symbols has its path, or `(no symbols)`, for a symbol."""
        if symbol.startswith("/"):
            image = image or symbol
        if image and image.endswith("no-vmlinux"):
            image = KERNEL
        is_unnamed = symbol.startswith(("/", "[", "anon (")) or symbol in ("(no symbols)", image)
        self.samples[UNKNOWN if is_unnamed else symbol, image, event] += samples


def add_samples(profile: FlatProfile, report: Report) -> None:
    profile.units |= {event.name: "count" for event in report.events or [TIMER]}
    for (symbol, image, event), samples in report.samples.items():
        profile.samples[symbol, image, event.name] += samples
        profile.own[symbol, image, event.name] += samples * event.period
    if profile.own.total() >= 2**62:
        raise InputError("the samples stand for over 2^62 events", report.path)
