"""Columns of numbers as NVIDIA's tools print them: in the locale of whoever ran the tool."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError

_PLAIN = r"^[-+]?(\d{1,40}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_SPACES = "[ '’\u00a0\u202f]"
_ONE_POINT_GROUP = r"^[1-9]\d{0,2}\.\d{3}$"


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """The mark that the numbers show, since 1,234 alone can be read either way."""
    votes = {".": 0, ",": 0}
    for column in columns:
        for mark, other in ((".", ","), (",", ".")):
            fraction = rf"\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+"
            grouped = rf"\d{{1,3}}([{other}]\d{{3}})+([{mark}]\d+|[{other}]\d{{3}})"
            shown = pc.match_substring_regex(column, rf"^[-+]?({fraction}|{grouped})$")
            votes[mark] += pc.sum(shown).as_py() or 0
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def numbers_in(
    texts: pa.Array, mark: str | None, error_at: Callable[[int, str], InputError]
) -> pa.Array:
    """NULL for what is no number. Without a `mark`, a comma parts thousands, as the tools print."""
    if mark is None:
        at = pc.index(pc.match_substring_regex(texts, _ONE_POINT_GROUP), True).as_py()
        if at >= 0:
            cause = f"{texts[at].as_py()} is ambiguous: the point may mark thousands or decimals"
            raise error_at(at, cause)
    grouping = rf"{_SPACES}|[{'.' if mark == ',' else ','}]"
    plain = pc.replace_substring_regex(texts, rf"(?:{grouping})(\d\d)", r"\1")
    plain = pc.replace_substring(plain, ",", ".") if mark == "," else plain
    return pc.if_else(pc.match_substring_regex(plain, _PLAIN), plain, None).cast(pa.float64())
