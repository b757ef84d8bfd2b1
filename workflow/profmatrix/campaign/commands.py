"""Commands as people type them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from profmatrix.errors import InputError

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[\n]|(^|\s)[~#]|^\s*\w+=")


def needs_shell(command: str) -> bool:
    """Whether a shell would do more than split it into words."""

    def what_remains(quoted: re.Match[str]) -> str:
        return "$" if re.match(r'".*[$`]', quoted[0], re.DOTALL) else "-"

    return _SHELL_SYNTAX.search(_QUOTED.sub(what_remains, command)) is not None


def words_of(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\\n", ""))
    except ValueError as error:
        raise InputError(f"cannot be split into words: {str(error).lower()}", command) from None


def how_to_name(argv: Sequence[str]) -> str | None:
    """Advice for a command whose first word is no executable."""
    if os.access(argv[0], os.X_OK) and Path(argv[0]).is_file():
        return f"Write ./{argv[0]}."
    if len(argv[0].split()) < 2 or os.path.lexists(argv[0]):
        return None
    whole = " ".join([argv[0], *map(shlex.quote, argv[1:])])
    if needs_shell(argv[0]):
        return f"No shell reads a command in quotes. Name one: -- sh -c {shlex.quote(whole)}"
    return f"The whole command arrived as one word. Leave out its quotes: -- {whole}"
