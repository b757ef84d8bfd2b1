"""The massif file: snapshots of the heap's size, some with a tree of who allocated it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.call_trees import CallPath, Function
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.symbols import UNKNOWN

NODE = re.compile(r" *n(\d{1,9}): +(\d{1,18}) (.*)")
PLACE = re.compile(r" \((?:(?:in|within) (?P<module>/.*|[^()]*)|[^()]*:\d+)\)$")
BELOW_THRESHOLD = "[below massif's threshold]"
DEFAULT_INACCURACY = 0.01

Node = tuple[int, int, str]  # children, bytes, label


@dataclass(frozen=True)
class Snapshot:
    time: int
    heap: int
    extra: int
    stacks: int

    @property
    def total(self) -> int:
        return self.heap + self.extra + self.stacks


@dataclass
class Recording:
    """One process."""

    path: Path
    options: str
    command: str
    unit: str
    snapshots: list[Snapshot] = field(default_factory=list)
    marked: Snapshot | None = None
    trees: dict[Snapshot, list[Node]] = field(default_factory=dict)  # of the largest and the marked
    cut_at: int | None = None

    @cached_property
    def peak(self) -> Snapshot:
        """Massif's own mark, as in ms_print. It is absent, or too early by more than massif's
        stated inaccuracy, where the heap never shrank again; then the largest snapshot."""
        largest = max(self.snapshots, key=lambda one: (one.total, one in self.trees))
        found = re.search(r"--peak-inaccuracy=(\d+(\.\d+)?)", self.options)
        slack = float(found.group(1)) / 100 if found else DEFAULT_INACCURACY
        if self.marked is not None and largest.total <= self.marked.total * (1 + slack):
            return self.marked
        return largest

    @cached_property
    def detailed(self) -> Snapshot | None:
        """The peak, or else the largest snapshot that has a tree."""
        return max(self.trees, key=lambda one: (one == self.peak, one.total), default=None)

    @cached_property
    def has_stacks(self) -> bool:
        return "--stacks=yes" in self.options or any(one.stacks for one in self.snapshots)

    def allocations(self) -> dict[CallPath, int]:
        """The tree's bytes by call stack. In the file, a node's children are its callers."""
        weights: Counter[CallPath] = Counter()
        if self.detailed is None:
            return {}
        root, *nodes = self.trees[self.detailed]
        parents: list[CallPath] = [()] * root[0]
        for children, size, label in nodes:
            callee = parents.pop()
            function = _function(label)
            if callee and function[0] == BELOW_THRESHOLD:
                continue
            path = (function, *callee)
            weights[path] += size
            weights[callee] -= size
            parents += [path] * children
        return dict(+weights)


def _function(label: str) -> Function:
    if re.match(r"in \d+ places?,", label):
        return BELOW_THRESHOLD, None
    name = re.sub(r"^0x[0-9A-Fa-f]+: ", "", label)
    place = PLACE.search(name)
    name = name[: place.start()] if place else name
    return UNKNOWN if name == "???" else name, place["module"] if place else None


class CutOff(Exception):
    pass


class Lines:
    def __init__(self, path: Path, lines: Iterator[str]) -> None:
        self.number = 0
        self._path = path
        self._lines = lines
        self._is_complete = True

    def next(self) -> str | None:
        for whole in self._lines:
            self.number += 1
            self._is_complete = whole.endswith("\n")
            if (line := whole.rstrip()) and not line.startswith("#"):
                return line
        return None

    def field(self, key: str, pattern: str = r"\d{1,18}", line: str | None = None) -> str:
        line = line or self.next() or ""
        if found := re.fullmatch(rf"{key}[=:] *({pattern})", line):
            return found.group(1)
        raise self.unexpected(line, f"a valid `{key}` line")

    def unexpected(self, line: str, wanted: str) -> Exception:
        if not line or not self._is_complete:
            return CutOff()
        return InputError(f"expected {wanted}", self._path, self.number, excerpt=line)


def parse(source: Source) -> Recording:
    with source.open_text() as file:
        lines = Lines(source.path, iter(file))
        recording = None
        try:
            recording = _header(source.path, lines)
            while (line := lines.next()) is not None:
                lines.field("snapshot", line=line)
                _add_snapshot(recording, lines)
        except CutOff:
            if recording is not None:
                recording.cut_at = lines.number
    if recording is None or not recording.snapshots:
        raise InputError("the file is cut off before its first snapshot", source.path, lines.number)
    return recording


def _header(path: Path, lines: Lines) -> Recording:
    texts = {"desc": "", "cmd": ""}
    while (line := lines.next()) is not None and not line.startswith("time_unit:"):
        key, _, text = line.partition(":")
        if key in texts:
            texts[key] += text
    unit = lines.field("time_unit", "i|ms|B", line)
    return Recording(path, texts["desc"], texts["cmd"].strip(), unit)


def _add_snapshot(recording: Recording, lines: Lines) -> None:
    time = int(lines.field("time", r"\d{1,12}" if recording.unit == "ms" else r"\d{1,18}"))
    sizes = [int(lines.field(key)) for key in ("mem_heap_B", "mem_heap_extra_B", "mem_stacks_B")]
    snapshot = Snapshot(time, *sizes)
    tree = []
    kind = lines.field("heap_tree", "empty|detailed|peak")
    expected = int(kind != "empty")
    while expected:
        line = lines.next() or ""
        if (found := NODE.fullmatch(line)) is None:
            raise lines.unexpected(line, "a line of the allocation tree, `nCHILDREN: BYTES LABEL`")
        tree.append((int(found[1]), int(found[2]), found[3]))
        expected += tree[-1][0] - 1
    recording.snapshots.append(snapshot)
    if kind == "peak":
        recording.marked = snapshot
    if tree:
        trees = {**recording.trees, snapshot: tree}
        kept = (max(trees, key=lambda one: one.total), recording.marked)
        recording.trees = {one: nodes for one, nodes in trees.items() if one in kept}
