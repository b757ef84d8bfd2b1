"""speedscope's JSON, which py-spy, rbspy, dotnet-trace and others write."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import FailFast

from profmatrix.errors import InputError
from profmatrix.profilers.common.documents import Amount, Position, whole_json
from profmatrix.profilers.common.frames import Frame, frame_of_symbol, script_path
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.stacks import FRACTIONS, LEAST_PERIOD, NS_IN, Stack, StackProfile
from profmatrix.store.batches import finding

# dotnet-trace ends each stack in one of these, and puts threads and processes at the root.
_DOTNET_STATES = frozenset({"CPU_TIME", "UNMANAGED_CODE_TIME"})
_DOTNET_ROOTS = ("Process64 ", "Process32 ", "(Non-Activities)", "Threads", "Thread (")
# These say which line was running; others where the function begins.
_RUNNING_LINE_EXPORTERS = ("py-spy", "rbspy", "austin")

Weighed = tuple[Stack, float, int | None]  # with its number of samples


@dataclass(slots=True)
class _Frame:
    name: str
    file: str | None = None
    line: Position | None = None
    col: Position | None = None


@dataclass(slots=True)
class _Event:
    type: Literal["O", "C"]
    at: Amount
    frame: int


@dataclass
class _Profile:
    type: Literal["sampled", "evented"]
    unit: Literal["none", "bytes", "nanoseconds", "microseconds", "milliseconds", "seconds"]
    name: str | None = None
    samples: Annotated[list[tuple[int, ...]], FailFast()] = field(default_factory=list)
    weights: Annotated[list[Amount], FailFast()] = field(default_factory=list)
    events: Annotated[list[_Event], FailFast()] = field(default_factory=list)


@dataclass
class _Shared:
    frames: Annotated[list[_Frame], FailFast()]


@dataclass
class Speedscope:
    shared: _Shared
    profiles: Annotated[list[_Profile], FailFast()]
    exporter: str | None = None

    def frames(self) -> list[Frame]:
        is_running_line = (self.exporter or "").lower().startswith(_RUNNING_LINE_EXPORTERS)
        return [_frame(frame, is_running_line) for frame in self.shared.frames]


def add_speedscope(
    profile: StackProfile,
    source: Source,
    adapt: Callable[[Frame], Frame | None] = lambda frame: frame,
    total_ns: int | None = None,
) -> None:
    """A stack is left out where `adapt` gives None for a frame. Samples share out `total_ns`."""
    profile.path = source.path
    document = whole_json(source, Speedscope)
    frames = list(map(adapt, document.frames()))
    ids = {index: profile.id_of(frame) for index, frame in enumerate(frames) if frame}
    unwanted = set(range(len(frames))) - ids.keys()
    no_functions = _dotnet_marks(frames)
    all_weights = sum(sum(part.weights) for part in document.profiles)
    for number, part in enumerate(document.profiles):
        place = f"profiles.{number}"
        metric, unit, in_unit = _metric(part)
        scale = total_ns / all_weights if total_ns and all_weights else in_unit
        read = _sampled if part.type == "sampled" else _evented
        for stack, weight, samples in read(profile, part, place):
            if stack and not 0 <= min(stack) <= max(stack) < len(frames):
                cause = f"a stack names a frame that is not among the {len(frames)} shared ones"
                raise InputError(cause, source.path, place)
            if unwanted.isdisjoint(stack):
                known = tuple(ids[index] for index in stack if index not in no_functions)
                profile.add(known, metric, unit, round(weight * scale), samples, part.name)


def _frame(frame: _Frame, is_running_line: bool) -> Frame:
    file, line = script_path(frame.file or ""), max(frame.line or 0, 0)
    if file is None:
        return frame_of_symbol(frame.name)
    if is_running_line:
        return Frame(frame.name, file, line)
    return Frame(frame.name, file, start=(line, max(frame.col or 0, 0)))


def _dotnet_marks(frames: Sequence[Frame | None]) -> set[int]:
    names = [frame.name if frame else "" for frame in frames]
    if _DOTNET_STATES.isdisjoint(names):
        return set()
    return {
        n
        for n, name in enumerate(names)
        if name in _DOTNET_STATES or name.startswith(_DOTNET_ROOTS)
    }


def _metric(part: _Profile) -> tuple[str, str, int]:
    if part.unit in NS_IN:
        return PROFILE_TIME.name, "ns", NS_IN[part.unit]
    if part.unit == "bytes":
        return "bytes", "bytes", 1
    if all(weight.is_integer() for weight in [*part.weights, *(one.at for one in part.events)]):
        return "samples", "count", 1
    return FRACTIONS


def _sampled(profile: StackProfile, part: _Profile, place: str) -> Iterator[Weighed]:
    if len(part.samples) != len(part.weights):
        cause = f"it has {len(part.samples)} samples, but {len(part.weights)} weights"
        raise InputError(cause, profile.path, place)
    if min(part.weights, default=0) < 0:
        raise InputError("a weight is negative", profile.path, place)
    # Where equal samples were merged before the file was written, their number is lost.
    is_count = _metric(part)[0] == "samples" and min(part.weights, default=0) < LEAST_PERIOD
    is_regular = part.unit in NS_IN and _are_single(part.weights)
    for (stack, weight), count in Counter(zip(part.samples, part.weights, strict=True)).items():
        samples = int(weight) * count if is_count else count if is_regular else None
        yield stack, weight * count, samples


def _are_single(weights: list[float]) -> bool:
    return sum(weights) <= 2 * len(weights) * min(weights, default=0)


def _evented(profile: StackProfile, part: _Profile, place: str) -> Iterator[Weighed]:
    nodes: dict[tuple[int | None, int], int] = {}  # by parent and frame
    weights: dict[int, float] = defaultdict(float)
    opened: list[tuple[int, int]] = []  # node and frame
    last = part.events[0].at if part.events else 0.0
    for number, event in enumerate(part.events):
        node, innermost = opened[-1] if opened else (None, None)
        if event.at < last:
            cause = "it is earlier than the event before it"
            raise InputError(cause, profile.path, f"{place}.events.{number}")
        if node is not None and event.at > last:
            weights[node] += event.at - last
        last = event.at
        if event.type == "O":
            opened.append((nodes.setdefault((node, event.frame), len(nodes)), event.frame))
        elif event.frame == innermost:
            opened.pop()
        else:
            cause = "it closes a frame that is not the innermost open one"
            raise InputError(cause, profile.path, f"{place}.events.{number}")
    if opened:
        message = f"{profile.path.name}: {place} ends with {len(opened)} frames still open"
        profile.notes.append(finding("truncated", message))
    for leaf, stack in profile.unfolded(dict(enumerate(nodes)), weights):
        yield stack, weights[leaf], None
