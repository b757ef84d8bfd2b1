"""The files and folders that can matter to a build or a run."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from typing import Any

from profmatrix.errors import InputError
from profmatrix.measure.digests import Digests
from profmatrix.store.files import read_json_or_empty, write_json
from profmatrix.store.folder import FORMAT_FILE, ResultsFolder

NEVER_LISTED = frozenset({".git", ".hg", ".svn", ".snakemake", "__pycache__"})
MOST_FILES = 200_000
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def listing(folder: str) -> list[os.DirEntry[str]]:
    """Sorted, and without results folders and what tools keep for themselves."""
    with os.scandir(folder) as entries:
        found = [entry for entry in entries if entry.name not in NEVER_LISTED]
    return sorted((e for e in found if not _is_results(e)), key=lambda entry: entry.name)


def _is_results(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir() and os.path.exists(f"{entry.path}/{FORMAT_FILE}")


def everything_under(folder: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is a folder. Links are followed."""
    folders, seen, count = [folder], set(), 0
    for each in folders:
        if (real := os.path.realpath(each)) in seen or not os.access(each, os.R_OK | os.X_OK):
            continue
        seen.add(real)
        yield each, True
        entries = listing(each)
        if (count := count + len(entries)) > MOST_FILES:
            hint = "Name a smaller folder."
            raise InputError(f"more than {MOST_FILES:,} files to hash", folder, hint=hint)
        folders += [entry.path for entry in entries if entry.is_dir()]
        yield from ((entry.path, False) for entry in entries if entry.is_file())


def is_under(path: str, folder: str) -> bool:
    """Also true of the folder itself."""
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


def digest_of(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def kept_digests(folder: ResultsFolder) -> Digests:
    return Digests(read_json_or_empty(folder.work / "digests.json"))


def keep_digests(folder: ResultsFolder, digests: Digests) -> None:
    write_json(folder.work / "digests.json", digests.worth_keeping())
