"""The lines between a callgrind file's headers: names, positions, costs and calls."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.profilers.callgrind.lines import Kind, Lines, Words
from profmatrix.profilers.callgrind.profile import Metric, Names, Profile

NAME_LINE = re.compile(r"(\w+)=\s*(?:\((\d+)\))?\s*(.*)", re.DOTALL)
# --compress-mangled spells a function in its context with ids: (704)'2'(604).
CONTEXT_OF_IDS = re.compile(r"\((\d+)\)'(\d)?")
NO_FUNCTION = -1
LARGEST_SUM = 2.0**62


class IdSpace:
    """Name compression: `(7) name` defines an id, and `(7)` uses it."""

    def __init__(self, names: Names, unnamed: int | None = None) -> None:
        self._names = names
        self._unnamed = unnamed
        self._earlier: dict[str, int] = {}
        self._in_part: dict[str, int] = {}

    def start_part(self) -> None:
        self._earlier |= self._in_part
        self._in_part = {}

    def code(self, number: str | None, name: str) -> int:
        if number is None:
            return self._names.code(name or "???")
        if name:
            context = name[0] == "(" and CONTEXT_OF_IDS.match(name)
            code = (
                self.code(context[1], "") | bool(context[2]) if context else self._names.code(name)
            )
            if self._in_part.setdefault(number, code) != code:
                raise ValueError(f"the id ({number}) already stands for another name")
            return code
        known = self._in_part.get(number, self._earlier.get(number, self._unnamed))
        if known is None:
            raise ValueError(f"the id ({number}) has not been given a name")
        return known


class Body:
    """Adds one file's costs to a profile, and holds what carries over from line to line."""

    def __init__(self, profile: Profile) -> None:
        self.positions = ["line"]
        self.events: Sequence[tuple[Metric, int]] = ()  # each with the factor to its unit
        # Callgrind counts a relative position from the last line of self cost, although the
        # format says the last line of any kind.
        self.calls_move_position = True
        self._profile = profile
        # Old versions never name the id of the unknown module.
        modules, files = IdSpace(profile.modules, unnamed=0), IdSpace(profile.files)
        functions = IdSpace(profile.functions)
        self._spaces = {
            **dict.fromkeys(["ob", "cob"], modules),
            **dict.fromkeys(["fl", "fi", "fe", "cfi", "cfl", "jfi"], files),
            **dict.fromkeys(["fn", "cfn", "jfn"], functions),
        }
        self._known_lines: dict[bytes, int] = {}
        self._current = {
            Kind.MODULE: 0,
            Kind.FILE: 0,
            Kind.INLINED_FILE: 0,
            Kind.FUNCTION: NO_FUNCTION,
            Kind.CALLED_FUNCTION: NO_FUNCTION,
        }
        self._line = 0

    def start_part(self) -> None:
        """Ids stay defined, and may now be defined anew."""
        self._known_lines.clear()
        for space in self._spaces.values():
            space.start_part()

    def add(self, lines: Lines) -> list[int]:
        """Returns the self cost of these lines for each event, as the file counts it."""
        codes = self._name_codes(lines)
        at = np.flatnonzero(lines.kinds == Kind.COST)
        call_at = np.flatnonzero(lines.kinds == Kind.CALL)
        call_rows = self._rows_of_calls(lines, at, call_at)
        is_own = np.ones(len(at), bool)
        is_own[call_rows] = False

        module = self._in_force(lines, codes, at, Kind.MODULE)
        function = self._in_force(lines, codes, at, Kind.FUNCTION)
        own_file = self._in_force(lines, codes, at, Kind.FILE)
        file = self._in_force(lines, codes, at, Kind.INLINED_FILE, Kind.FILE)
        callee = self._in_force(lines, codes, call_at, Kind.CALLED_FUNCTION)
        if len(at) == 0:
            return [0] * len(self.events)
        if not self.events:
            raise lines.error(at[0], "a cost comes before the `events:` line")
        if function[0] == NO_FUNCTION:
            raise lines.error(at[0], "a cost comes before any `fn=` line")
        if len(callee) and callee[0] == NO_FUNCTION:
            raise lines.error(call_at[0], "a call comes before any `cfn=` line")

        words = Words(lines, at)
        costs = self._costs(lines, words, at)
        own = np.flatnonzero(is_own & (words.counts > len(self.positions)))
        keys = {"module": module[own], "function": function[own]}
        own_costs = {column: values[own] for column, values in costs.items()}
        self._profile.own.add({**keys, "file": own_file[own], **own_costs})

        primary = next(iter(self._profile.metrics.values())).column
        line = self._line_numbers(lines, words, at, is_own)
        if primary in costs:
            keys |= {"function": keys["function"] >> 1, "file": file[own], "line": line[own]}
            self._profile.lines.add({**keys, "self": own_costs[primary]})
            self._profile.call_sites.add(
                {"function": function[call_rows] >> 1, "callee": callee >> 1}
                | {"file": file[call_rows], "line": line[call_rows]}
                | {"inclusive": costs[primary][call_rows] * (function[call_rows] & callee & 1 == 0)}
            )
        self._profile.calls.add(
            {
                "module": module[call_rows],
                "function": function[call_rows],
                "callee_module": _called_modules(lines, codes, call_at, module[call_rows]),
                "callee": callee,
                "calls": _call_counts(lines, call_at),
                **{column: values[call_rows] for column, values in costs.items()},
            }
        )
        return [int(own_costs[metric.column].sum()) // factor for metric, factor in self.events]

    def _name_codes(self, lines: Lines) -> np.ndarray:
        """For each line that holds a name, its code. Python sees each distinct line once."""
        at = np.flatnonzero(lines.kinds >= Kind.MODULE)
        encoded = lines.text.take(at).view(pa.binary()).dictionary_encode()
        which = np.asarray(encoded.indices)
        distinct: list[int] = []
        for line in encoded.dictionary.to_pylist():
            if (code := self._known_lines.get(line)) is None:
                try:
                    code = self._name_code(line)
                except ValueError as cause:
                    raise lines.error(at[np.argmax(which == len(distinct))], str(cause)) from None
            distinct.append(code)
        codes = np.zeros(len(lines.kinds), np.int32)
        codes[at] = np.array(distinct, np.int32)[which]
        return codes

    def _name_code(self, line: bytes) -> int:
        found = NAME_LINE.match(line.decode(errors="replace").rstrip())
        assert found is not None
        key, number, name = found.groups()
        code = self._spaces[key].code(number, name)
        if not name:
            self._known_lines[line] = code
        return code

    def _in_force(
        self, lines: Lines, codes: np.ndarray, at: np.ndarray, kind: Kind, also: Kind | None = None
    ) -> np.ndarray:
        """The name that the last line of this kind set, for each of the lines `at`."""
        sets = lines.kinds == kind
        if also is not None:
            sets |= lines.kinds == also
        values = np.concatenate((np.array([self._current[kind]], np.int32), codes[sets]))
        self._current[kind] = int(values[-1])
        reach = np.searchsorted(at, np.flatnonzero(sets))
        return np.repeat(values, np.diff(reach, prepend=0, append=len(at)))

    @staticmethod
    def _rows_of_calls(lines: Lines, at: np.ndarray, call_at: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(at, call_at)
        costless = np.diff(rows, append=len(at)) == 0
        if costless.any():
            raise lines.error(call_at[costless.argmax()], "the cost of this call is missing")
        return rows

    def _costs(self, lines: Lines, words: Words, at: np.ndarray) -> dict[str, np.ndarray]:
        first = len(self.positions)
        misfits = (words.counts < first) | (words.counts > first + len(self.events))
        if misfits.any():
            expected = f"{' '.join(self.positions)} and up to {len(self.events)} costs"
            raise lines.error(at[misfits.argmax()], f"expected {expected}")
        costs = {}
        for position, (metric, factor) in enumerate(self.events, first):
            rows = np.flatnonzero(words.counts > position)
            values = np.zeros(len(at), np.int64)
            values[rows] = lines.integers(words.column(position, rows), at[rows], metric.name)
            if metric.total + values.sum(dtype=np.float64) * factor > LARGEST_SUM:
                raise lines.error(at[values.argmax()], f"{metric.name} adds up to over 2^62")
            costs[metric.column] = values * factor
        return costs

    def _line_numbers(
        self, lines: Lines, words: Words, at: np.ndarray, is_own: np.ndarray
    ) -> np.ndarray:
        if "line" not in self.positions:
            return np.zeros(len(at), np.int32)
        encoded = words.column(self.positions.index("line")).dictionary_encode()
        which, spellings = np.asarray(encoded.indices), encoded.dictionary
        digits = pc.if_else(pc.equal(spellings, "*"), "0", pc.ascii_ltrim(spellings, "+"))
        first_use = at[np.searchsorted(np.maximum.accumulate(which), np.arange(len(digits)))]
        steps = lines.integers(digits, first_use, "the line number")[which]
        is_absolute = ~np.asarray(pc.match_substring_regex(spellings, r"^[-+*]"))[which]
        moves = (is_own & (words.counts > len(self.positions))) | self.calls_move_position
        aside, starts_anew = steps * ~moves, is_absolute & ~moves
        steps, is_absolute = steps * moves, is_absolute & moves
        # A running sum, started again at each absolute position.
        running = np.cumsum(steps)
        restarts = np.concatenate(([-self._line], (running - steps)[is_absolute]))
        numbers = running - restarts[np.cumsum(is_absolute)]
        self._line = int(numbers[-1])
        numbers = numbers * ~starts_anew + aside
        return np.where(numbers < 2**31, numbers.clip(0), 0).astype(np.int32)


def _call_counts(lines: Lines, call_at: np.ndarray) -> np.ndarray:
    counts = pc.binary_replace_slice(lines.text.take(call_at), 0, len("calls="), "")
    split = pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(counts), max_splits=1)
    return lines.integers(pc.list_element(split, 0), call_at, "the number of calls")


def _called_modules(
    lines: Lines, codes: np.ndarray, call_at: np.ndarray, callers: np.ndarray
) -> np.ndarray:
    """`cob=` holds for one call, or for one `cfn=` where callgrind left out a call without cost."""
    named_at = np.concatenate(([-1], np.flatnonzero(lines.kinds == Kind.CALLED_MODULE)))
    latest = named_at[np.searchsorted(named_at, call_at) - 1]
    callee_at = np.flatnonzero(lines.kinds == Kind.CALLED_FUNCTION)
    callees_since = np.searchsorted(callee_at, call_at) - np.searchsorted(callee_at, latest)
    holds = (latest > np.concatenate(([-1], call_at))[:-1]) & (callees_since <= 1)
    return np.where(holds, codes[latest], callers)
