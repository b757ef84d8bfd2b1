"""JSON that holds a list of benchmarks, and may end in the middle of it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.documents import whole_bytes
from profmatrix.profilers.common.source import Source

_DECODER = json.JSONDecoder(strict=False)
_NOT_FINITE = re.compile(r'(?<=": )(-NaN|-?nan|-?inf)(?=\s*[,}])')  # as C++ streams print them
_HALF_CHARACTER = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..", re.IGNORECASE)
_BETWEEN = re.compile(r"[\s,]*")


def is_object(source: Source) -> bool:
    return source.head_text.lstrip().startswith("{")


def listed(source: Source, key: str | None) -> tuple[dict[str, Any], list[Any], bool]:
    """The other keys, the whole items under `key`, and whether the file is cut off.

    Without a key, the list is the document.
    """
    text = _NOT_FINITE.sub("NaN", whole_bytes(source).decode(source.encoding, errors="replace"))
    text = _HALF_CHARACTER.sub(lambda found: found[1] or "?", text)  # Parquet holds UTF-8
    try:
        document = _DECODER.decode(text)
    except RecursionError:
        raise InputError("its values are nested too deeply", source.path) from None
    except json.JSONDecodeError as error:
        is_cut = "Unterminated" in error.msg or not re.search(r"[\]}]", text[error.pos :])
        if not is_cut:
            raise InputError(f"not JSON: {error.msg.lower()}", source.path, error.lineno) from None
        return *_before_the_cut(text, key), True
    return (document, list(document[key]), False) if key else ({}, list(document), False)


def _before_the_cut(text: str, key: str | None) -> tuple[dict[str, Any], list[Any]]:
    head: dict[str, Any] = {}
    items = []
    if opening := re.search(rf'"{key}"\s*:\s*\[' if key else r"\[", text):
        position = opening.end()
        with suppress(json.JSONDecodeError):
            head = _DECODER.decode(text[:position] + "]}") if key else {}
            while between := _BETWEEN.match(text, position):
                item, position = _DECODER.raw_decode(text, between.end())
                items.append(item)
    return head, items
