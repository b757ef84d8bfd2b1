"""A pprof profile's samples, with a metric for each kind of value."""

from __future__ import annotations

from itertools import chain
from typing import Any

from google.protobuf.message import DecodeError

from profmatrix.errors import InputError
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.documents import whole_bytes
from profmatrix.profilers.common.frames import Frame, script_path
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.stacks import NS_IN, Stack, StackProfile
from profmatrix.profilers.common.symbols import UNKNOWN
from profmatrix.profilers.pprof.messages import profile_class

_UNITS = {name: ("ns", scale) for name, scale in NS_IN.items()} | {"kilobytes": ("bytes", 1024)}
_MOST_SAMPLE_TYPES = 32


def add_pprof(profile: StackProfile, source: Source) -> None:
    profile.path = source.path
    try:
        message = profile_class().FromString(whole_bytes(source))
    except DecodeError:
        raise InputError("the protocol buffer is cut off or damaged", source.path) from None
    if not 0 < len(message.sample_type) <= _MOST_SAMPLE_TYPES:
        cause = f"it has {len(message.sample_type)} sample types, not 1 to {_MOST_SAMPLE_TYPES}"
        raise InputError(cause, source.path, "sample_type")
    strings = _Table(
        source,
        "string",
        {n: s.decode(errors="replace") for n, s in enumerate(message.string_table)},
    )
    kinds = [(strings[kind.type] or "value", strings[kind.unit]) for kind in message.sample_type]
    names = [name for name, _ in kinds]
    if len(set(names)) < len(names):
        raise InputError("two sample types have one name", source.path, "sample_type")
    profile.primary = profile.primary or strings[message.default_sample_type] or names[-1]
    # Other counts (objects, contentions) are scaled up from samples, or are no samples at all.
    counted = next((names.index(name) for name in ("samples", "sample") if name in names), None)
    units = [_UNITS.get(unit, (unit or "count", 1)) for _, unit in kinds]
    locations = _locations(profile, message, strings, source)
    for number, sample in enumerate(message.sample):
        values = sample.value[:]
        if len(values) != len(names):
            cause = f"it has {len(values)} values for {len(names)} sample types"
            raise InputError(cause, source.path, f"sample {number}")
        if min(values) < 0:
            hint = "It is the difference of two profiles: import each, and compare them."
            raise InputError("a value is negative", source.path, f"sample {number}", hint=hint)
        parts = list(map(locations.__getitem__, reversed(sample.location_id)))
        profile.check_size(sum(map(len, parts)))
        stack = tuple(chain.from_iterable(parts))
        samples = None if counted is None else values[counted]
        for name, (unit, scale), value in zip(names, units, values, strict=True):
            profile.add(stack, name, unit, value * scale, samples)


class _Table(dict[int, Any]):
    def __init__(self, source: Source, what: str, rows: dict[int, Any]) -> None:
        super().__init__(rows)
        self._path, self._what = source.path, what

    def __missing__(self, key: int) -> Any:
        cause = "the file refers to it, but does not hold it: it is cut off or damaged"
        raise InputError(cause, self._path, f"{self._what} {key}")


def _locations(profile: StackProfile, message: Any, strings: _Table, source: Source) -> _Table:
    """Each location's frames, outermost first: it has one for each function that was inlined."""
    modules = {mapping.id: strings[mapping.filename] for mapping in message.mapping}
    functions = _Table(
        source,
        "function",
        {
            function.id: Frame(
                demangle(strings[function.name] or strings[function.system_name]) or UNKNOWN,
                script_path(strings[function.filename]),
                start=(max(function.start_line, 0), 0),
            )
            for function in message.function
        },
    )
    stacks: dict[int, Stack] = {}
    for location in message.location:
        module = modules.get(location.mapping_id) or None
        frames = [
            functions[line.function_id]._replace(line=max(line.line, 0), module=module)
            for line in reversed(location.line)
        ]
        unnamed = Frame(f"{location.address:#x}", module=module)
        stacks[location.id] = tuple(map(profile.id_of, frames or [unnamed]))
    return _Table(source, "location", stacks)
