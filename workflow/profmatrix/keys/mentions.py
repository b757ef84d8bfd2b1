"""Names that a command line or a script mentions. They are guesses, to be looked up on disk."""

from __future__ import annotations

import re

_NAME = r"[\w.+@/-]+"
_PATH = re.compile(r"[\w.+@-]*(?:/[\w.+@-]+)+")
_SCRIPT = re.compile(rf"{_NAME}\.(?:sh|bash|py|pl|rb|js|lua|R|jl|tcl|awk)\b(?![\w./-])")
_PREFIX = r"(?:exec|env|nice|time|nohup|then|do|else|\w+=\S*)[ \t]+"
_COMMAND = re.compile(
    rf"(?:^|[;|&(`]|^#!\S*/env)[ \t]*(?:{_PREFIX})*([A-Za-z_][\w.+-]*)(?=[\s;|&)]|$)", re.MULTILINE
)
_READ = re.compile(rf"""(?:(?<!<)<|\bcat[ \t])[ \t]*["']?({_NAME})""")
_CHANGED_INTO = re.compile(rf"""\bcd[ \t]+["']?({_NAME})""")
_LIBRARY_PATH = re.compile(r"\bLD_LIBRARY_PATH=(\S+)")
_IMPORTED = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)|(?:^|\s)-m[ \t]+(\w+)", re.MULTILINE)


def paths(text: str) -> list[str]:
    return _PATH.findall(text)


def scripts(text: str) -> list[str]:
    """Files that an interpreter runs, which need no permission to execute."""
    return _SCRIPT.findall(text)


def commands(shell_text: str) -> list[str]:
    """Words that a shell would look up on PATH."""
    return _COMMAND.findall(shell_text)


def files_read(shell_text: str) -> list[str]:
    """Only by `<` and `cat`: any other file may as well be an output."""
    return _READ.findall(shell_text)


def working_folders(shell_text: str) -> list[str]:
    return _CHANGED_INTO.findall(shell_text)


def library_folders(text: str) -> list[str]:
    values = (value.strip("\"';") for value in _LIBRARY_PATH.findall(text))
    return [folder for value in values for folder in value.split(":") if folder]


def python_modules(text: str) -> list[str]:
    return [imported or run for imported, run in _IMPORTED.findall(text)]
