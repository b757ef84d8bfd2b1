"""Numbers in CSV cells, as tools and spreadsheets spell them.

Each function raises ValueError with a cause that reads on from the cell: "… is not a number".
"""

from __future__ import annotations

import re
from decimal import Decimal

_ABSENT = frozenset({"", "-", "n/a", "na", "#n/a", "nan", "-nan", "none", "null"})
_SPACED_GROUPS = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")
_COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})")
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[-+]?(\d{1,400}(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)


def integer(cell: str) -> int | None:
    """Exact, never through a float. A fraction (a mean of several times) is rounded."""
    if cell.isascii() and cell.isdigit() and len(cell) < 30:
        return int(cell)
    text = cell.strip().lower()
    if text in _ABSENT:
        return None
    if re.fullmatch(r"0x[0-9a-f]{1,16}", text):
        return int(text, 16)
    if _ONE_GROUP.fullmatch(text) and text.endswith(".000"):
        raise ValueError("is ambiguous: the point may mark thousands or decimals")
    value = Decimal(_plain(text.replace(".", "") if _ONE_GROUP.fullmatch(text) else text))
    if int(value.as_tuple().exponent) > 0:
        raise ValueError("has lost its last digits: a spreadsheet rounded it")
    return round(value)


def decimal(cell: str, separator: str = ",") -> float | None:
    """A file whose fields are split by semicolons is taken to have decimal commas."""
    text = cell.strip().lower()
    if text in _ABSENT:
        return None
    if text.lstrip("+-") in ("inf", "infinity"):
        return float(text)
    if "," in text and _ONE_GROUP.fullmatch(text):
        if separator != ";":
            raise ValueError("is ambiguous: the comma may mark thousands or decimals")
        text = text.replace(",", ".")
    return float(_plain(text))


def _plain(text: str) -> str:
    """Without thousands marks, and with a decimal point."""
    text = _SPACED_GROUPS.sub("", text).replace("−", "-")
    if _COMMA_GROUPS.fullmatch(text):
        text = text.replace(",", "")
    elif _POINT_GROUPS.fullmatch(text):
        text = text.replace(".", "")
    text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text):
        raise ValueError("is not a number")
    return text
