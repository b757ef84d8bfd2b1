"""`perf script` text, as samples."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from profmatrix.errors import InputError
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.hybrid import split_event
from profmatrix.profilers.common.source import Source

UNKNOWN = "[unknown]"
INLINED = "inlined"  # perf's word, in place of a module

_THREAD = r"(?P<pid>-?\d{1,9}/)?(?P<tid>-?\d{1,9})"
# Without an event's name, the padding after a period tells it from an address of digits.
_AFTER_TIME = (
    r"(?:\s+(?P<period>\d{1,18})(?=\s|$))?"
    r"(?:\s+(?P<event>[A-Za-z_]\S*):|(?<=:)|(?=\s*$)"
    r"|(?(time)(?=  +[0-9a-f]+ | [0-9a-f]{16} )|(?!)))"
    r"(?:\s+(?P<rest>.*))?"
)
_HEAD = re.compile(
    rf"\s*(?P<comm>\S.{{0,63}}?)\s+{_THREAD}(?P<cpu>\s+\[-?\d+\])?(?P<time>\s+\d+[.,]\d+:)?"
    + _AFTER_TIME
)
# -F may leave out the name or the thread, and add `misc` and `tod` before the time.
_CUSTOM_HEAD = re.compile(
    rf"\s*(?:(?P<comm>\S.{{0,63}}?)\s+)??(?:{_THREAD}\s+)?(?P<cpu>\[-?\d+\]\s+)?"
    r"(?:[KUHGg]\s+)?(?:\d{4}-\d\d-\d\d [\d:.]+\s+)?(?P<time>\d+[.,]\d{6,9}:)" + _AFTER_TIME
)
_FRAME = re.compile(r"\s*(?P<address>[0-9a-f]{1,16})(?:\s+(?P<place>.*?))?\s*")
_CHAIN_FRAME = re.compile(r"(?:\t| {4})\s*[0-9a-f]{1,16}\s+\S.*")
_WHOLE_FRAME = re.compile(r"\s*[0-9a-f]{1,16} \S.* \([/\[].*\)")
_SOURCE_LINE = re.compile(r"\s+(?:(?:\S.*)?:\d+|\S+\[[0-9a-f]+\])(?: \(inlined\))?\s*|\|\d+\s.*")
_BOOKKEEPING = re.compile(r"PERF_RECORD_(?!LOST|THROTTLE)")  # --show-task-events and the like
_ADDRESS = re.compile(r" +[0-9a-f]{1,16}(?= \S)")
_ADDRESS_WIDTH = 17  # with the space before it
_UP_TO_MODULE = re.compile(r".* \([/\[][^()]*\)(?= )")
_OFFSET = re.compile(r"\+0x[0-9a-f]+$")
# How exact the sample's address is, and whether guests count: neither changes what is counted.
_PRECISION = re.compile(r"(?<=[:/])([ukhpPHGIS]+)$")
_HEADER_FACT = re.compile(r"# (hostname|perf version|cpudesc) : (.*)")
_MOST_CACHED_LINES = 500_000


class Frame(NamedTuple):
    function: str
    module: str | None
    file: str | None = None


class Sample(NamedTuple):
    event: str
    core: str | None  # its kind, on a hybrid CPU
    tid: int | None
    thread: str | None
    period: int | None
    frames: tuple[Frame, ...]  # leaf first
    leaf: Frame  # the function that holds the address, where frames[0] was inlined into it
    has_stack: bool


@dataclass
class Script:
    """One file. The other fields are filled once the samples have been read."""

    source: Source
    facts: dict[str, str] = field(default_factory=dict)
    cut_at: int | None = None
    foreign_lines: list[int] = field(default_factory=list)

    def samples(self) -> Iterator[Sample]:
        has_periods = _has_periods(self.source.head_text)
        known: dict[str, tuple[str, Frame]] = {}
        head: re.Match[str] | None = None
        chain: list[tuple[str, Frame]] = []
        with self.source.open_text() as file:
            for number, line in enumerate(file, 1):
                if head and (entry := known.get(line)):
                    chain.append(entry)
                    continue
                text = line.rstrip()
                if not line.endswith("\n") and text and not _ends_in_module(text):
                    self.cut_at, head = number, None if chain else head
                    break
                following = None if line.startswith("\t") else _match_head(text)
                if following or not text:
                    if head and (following or chain):
                        yield _sample(head, chain, has_periods)
                        head, chain = None, []
                    head = following or head
                elif head and (entry := _frame(text)):
                    if len(known) > _MOST_CACHED_LINES:
                        known.clear()
                    known[line] = entry
                    chain.append(entry)
                elif fact := _HEADER_FACT.match(text):
                    self.facts[fact[1]] = fact[2].strip()
                elif _SOURCE_LINE.fullmatch(text):
                    if chain and text.endswith(f"({INLINED})"):  # -F +srcline moves the word here
                        chain[-1] = chain[-1][0], chain[-1][1]._replace(module=INLINED)
                elif line[0] == "\t":
                    cause = (
                        "not a frame of a stack" if head else "a frame without its sample's line"
                    )
                    hint = None if head else "perf script's -F must keep `time` or `event`."
                    raise InputError(cause, self.source.path, number, excerpt=text, hint=hint)
                elif text[0] != "#" and not _BOOKKEEPING.search(text):
                    self.foreign_lines.append(number)
        if head and not (self.cut_at and not head["rest"]):
            yield _sample(head, chain, has_periods)


def recognises(head_text: str) -> bool:
    lines = [line.rstrip() for line in head_text.splitlines() if line.strip() and line[0] != "#"]
    for line, following in zip(lines[:50], [*lines[1:51], ""], strict=False):
        head = _match_head(line)
        if head and (head["event"] or head["time"]):
            own = _own_frame(head["rest"] or "")
            is_followed = _CHAIN_FRAME.fullmatch(following) or _WHOLE_FRAME.fullmatch(following)
            if is_followed or (own and own[1].module):
                return True
        elif all(text[:1] == "\t" and _WHOLE_FRAME.fullmatch(text) for text in (line, following)):
            return True  # so that reading it can say which field is missing
    return False


def _ends_in_module(line: str) -> bool:
    return (_split_module(line)[1] or "").startswith(("/", "[", INLINED))


def _match_head(line: str) -> re.Match[str] | None:
    if ":" not in line or "PERF_RECORD_" in line:
        return None
    head = _HEAD.fullmatch(line)
    if head and head["time"]:
        return head
    return _CUSTOM_HEAD.fullmatch(line) or (head if head and head["event"] else None)


def _has_periods(head_text: str) -> bool:
    """`worker 12 4102 cycles:` holds a period only if all of the file's samples do."""
    return all(head["period"] for head in map(_match_head, head_text.splitlines()[:-1]) if head)


def _sample(head: re.Match[str], chain: list[tuple[str, Frame]], has_periods: bool) -> Sample:
    thread, tid, period = head["comm"], head["tid"], head["period"]
    if period and not (has_periods or head["pid"] or head["cpu"] or head["time"]):
        thread, tid, period = f"{thread} {tid}", period, None
    own = None if chain else _own_frame(head["rest"] or "")
    entries = chain or [own or ("", Frame(UNKNOWN, None))]
    frames = tuple(frame for _, frame in entries)
    host = 0
    while frames[host].module == INLINED and host + 1 < len(frames):
        if entries[host + 1][0] != entries[0][0]:
            break
        host += 1
    return Sample(
        *_event_and_core(head["event"]),
        int(tid) if tid else None,
        thread,
        int(period) if period else None,
        frames,
        frames[host],
        own is None,
    )


@lru_cache(maxsize=256)
def _event_and_core(event: str | None) -> tuple[str, str | None]:
    core, name = split_event(event or "samples")
    name = _PRECISION.sub(lambda flags: re.sub("[^ukh]", "", flags[1]), name)
    return name.removesuffix(":"), core


@lru_cache(maxsize=65_536)
def _own_frame(fields: str) -> tuple[str, Frame] | None:
    """The frame on a sample's own line, between such fields as a data address and `insn`."""
    starts = [one.start() for one in _ADDRESS.finditer(fields) if len(one[0]) >= _ADDRESS_WIDTH]
    text = fields[starts[-1] :] if starts else fields
    whole = None if text.endswith(")") else _UP_TO_MODULE.match(text)
    return _frame(whole[0] if whole else text)


@lru_cache(maxsize=65_536)
def _frame(text: str) -> tuple[str, Frame] | None:
    """The address and the frame in `ADDR SYMBOL[+0xOFF] (MODULE)`."""
    found = _FRAME.fullmatch(text)
    if found is None:
        return None
    symbol, module = _split_module(found["place"] or "")
    function = demangle(_OFFSET.sub("", symbol)) or UNKNOWN
    module = module and _OFFSET.sub("", module)  # -F +dsoff
    return found["address"], Frame(function, None if module == UNKNOWN else module)


def _split_module(place: str) -> tuple[str, str | None]:
    """Symbol and module may both hold parentheses, so the last group is found from the end."""
    if place.endswith(")"):
        depth = 0
        for bracket in reversed(list(re.finditer("[()]", place))):
            depth += 1 if bracket[0] == ")" else -1
            start = bracket.start()
            if depth == 0 and (start == 0 or place[start - 1] == " "):
                return place[:start].rstrip(), place[start + 1 : -1].removesuffix(" (deleted)")
            if depth == 0:
                break
        symbol, found, path = place.partition(" (/")
        if found:
            return symbol, "/" + path[:-1]
    return place, None
