"""Mends what Kineto writes that is no JSON: it prints numbers and names as they are."""

from __future__ import annotations

import json
import re

_NOT_FINITE = re.compile(r"-?(inf|nan)\b")
_NAME = re.compile(r'"name": ?"((?:(?!"ph":).)*?)",\s*"(?:pid|tid|ts|cat|args)":', re.DOTALL)
_KEY = re.compile(r'\s*"[^"\n]*"\s*:')
_LONGEST_TEXT = 1 << 16


def with_number_mended(text: str, error: json.JSONDecodeError) -> str | None:
    """`text` with NaN for the word at the error, if that is printf's for what is not finite."""
    word = _NOT_FINITE.match(text, error.pos)
    if word is None or not error.msg.startswith("Expecting value"):
        return None
    return text[: word.start()] + "NaN".rjust(len(word[0])) + text[word.end() :]


def with_text_escaped(text: str, error: json.JSONDecodeError) -> str | None:
    """`text` with backslashes added, if a quote or a backslash within a string caused the error."""
    place = error.pos
    # An event's name may hold anything, but the key after it shows where it ends.
    first = text.find('"name":', 0, place)
    name = _NAME.match(text, first, first + _LONGEST_TEXT) if first >= 0 else None
    if name and place < name.end() and not _lacks_comma(text, place):
        escaped = name[1].replace("\\", "\\\\").replace('"', '\\"')
        return text[: name.start(1)] + escaped + text[name.end(1) :]
    if error.msg.startswith("Invalid \\"):
        place = text.rfind("\\", 0, place + 1)
    elif error.msg.startswith("Expecting ','") and not _lacks_comma(text, place):
        place = len(text[:place].rstrip(" ")) - 1
        rest = text[place : place + _LONGEST_TEXT].partition("\n")[0]
        if not rest.startswith('"') or '"' not in rest[1:]:
            return None
    else:
        return None
    return f"{text[:place]}\\{text[place:]}"


def _lacks_comma(text: str, place: int) -> bool:
    return _KEY.match(text, place) is not None
