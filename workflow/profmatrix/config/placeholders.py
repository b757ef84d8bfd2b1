"""{name} in a config's text. `{{` and `}}` are braces."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from profmatrix.measure.task import TMP

NAME = r"[^\W\d][\w-]*"
_PIECE = re.compile(rf"\{{\{{|\}}\}}|\{{({NAME})\}}|[{{}}]")
# A shell's own ${NAME} and braces pass through, as do awk's.
_SHELL_PIECE = re.compile(rf"""\\.|['"]|\$\{{[^{{}}]*\}}|\{{\{{|\}}\}}|\{{({NAME})\}}""", re.DOTALL)


def names_in(template: str, shell: bool = False) -> list[str]:
    pieces = (_SHELL_PIECE if shell else _PIECE).finditer(template)
    return [piece[1] for piece in pieces if piece[1]]


def filled(template: str, values: Mapping[str, str]) -> str:
    """Values go in as they are, and are not searched for placeholders themselves."""
    if "{" not in template and "}" not in template:
        return template
    return _PIECE.sub(lambda piece: values[piece[1]] if piece[1] else piece[0][0], template)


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
