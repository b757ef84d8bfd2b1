"""Keeps results.duckdb in step with the runs and records, reusing what the last one held."""

from __future__ import annotations

import hashlib
import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

import duckdb

from profmatrix.errors import InputError
from profmatrix.store.database import Database, connect
from profmatrix.store.files import file_signature, read_json, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import record_paths
from profmatrix.store.schema import quoted_text
from profmatrix.version import __version__


def open_database(folder: ResultsFolder, *, reload: bool = False) -> Database:
    """The folder's database, made again first if it is missing, damaged or out of date."""
    state = database_state(folder)
    intact = _is_intact(folder)
    if intact and not reload and (database := _open_if_current(folder, state)):
        return database

    from profmatrix.analysis.rebuild import fill_database

    if not os.access(folder.root, os.W_OK):
        database = Database(folder, connect())
        fill_database(database, state, _code_version(), intact)
        return database

    # A reader's lock is on the old file, so a new one renamed over it never waits.
    draft = folder.root / f".results-{secrets.token_hex(4)}.duckdb"
    try:
        with Database(folder, _attached(draft, read_only=False)) as database:
            fill_database(database, state, _code_version(), intact)
            database.connection.execute("CHECKPOINT")
        connection = _attached(draft, read_only=True)
        write_json(_signature_file(folder), file_signature(draft))
        draft.replace(folder.database)
    finally:
        draft.unlink(missing_ok=True)
        Path(f"{draft}.wal").unlink(missing_ok=True)
    return Database(folder, connection)


def _signature_file(folder: ResultsFolder) -> Path:
    return folder.work / "database.json"


def _is_intact(folder: ResultsFolder) -> bool:
    """DuckDB itself notices a damaged block only when a query reaches it."""
    try:
        return bool(read_json(_signature_file(folder)) == file_signature(folder.database))
    except (OSError, InputError):
        return False


def _open_if_current(folder: ResultsFolder, state: str) -> Database | None:
    with suppress(duckdb.Error):
        connection = _attached(folder.database, read_only=True)
        if connection.execute("SELECT state FROM internal.source").fetchone() == (state,):
            return Database(folder, connection)
        connection.close()
    return None


def _attached(path: Path, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    connection = connect()
    # Small blocks keep a small campaign's file small; the old format opens in any 1.x client.
    mode = "READ_ONLY" if read_only else "BLOCK_SIZE 16384, STORAGE_VERSION 'v1.0.0'"
    connection.execute(f"ATTACH {quoted_text(str(path))} AS results ({mode}); USE results")
    return connection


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
