"""A results folder may come from someone else, so nothing is written or deleted through a link."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.folder import ResultsFolder


def require_own(*folders: Path) -> None:
    """Before results in these folders are changed. Through a link they can only be read."""
    for folder in folders:
        if folder.is_symlink():
            raise InputError(
                f"a link to {folder.readlink()}, and profmatrix changes no results through a link",
                folder,
                hint="Put a copy in its place, or give other --results.",
            )


def drop_links(folder: ResultsFolder) -> None:
    """Remove the links among all that can be made again; never what they point to."""
    for path in _derived(folder):
        if path.is_symlink():
            path.unlink(missing_ok=True)


def _derived(folder: ResultsFolder) -> Iterator[Path]:
    """Lazily and parents first, so that a link is gone before anything is looked for in it."""
    tables = list(folder.table_files.values())
    yield from (folder.database, folder.report, tables[0].parent, *tables)
    yield from (folder.timelines, folder.builds, folder.work)
    yield from folder.timelines.glob("*")
    # Deeper down, links are a build's own. A build is only ever added to where it was made.
    yield from folder.builds.glob("*")
    yield from folder.builds.glob("from-*/*")
    for parent, folders, files in os.walk(folder.work):
        yield from (Path(parent, name) for name in folders + files)
        if parent == str(folder.work) and "drafts" in folders:
            folders.remove("drafts")  # running programs' files; each draft has a new name
