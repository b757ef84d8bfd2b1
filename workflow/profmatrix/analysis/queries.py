"""Finds the .sql files that lie beside a module."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from profmatrix.store.clones import CLONE_SUFFIX
from profmatrix.store.schema import quoted_text


@cache
def query(module_file: str, name: str) -> str:
    """The text of `sql/NAME.sql` in the folder of `module_file` (pass `__file__`).

    `$CLONE_SUFFIX` is filled in here, since a macro's definition can take no bound value.
    """
    text = (Path(module_file).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    return text.replace("$CLONE_SUFFIX", quoted_text(CLONE_SUFFIX))
