"""Fills an empty database: runs, records, then summaries and comparisons."""

from __future__ import annotations

import duckdb

from profmatrix import profilers
from profmatrix.analysis import summaries
from profmatrix.analysis.compare import table as comparisons
from profmatrix.store import loading
from profmatrix.store.database import Database
from profmatrix.store.database_file import attach_for_reading
from profmatrix.store.records import read_records
from profmatrix.store.schema import definition


def fill_database(database: Database, state: str, code_version: str, reuse: bool) -> None:
    """With `reuse`, rows of unchanged runs and records are copied from the previous file."""
    has_previous = reuse and _attach_previous(database, code_version)
    execute = database.connection.execute
    execute("BEGIN")
    loading.create_tables(database)
    for table, columns in {**summaries.TABLES, **comparisons.TABLES}.items():
        execute(f"CREATE TABLE {table} ({definition(columns)})")

    records = read_records(database.folder)
    loading.load_records(database, records)
    run_ids = sorted(set().union(*(record.run_ids() for record in records)))
    new_runs = loading.load_runs(database, run_ids, has_previous, profilers.declared_by)
    loading.find_differing_outputs(database)
    if has_previous:
        for table in summaries.TABLES:
            loading.copy_kept_rows(database, table)
    summaries.store_summaries(database, new_runs)

    kept_records = _copy_comparisons(database) if has_previous else set()
    comparisons.store_comparisons(
        database, [record.record_id for record in records if record.record_id not in kept_records]
    )
    execute(
        "CREATE TABLE internal.source AS SELECT $state AS state, $code AS code_version",
        {"state": state, "code": code_version},
    )
    execute("COMMIT; DETACH DATABASE IF EXISTS previous")


def _attach_previous(database: Database, code_version: str) -> bool:
    path = database.folder.database
    if not path.is_file():
        return False
    try:
        attach_for_reading(database.connection, path, "previous")
        found = database.rows("SELECT code_version FROM previous.internal.source")
    except duckdb.Error:
        return False
    return found == [{"code_version": code_version}]


def _copy_comparisons(database: Database) -> set[str]:
    kept = database.rows(
        """SELECT record_id FROM previous.campaigns SEMI JOIN campaigns USING (record_id)
        EXCEPT SELECT record_id FROM pairs
            WHERE baseline_run NOT IN (FROM kept_runs) OR candidate_run NOT IN (FROM kept_runs)
        EXCEPT SELECT record_id FROM (FROM previous.pairs EXCEPT FROM pairs)"""
    )
    record_ids = [row["record_id"] for row in kept]
    for table in comparisons.TABLES:
        database.execute(
            f"INSERT INTO {table} FROM previous.{table} WHERE record_id IN (SELECT unnest($ids))",
            {"ids": record_ids or [""]},
        )
    return set(record_ids)
