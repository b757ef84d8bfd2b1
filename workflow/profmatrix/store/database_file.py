"""results.duckdb as a file: whether to believe it, and opening it on any file system."""

from __future__ import annotations

import hashlib
import hmac
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb

from profmatrix.errors import InputError
from profmatrix.native import cache_folder
from profmatrix.store.database import Database, connect
from profmatrix.store.files import read_json, regular_blocks, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.links import drop_links
from profmatrix.store.schema import quoted_text

# Small blocks keep a small campaign's file small; the old format opens in any 1.x client.
_NEW_FILE = "BLOCK_SIZE 16384, STORAGE_VERSION 'v1.0.0'"


def is_ours(folder: ResultsFolder) -> bool:
    """Whether this user's profmatrix wrote these very bytes.

    Another's can hold views and macros that read the user's files, and so can a write-ahead log.
    And DuckDB itself notices a damaged block only when a query reaches it.
    """
    if os.path.lexists(_log_of(folder.database)):
        return False
    try:
        return bool(read_json(_signature_file(folder)) == _signature(folder.database))
    except (OSError, InputError):
        return False


def attach_for_reading(connection: duckdb.DuckDBPyConnection, path: Path, name: str) -> None:
    def attach(file: Path | str) -> None:
        connection.execute(f"ATTACH {quoted_text(str(file))} AS {name} (READ_ONLY)")

    try:
        attach(path)
    except duckdb.IOException:  # it opens no file that it cannot lock
        with tempfile.TemporaryDirectory(prefix="profmatrix-") as scratch:
            attach(shutil.copyfile(path, Path(scratch, path.name)))


def opened(folder: ResultsFolder, path: Path) -> Database:
    connection = connect()
    attach_for_reading(connection, path, "results")
    return Database(folder, connection.execute("USE results"))


@contextmanager
def draft_file(folder: ResultsFolder) -> Iterator[Path]:
    draft = folder.root / f".results-{secrets.token_hex(4)}.duckdb"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
        _log_of(draft).unlink(missing_ok=True)


@contextmanager
def created(folder: ResultsFolder, draft: Path) -> Iterator[Database]:
    """An empty database, which lies in `draft` afterwards."""
    with ExitStack() as stack:
        database, path = stack.enter_context(Database(folder, connect())), draft
        try:
            _create(database, path)
        except duckdb.IOException:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="profmatrix-"))
            _create(database, path := Path(scratch, draft.name))
        yield database
        database.connection.execute("CHECKPOINT")
        database.close()
        if path != draft:
            shutil.copyfile(path, draft)


def publish(folder: ResultsFolder, draft: Path) -> None:
    """A reader's lock is on the old file, so a new one renamed over it never waits."""
    drop_links(folder)
    with suppress(InputError, PermissionError):  # unsigned, it is only made again
        write_json(_signature_file(folder), _signature(draft))
    _log_of(folder.database).unlink(missing_ok=True)
    draft.replace(folder.database)


def _create(database: Database, path: Path) -> None:
    target = quoted_text(str(path))
    database.connection.execute(f"ATTACH {target} AS results ({_NEW_FILE}); USE results")


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def _signature_file(folder: ResultsFolder) -> Path:
    return folder.work / "database.json"


def _signature(path: Path) -> str:
    signature = hmac.new(_users_secret(), digestmod=hashlib.sha256)
    for block in regular_blocks(path):
        signature.update(block)
    return signature.hexdigest()


def _users_secret() -> bytes:
    path = cache_folder() / f"secret-{os.geteuid()}"
    if not (path.is_file() and path.stat().st_size):
        descriptor, draft = tempfile.mkstemp(dir=path.parent)  # only the user can read it
        with os.fdopen(descriptor, "wb") as file:
            file.write(secrets.token_bytes(32))
        Path(draft).replace(path)
    return path.read_bytes()
