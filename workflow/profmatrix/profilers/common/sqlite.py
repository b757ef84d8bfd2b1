"""Reads SQLite files into Arrow, leaving them and their folder as they were."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import ROWS_PER_BATCH
from profmatrix.store.schema import quoted_name

if TYPE_CHECKING:
    import pyarrow as pa

_MAGIC = b"SQLite format 3\0"
_SECONDS_FOR_LOCK = 1.0
_SAMPLES = {int: "0", float: "0.0", str: "''"}


def is_sqlite(source: Source) -> bool:
    return source.head.startswith(_MAGIC)


def mentions_table(source: Source, *names: str) -> bool:
    """For `recognises`: whether a table's name starts with one of these.

    It never raises, and mostly knows a locked or cut-off file too, so that `read` can say why.
    """
    if not is_sqlite(source):
        return False
    if any(f"table{name}".encode() in source.head for name in names):  # sqlite_master's record
        return True
    try:
        with open_sqlite(source) as database:
            return any(table.startswith(names) for table in database.tables)
    except (InputError, OSError):
        return False


class SqliteFile:
    """In each method, `table` is the place that an error names."""

    def __init__(self, path: Path, uri: str, connection: sqlite3.Connection) -> None:
        self.path = path
        self._uri = uri
        self._connection = connection

    @cached_property
    def tables(self) -> list[str]:
        """The real tables, without views."""
        query = "SELECT name FROM sqlite_master WHERE type = 'table'"
        return [row["name"] for row in self.rows(query, "sqlite_master")]

    def columns(self, table: str) -> list[str]:
        """Empty where there is no such table or view."""
        return [row["name"] for row in self.rows(f"PRAGMA table_info({quoted_name(table)})", table)]

    def rows(self, query: str, table: str, values: Sequence[Any] = ()) -> list[dict[str, Any]]:
        """For small results."""
        try:
            cursor = self._connection.execute(query, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except sqlite3.Error as error:
            raise self._error(error, table) from None
        except UnicodeDecodeError:  # SQLite's own message quotes the damaged bytes
            raise InputError("its schema is damaged", self.path, f"table {table}") from None

    def has_rows(self, table: str) -> bool:
        query = f"SELECT 1 FROM {quoted_name(table)} LIMIT 1"
        return table in self.tables and bool(self.rows(query, table))

    def row_ranges(self, table: str) -> Iterator[tuple[int, int]]:
        """First and last rowid of pieces of the table that each fit a batch."""
        query = f"SELECT min(rowid) AS first FROM {quoted_name(table)} WHERE rowid >= ?"
        first, largest = -1 << 63, (1 << 63) - 1
        while (first := self.rows(query, table, [first])[0]["first"]) is not None:
            last = min(first + ROWS_PER_BATCH - 1, largest)
            yield first, last
            if last == largest:
                return
            first = last + 1

    def batches(
        self, query: str, table: str, types: Mapping[str, type], values: Sequence[Any] = ()
    ) -> Iterator[pa.Table]:
        """Stream a SELECT. `types` names its columns in order, each int, float or str.

        Each call has its own connection, so several may run in threads.
        """
        import adbc_driver_manager
        import adbc_driver_sqlite
        import pyarrow as pa

        # The driver guesses types from its first rows, which may be NULL; a sample row decides.
        sample = ", ".join(f"{_SAMPLES[kind]} AS {quoted_name(n)}" for n, kind in types.items())
        wanted = {int: pa.int64(), float: pa.float64(), str: pa.string()}
        try:
            with (
                adbc_driver_sqlite.connect(self._uri) as database,
                adbc_driver_manager.AdbcConnection(database) as connection,
                adbc_driver_manager.AdbcStatement(connection) as statement,
            ):
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(ROWS_PER_BATCH + 1)})
                statement.set_sql_query(f"SELECT {sample} UNION ALL SELECT * FROM ({query})")
                if values:
                    names = [str(position) for position in range(len(values))]
                    statement.bind(pa.record_batch([[value] for value in values], names=names))
                stream, _ = statement.execute_query()
                with pa.RecordBatchReader.from_stream(stream) as reader:
                    for field in reader.schema:
                        if field.type != wanted[types[field.name]]:
                            kind = "whole numbers" if types[field.name] is int else "numbers"
                            cause = f"the column {field.name} holds other values than {kind}"
                            raise InputError(cause, self.path, f"table {table}")
                    for index, batch in enumerate(reader):
                        if rows := batch.slice(0 if index else 1):
                            yield pa.Table.from_batches([rows])
        except (adbc_driver_manager.Error, pa.ArrowException, OSError) as error:
            raise self._error(error, table) from None

    def _error(self, error: Exception, table: str) -> InputError:
        place = f"table {table}"
        if "is locked" in str(error):
            hint = "Let the program that writes it finish, or import a copy."
            return InputError("another program has locked it", self.path, place, hint=hint)
        if "readonly database" in str(error):
            cause = "its writer was stopped in the middle of a transaction"
            hint = "Open it once with sqlite3, with its -journal file beside it, to roll that back."
            return InputError(cause, self.path, place, hint=hint)
        return InputError(f"cannot be read: {str(error).splitlines()[0]}", self.path, place)


@contextmanager
def open_sqlite(source: Source) -> Iterator[SqliteFile]:
    """Raises InputError for a file that is no database, is cut off or is locked."""
    if not is_sqlite(source):
        raise InputError("not an SQLite database", source.path, "offset 0")
    with ExitStack() as stack:
        path = source.path.resolve()
        log = Path(f"{path}-wal")
        has_log = log.is_file() and log.stat().st_size > 0
        if source.gzipped or has_log:
            # Reading a write-ahead log makes an index file beside it, so that needs a copy too.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "copy.db"
            with source.open() as file, path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            if has_log:
                shutil.copyfile(log, f"{path}-wal")
        if not has_log:
            _check_length(source, path.stat().st_size)
        uses_log = source.head[18:19] == b"\2"
        uri = f"{path.as_uri()}?{'immutable=1' if uses_log and not has_log else 'mode=ro'}"
        try:
            connection = sqlite3.connect(uri, uri=True, timeout=_SECONDS_FOR_LOCK)
        except sqlite3.Error as error:
            raise InputError(f"cannot be opened: {error}", source.path, "offset 0") from None
        stack.enter_context(closing(connection))
        connection.text_factory = lambda text: text.decode(errors="replace")
        database = SqliteFile(source.path, uri, connection)
        if not database.tables:
            raise InputError("the database is empty", source.path, "table sqlite_master")
        yield database


def is_cut_off(source: Source) -> bool:
    """Whether it is a database that is shorter than its header says. Its tables may be lost."""
    if not is_sqlite(source) or source.gzipped or Path(f"{source.path}-wal").exists():
        return False
    return source.path.stat().st_size < _stated_size(source.head)


def _stated_size(head: bytes) -> int:
    page_size = int.from_bytes(head[16:18]) if head[16:18] != b"\0\1" else 1 << 16
    count_is_current = head[24:28] == head[92:96]
    return max(512, page_size * (int.from_bytes(head[28:32]) if count_is_current else 1))


def _check_length(source: Source, size: int) -> None:
    if size < (expected := _stated_size(source.head)):
        raise InputError(
            f"the database is cut off: it has {size:,} of its {expected:,} bytes",
            source.path,
            f"offset {size}",
            hint="Copy it again, once the profiler has finished.",
        )
