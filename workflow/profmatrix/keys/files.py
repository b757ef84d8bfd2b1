"""Lists the files of a folder that can matter to a build or a run."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.measure.digests import Digests
from profmatrix.store.files import read_json_or_empty, write_json
from profmatrix.store.folder import FORMAT_FILE, ResultsFolder

_NEVER_MATTER = {".git", ".hg", ".svn", ".snakemake", "__pycache__"}
MOST_FILES = 200_000


def files_under(folder: Path) -> list[Path]:
    """Sorted; links are followed, and results folders left out."""
    found = []
    for path in _walk(folder, {folder.resolve()}):
        found.append(path)
        if len(found) > MOST_FILES:
            hint = "Name a smaller folder."
            raise InputError(f"more than {MOST_FILES:,} files to hash", folder, hint=hint)
    return sorted(found)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name not in _NEVER_MATTER]
    for entry in sorted(entries, key=lambda each: each.name):
        path = Path(entry.path)
        if not os.access(path, os.R_OK):
            continue
        if entry.is_file():
            yield path
        elif entry.is_dir() and not (path / FORMAT_FILE).exists() and path.resolve() not in seen:
            yield from _walk(path, seen | {path.resolve()})


def digest_of(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def kept_digests(folder: ResultsFolder) -> Digests:
    return Digests(read_json_or_empty(folder.work / "digests.json"))


def keep_digests(folder: ResultsFolder, digests: Digests) -> None:
    write_json(folder.work / "digests.json", digests.worth_keeping())
