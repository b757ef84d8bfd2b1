"""Keeps results.duckdb in step with the runs and records, reusing what the last one held."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import duckdb

from profmatrix.store import database_file
from profmatrix.store.database import Database, connect
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import record_paths
from profmatrix.version import __version__


def open_database(folder: ResultsFolder, *, reload: bool = False) -> Database:
    """The folder's database, made again first if it is missing, not ours or out of date."""
    state = database_state(folder)
    is_ours = database_file.is_ours(folder)
    if is_ours and not reload and (database := _open_if_current(folder, state)):
        return database

    from profmatrix.analysis.rebuild import fill_database

    if not os.access(folder.root, os.W_OK):
        database = Database(folder, connect())
        fill_database(database, state, _code_version(), is_ours)
        return database

    with database_file.draft_file(folder) as draft:
        with database_file.created(folder, draft) as database:
            fill_database(database, state, _code_version(), is_ours)
        database = database_file.opened(folder, draft)
        database_file.publish(folder, draft)
    return database


def _open_if_current(folder: ResultsFolder, state: str) -> Database | None:
    with suppress(duckdb.Error):
        database = database_file.opened(folder, folder.database)
        if database.rows("SELECT state FROM internal.source") == [{"state": state}]:
            return database
        database.close()
    return None


def database_state(folder: ResultsFolder) -> str:
    digest = hashlib.sha256(_code_version().encode())
    for path in record_paths(folder):
        digest.update(f"{path.name} {path.stat().st_size}".encode())
    return digest.hexdigest()


@cache
def _code_version() -> str:
    """Changes with the code that derives tables, so that better analysis reaches old results."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(__version__.encode())
    for part in ("analysis", "stats", "store"):
        for path in sorted((package / part).rglob("*")):
            if path.suffix in (".py", ".sql"):
                digest.update(path.read_bytes())
    return digest.hexdigest()
