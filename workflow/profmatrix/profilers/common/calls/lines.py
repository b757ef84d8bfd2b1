"""Splits a piece of a trace into columns, a row for each line. Pieces are independent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from profmatrix.profilers.common.calls import LINE_START
from profmatrix.profilers.common.source import Source

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

ABSENT = -1
NS_PER_SECOND = 10**9
PIECE_CHARACTERS = 2 << 20

# LINE_START for `-f` with a clock. It never has a choice to make, so RE2 is twice as fast.
_COMMON_START = (
    r"^(?P<tid>[0-9]{1,7}) +(?P<clock>[0-9][0-9](?:[0-9]{8}|:[0-9][0-9]:[0-9][0-9]))"
    r"\.(?P<fraction>[0-9]{1,9}) (?P<word>[a-z_][a-z0-9_]*\(|<\.\.\. [a-z0-9_]+ resumed>)"
)
_SUSPENDED = r"<(?:unfinished|no return|detached|pid changed to [0-9]+) \.\.\.>$"
_HAS_RESULT = r"\) += [^ ]"
_ODD_RESULT = r"\) += [-?]"
_NO_RETURN = r"\) += \?(?: <[^>]*>)?$"
_ERROR = r'\) += (?:-1|\?) (?P<error>E[A-Z0-9_]+|\(errno [0-9]+\))[^"]*$'
_DURATION = r" <(?P<seconds>[0-9]{1,9})(?:[.,](?P<fraction>[0-9]{1,9}))?>$"


@dataclass(frozen=True)
class Lines:
    """A number that a line does not give is ABSENT."""

    text: pa.Array
    ends_in_newline: bool
    word: pa.DictionaryArray  # `name(`, `<... name resumed>`, `--- `, `+++ ` or empty
    tid: Integers
    time_ns: Integers
    is_time_of_day: bool
    duration_ns: Integers
    error: pa.DictionaryArray
    suspended: Flags  # a later line of the same thread resumes it
    has_result: Flags
    never_returns: Flags


def pieces(source: Source) -> Iterator[str]:
    """Whole lines, about PIECE_CHARACTERS at a time."""
    with source.open_text() as file:
        while piece := file.read(PIECE_CHARACTERS):
            yield piece if piece.endswith("\n") else piece + file.readline()


def split(piece: str) -> Lines:
    text = pc.split_pattern(pa.array([piece]), "\n").flatten()
    ends_in_newline = piece.endswith("\n")
    text = pc.ascii_rtrim_whitespace(text[:-1] if ends_in_newline else text)
    # As bytes, the patterns compile to much smaller programs than they do for UTF-8.
    raw = text.view(pa.binary())
    common = pc.extract_regex(raw, _COMMON_START)
    others = pc.extract_regex(_only(raw, common.is_null()), LINE_START)
    start = _groups(pc.coalesce(common, others) if common.null_count else common)
    duration = _groups(pc.extract_regex(raw, _DURATION))
    odd_results = _only(raw, pc.match_substring_regex(raw, _ODD_RESULT))
    suspended = _matches(raw, _SUSPENDED)
    has_result = _matches(raw, _HAS_RESULT) & ~suspended
    clock = start["clock"].dictionary_encode()
    return Lines(
        text=text,
        ends_in_newline=ends_in_newline,
        word=start["word"].dictionary_encode(),
        tid=_integers(start["tid"]),
        time_ns=_nanoseconds(_clock_seconds(clock), start["fraction"]),
        is_time_of_day=bool(pc.any(pc.match_substring(clock.dictionary, ":")).as_py()),
        duration_ns=_nanoseconds(_integers(duration["seconds"]), duration["fraction"]),
        error=_groups(pc.extract_regex(odd_results, _ERROR))["error"].dictionary_encode(),
        suspended=suspended,
        has_result=has_result,
        never_returns=_matches(odd_results, _NO_RETURN),
    )


def _only(raw: pa.Array, wanted: pa.Array) -> pa.Array:
    """NULL for the other lines, which a pattern then skips."""
    return pc.if_else(wanted, raw, None)


def _groups(found: pa.StructArray) -> dict[str, pa.Array]:
    """Each named group's text; empty where it took no part."""
    return {
        field.name: column.fill_null(b"").view(pa.string())
        for field, column in zip(found.type, found.flatten(), strict=True)
    }


def _matches(raw: pa.Array, pattern: str) -> Flags:
    return pc.match_substring_regex(raw, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _integers(digits: pa.Array) -> Integers:
    return pc.if_else(pc.equal(digits, ""), str(ABSENT), digits).cast(pa.int64()).to_numpy()


def _clock_seconds(clock: pa.DictionaryArray) -> Integers:
    def seconds(text: str) -> int:
        parts = reversed(text.split(":"))
        return sum(int(part) * 60**place for place, part in enumerate(parts)) if text else ABSENT

    distinct = np.array([seconds(text) for text in clock.dictionary.to_pylist()], np.int64)
    distinct[distinct >= 2**62 // NS_PER_SECOND] = ABSENT
    return distinct[clock.indices.to_numpy()]


def _nanoseconds(seconds: Integers, fraction: pa.Array) -> Integers:
    rest = pc.ascii_rpad(fraction, 9, "0").cast(pa.int64()).to_numpy()
    return np.where(seconds == ABSENT, ABSENT, seconds * NS_PER_SECOND + rest)
