"""Queries over a results folder: small tables from DuckDB, bulk ones from Parquet."""

from __future__ import annotations

import glob
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from profmatrix.errors import InputError
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.schema import BULK_TABLES, READER_TABLES, quoted_name, quoted_text

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]


def connect() -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that never reaches for the network or the current folder."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    return connection


def parquet_query(table: str, paths: Sequence[str]) -> str:
    """A SELECT over Parquet files with all of the table's columns, present in them or not."""
    nulls = (f"NULL::{kind} AS {quoted_name(name)}" for name, kind in READER_TABLES[table].items())
    empty = f"SELECT {', '.join(nulls)} WHERE false"
    if not paths:
        return empty
    files = ", ".join(quoted_text(glob.escape(path)) for path in paths)
    return (
        f"{empty} UNION ALL BY NAME "
        f"FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
    )


class Database:
    """An open results folder. `sql` and `close` are public; the rest serves the package."""

    def __init__(self, folder: ResultsFolder, connection: duckdb.DuckDBPyConnection) -> None:
        self.folder = folder
        self.connection = connection
        self._view_runs: dict[str, frozenset[str] | None] = {}

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def sql(self, query: str) -> pd.DataFrame:
        """The query's result as a DataFrame. Integer columns with NULLs stay integers."""
        try:
            return self.execute(query).df()
        except duckdb.Error as error:
            raise InputError(str(error)) from None

    def execute(
        self,
        query: str,
        values: Mapping[str, Any] | None = None,
        runs: Iterable[str] | None = None,
    ) -> duckdb.DuckDBPyConnection:
        """Run `query` with `values` bound to its `$names`.

        With `runs`, the bulk tables hold those runs alone, which spares opening all others' files.
        """
        wanted = None if runs is None else frozenset(runs)
        for table in BULK_TABLES:
            if re.search(rf"\b{table}\b", query, re.IGNORECASE):
                self._point_view(table, wanted)
        return self.connection.execute(query, dict(values) if values else None)

    def rows(
        self,
        query: str,
        values: Mapping[str, Any] | None = None,
        runs: Iterable[str] | None = None,
    ) -> list[Row]:
        """As `execute`, for small results."""
        cursor = self.execute(query, values, runs)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def write_parquet(self, table: str, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.unlink(missing_ok=True)  # it may be a link
        # DuckDB writes no file that it cannot lock, and the results' file system may have no locks.
        with tempfile.TemporaryDirectory(prefix="profmatrix-") as scratch:
            self.connection.table(table).write_parquet(f"{scratch}/table")
            shutil.copyfile(f"{scratch}/table", draft)
        draft.replace(path)

    def _point_view(self, table: str, runs: frozenset[str] | None) -> None:
        if table in self._view_runs and self._view_runs[table] == runs:
            return
        files = self.connection.execute(
            "SELECT run_id, file FROM internal.parquet_files WHERE table_name = $table",
            {"table": table},
        ).fetchall()
        paths = [
            str(self.folder.run_folder(run_id) / "tables" / file)
            for run_id, file in files
            if runs is None or run_id in runs
        ]
        try:
            self.connection.execute(
                f"CREATE OR REPLACE TEMP VIEW {table} AS {parquet_query(table, paths)}"
            )
        except duckdb.Error as error:
            raise InputError(
                f"a Parquet file of {table} cannot be read: {error}",
                hint="The next campaign converts it again; an import has to be repeated.",
            ) from None
        self._view_runs[table] = runs
