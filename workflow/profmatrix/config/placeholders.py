"""{name} in a config's text. `{{` and `}}` are braces."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from profmatrix.errors import InputError
from profmatrix.measure.task import TMP

NAME = r"[^\W\d][\w-]*"
_PIECE = re.compile(rf"\{{\{{|\}}\}}|\{{({NAME})\}}|[{{}}]")
# A shell's own ${NAME} and braces pass through, as do awk's.
_SHELL_PIECE = re.compile(rf"""\\.|['"]|\$\{{[^{{}}]*\}}|\{{\{{|\}}\}}|\{{({NAME})\}}""", re.DOTALL)
_BRACED = re.compile(r"\{\{|\}\}|(?<![$\\])\{([^{}\n]{1,80})\}")
# Arithmetic, or a format. As a statement of awk or of a shell, neither would do anything.
_FUNCTIONS = "int|float|round|abs|sqrt|log2|ceil|floor"
_OPERAND = rf"(?:[ (]|(?:{_FUNCTIONS})\()*-?\w+(?:\.\w+)?[ )]*"
_FORMAT = r":[<>^]?\d*(?:\.\d+)?[bdefgqsx]|:0\d+|![rs]"
_EXPRESSION = re.compile(rf"{_OPERAND}(?:(?:\*\*|//|<<|[-+*/%^]){_OPERAND})*(?:{_FORMAT})?")
_CASES = "Placeholders compute nothing: list values that go together under `cases`."
_BRACES = "For a brace itself, write {{ or }}."


def check(text: str, known: Sequence[str], owner: str, shell: bool = False) -> None:
    """Refuses an unknown placeholder, and what only looks like one."""
    for found in _BRACED.finditer(text):
        inside = found[1]
        if inside is None or inside in known or not _EXPRESSION.fullmatch(inside):
            continue
        names = re.findall(r"\b[^\W\d]\w*", inside)
        is_ours = any(re.search(rf"\b{re.escape(name)}\b", inside) for name in known)
        if re.fullmatch(NAME, inside):  # a misspelt name, unless it is as in {n-1}
            is_meant = is_ours and bool(re.search(r"-\d+$", inside))
        else:
            is_alone = not text[found.start() - 1 : found.start()].strip()
            is_alone &= not text[found.end() : found.end() + 1].strip()
            is_near = any(difflib.get_close_matches(name, known, 1, 0.8) for name in names)
            is_meant = bool(names) and (is_ours or is_near or is_alone)
        if is_meant:
            cause = f"{owner} uses {found[0]}, which is no placeholder"
            raise InputError(cause, hint=f"{_CASES} {_BRACES}")
    for name in names_in(text, shell):
        if name not in known:
            listed = ", ".join(f"{{{each}}}" for each in known) or "none"
            cause = f"{owner} uses {{{name}}}, but there is no such parameter"
            raise InputError(cause, hint=f"It has {listed}. {_BRACES}")


def names_in(template: str, shell: bool = False) -> list[str]:
    pieces = (_SHELL_PIECE if shell else _PIECE).finditer(template)
    return [piece[1] for piece in pieces if piece[1]]


def filled(template: str, values: Mapping[str, str]) -> str:
    """Values go in as they are, and are not searched for placeholders themselves."""
    return _as_format(template).format_map(values)


@cache
def _as_format(template: str) -> str:
    return _PIECE.sub(lambda piece: piece[0] if piece[1] else piece[0][0] * 2, template)


def partly_filled(template: str, values: Mapping[str, str]) -> str:
    """A template again, in which the other placeholders still stand."""

    def replacement(piece: re.Match[str]) -> str:
        if piece[1] and piece[1] not in values:
            return piece[0]
        return re.sub(r"[{}]", r"\g<0>\g<0>", values[piece[1]] if piece[1] else piece[0][0])

    return _PIECE.sub(replacement, template) if values else template


def filled_path(text: str, values: Mapping[str, str]) -> str:
    """In a path or a commit's name, any other braces are a part of it."""
    return re.sub(rf"\{{({NAME})\}}", lambda piece: values.get(piece[1], piece[0]), text)


def filled_for_shell(template: str, values: Mapping[str, str]) -> str:
    """Each value stays one word, also where the user put quotes around its placeholder."""
    quote = ""

    def replacement(piece: re.Match[str]) -> str:
        nonlocal quote
        text = piece[0]
        if piece[1]:
            value = values[piece[1]]
            word = '"${profmatrix_tmp}"' if value == TMP else shlex.quote(value)
            return quote + word + quote
        if text == "\\'" and quote == "'":
            quote = ""
        elif text in ("'", '"') and quote in ("", text):
            quote = "" if quote else text
        return text[0] if text in ("{{", "}}") else text

    return _SHELL_PIECE.sub(replacement, template)
