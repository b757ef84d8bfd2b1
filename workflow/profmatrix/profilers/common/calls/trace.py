"""Follows one trace file piece by piece, and hands out its whole calls."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.profilers.common.calls import lines as line_columns
from profmatrix.profilers.common.calls.count_table import CountTable
from profmatrix.profilers.common.calls.family import Family, concerns_family
from profmatrix.profilers.common.calls.lines import ABSENT, NS_PER_SECOND, Flags, Integers, Lines
from profmatrix.profilers.common.calls.pairing import HALF, Halves, join
from profmatrix.profilers.common.parallel import map_in_threads
from profmatrix.profilers.common.source import Source

_DAY_NS = 86_400 * NS_PER_SECOND
_YEAR_NS = 365 * _DAY_NS
# The tools' own remarks, -k's stacks, and dumps of what was read or written.
_REMARK = r"^$|^(?:\S*/)?[sl]trace: |^ [>|*] |^\[ Process |^Process \d+ |^ <unfinished|^System call"
# ltrace shows these returning in the child too, and its -c counts that as a call.
_RETURNS_TWICE = re.compile(r"(?:\S+->)?(?:SYS_|_*)(?:v?fork|clone|daemon|forkpty)(?:@.*)?")


class Vocabulary(dict[str, int]):
    """Numbers words in the order in which they are first looked up."""

    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]


class Trace:
    def __init__(self, source: Source, tool: str) -> None:
        self.source = source
        self.names = Vocabulary()
        self.errors = Vocabulary({"": 0})
        self.family = Family(None)
        self.count_table = CountTable(source.path)
        self.unreturned = 0
        self.unstarted = 0
        self.foreign_lines = 0
        self.first_foreign_line = 0
        self.cut_at: int | None = None
        self.line_count = 0
        self._tool = tool
        self._waiting: Halves = np.empty(0, HALF)
        self._interrupted: tuple[int, int] | None = None  # the last piece's last call: tid, name
        self._is_relative: bool | None = None
        self._last_time_ns: int | None = None

    def calls(self) -> Iterator[Halves]:
        for lines in map_in_threads(line_columns.split, line_columns.pieces(self.source)):
            yield self._calls_in(lines)
            self.line_count += len(lines.text)
        self.unreturned += len(self._waiting)
        if self.count_table.is_open:
            self.cut_at = self.line_count

    def _calls_in(self, lines: Lines) -> Halves:
        words = lines.word.dictionary.to_pylist()
        word = lines.word.indices.to_numpy()
        name = np.array([self._name_number(text) for text in words], np.int64)[word]
        resumes = np.array([text.startswith("<") for text in words])[word]
        is_other = np.array([not text for text in words])[word]
        errors = [self.errors[text] for text in lines.error.dictionary.to_pylist()]

        rows = np.empty(len(word), HALF)
        rows["tid"], rows["name"], rows["duration_ns"] = lines.tid, name, lines.duration_ns
        rows["time_ns"] = self._absolute(lines)
        rows["error"] = np.array(errors, np.int64)[lines.error.indices.to_numpy()]
        rows["never_returns"] = lines.never_returns
        rows["opens"] = (name != ABSENT) & ~resumes & ~lines.has_result
        continues = self._continuations(rows, lines, is_other)
        closes = (resumes & lines.has_result) | continues

        for_family = np.array([concerns_family(text) for text in words])[word]
        self._tell_family(lines, for_family, is_other)
        self._take_others(lines, is_other & ~continues)
        if not lines.ends_in_newline and _is_cut(lines, name, is_other, self.count_table):
            self.cut_at = self.line_count + len(word)

        joined, left = join(np.concatenate([self._waiting, rows.compress(rows["opens"] | closes)]))
        self._waiting = left[left["opens"]]
        whole = rows.compress((name != ABSENT) & ~resumes & lines.has_result)
        calls = np.concatenate([whole, joined, self._second_returns(left[~left["opens"]])])
        self.unreturned += int(calls["never_returns"].sum())
        calls = calls.compress(~calls["never_returns"])
        return calls.take(np.argsort(calls["time_ns"], kind="stable"))

    def _name_number(self, word: str) -> int:
        if word in ("", "--- ", "+++ "):
            return ABSENT
        name = word.removeprefix("<... ").removesuffix("(").removesuffix(" resumed>")
        return self.names[re.sub(r"^[^ <(]+?(?<!operator)->", "", name)]  # without the caller

    def _absolute(self, lines: Lines) -> Integers:
        """Times that only rise: -r's steps are added up, and -t goes on past midnight."""
        times = lines.time_ns.copy()
        known = times[times != ABSENT]
        if not len(known):
            return times
        if self._is_relative is None:
            restarts = known[0] == 0 or bool((np.diff(known) < 0).any())
            self._is_relative = not lines.is_time_of_day and known.max() < _YEAR_NS and restarts
        last = self._last_time_ns
        if self._is_relative:
            known = (last or 0) + np.cumsum(known)
        elif lines.is_time_of_day:
            steps = np.diff(known, prepend=known[0] if last is None else last % _DAY_NS)
            days = np.cumsum(steps < -_DAY_NS // 2) - np.cumsum(steps > _DAY_NS * 23 // 24)
            known = known + ((last or 0) // _DAY_NS + days) * _DAY_NS
        self._last_time_ns = int(known[-1])
        times[times != ABSENT] = known
        return times

    def _continuations(self, rows: Halves, lines: Lines, is_other: Flags) -> Flags:
        """On stderr, a program's own output can break a call's line; its result comes later."""
        is_call = rows["name"] != ABSENT
        broken = is_call & ~lines.has_result & ~lines.suspended
        events = np.flatnonzero(is_call | (is_other & lines.has_result))
        continues = np.zeros(len(rows), np.bool_)
        if not len(events):
            return continues
        follows = broken[events[:-1]] & is_other[events[1:]]
        before, after = events[:-1][follows], events[1:][follows]
        continues[after] = True
        rows["tid"][after], rows["name"][after] = rows["tid"][before], rows["name"][before]
        first, last = events[0], events[-1]
        if self._interrupted and is_other[first]:
            continues[first] = True
            rows["tid"][first], rows["name"][first] = self._interrupted
        self._interrupted = (rows["tid"][last], rows["name"][last]) if broken[last] else None
        return continues

    def _second_returns(self, unstarted: Halves) -> Halves:
        names = list(self.names)
        twice = [n for n in np.unique(unstarted["name"]) if _RETURNS_TWICE.fullmatch(names[n])]
        calls = unstarted[np.isin(unstarted["name"], twice if self._tool == "ltrace" else [])]
        timed = (calls["time_ns"] != ABSENT) & (calls["duration_ns"] != ABSENT)
        calls["time_ns"][timed] -= calls["duration_ns"][timed]
        self.unstarted += len(unstarted) - len(calls)
        return calls

    def _tell_family(self, lines: Lines, wanted: Flags, is_other: Flags) -> None:
        if self.line_count == 0:
            first = int(lines.tid[np.argmin(is_other)])
            self.family.root = None if first == ABSENT else first
        for number, line in self._numbered(lines, wanted):
            self.family.take(number, line)

    def _take_others(self, lines: Lines, is_other: Flags) -> None:
        if not is_other.any():
            return
        is_remark = pc.match_substring_regex(lines.text, _REMARK).to_numpy(zero_copy_only=False)
        for number, line in self._numbered(lines, is_other & ~is_remark):
            is_cut_row = number == self.line_count + len(is_other) and not lines.ends_in_newline
            if self.count_table.is_open and is_cut_row and "total" not in line:
                continue
            if line.strip() and not self.count_table.take(number, line):
                self.foreign_lines += 1
                self.first_foreign_line = self.first_foreign_line or number

    def _numbered(self, lines: Lines, wanted: Flags) -> Iterator[tuple[int, str]]:
        rows = np.flatnonzero(wanted)
        numbers = (rows + self.line_count + 1).tolist()
        return zip(numbers, lines.text.take(pa.array(rows)).to_pylist(), strict=True)


def _is_cut(lines: Lines, name: Integers, is_other: Flags, table: CountTable) -> bool:
    """For a last line without a newline: whether more of it is missing than that."""
    text = lines.text[-1].as_py()
    if name[-1] == ABSENT and not is_other[-1]:
        return not text.endswith((" +++", " ---"))
    if is_other[-1]:
        return bool(text) and not (table.totals or lines.has_result[-1])
    lost_duration = lines.duration_ns[-1] == ABSENT and (lines.duration_ns != ABSENT).any()
    return not lines.has_result[-1] or bool(lost_duration and not lines.never_returns[-1])
