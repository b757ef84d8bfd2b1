"""Copies records, runs and their small tables into a database."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from profmatrix.errors import InputError
from profmatrix.store.database import Database, parquet_query
from profmatrix.store.files import folder_size
from profmatrix.store.metrics import Metric, metrics_text
from profmatrix.store.records import Record
from profmatrix.store.runs import Run, key_of, read_run
from profmatrix.store.schema import (
    BULK_TABLES,
    READER_TABLES,
    RECORD_TABLES,
    RUNS,
    Columns,
    definition,
)
from profmatrix.store.tables import METRICS_FILE, damaged_file, read_manifest

_SMALL_TABLES = [table for table in READER_TABLES if table not in BULK_TABLES]
_TABLES: dict[str, Columns] = {
    "runs": RUNS,
    **RECORD_TABLES,
    **{table: READER_TABLES[table] for table in _SMALL_TABLES},
    "internal.parquet_files": dict.fromkeys(("run_id", "table_name", "file"), "VARCHAR"),
    "internal.conversions": dict.fromkeys(("run_id", "stamp"), "VARCHAR"),
    "internal.declarations": dict.fromkeys(("run_id", "metrics"), "VARCHAR"),
}
_ROWS_PER_INSERT = 5000
_FILES_PER_INSERT = 1000


def create_tables(database: Database) -> None:
    database.connection.execute("CREATE SCHEMA internal")
    for table, columns in _TABLES.items():
        database.connection.execute(f"CREATE TABLE {table} ({definition(columns)})")


def insert_rows(
    database: Database, table: str, columns: Columns, rows: Iterable[Mapping[str, Any]]
) -> None:
    """Insert dicts; a missing key is NULL. One JSON text binds far faster than many values."""
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, _ROWS_PER_INSERT)):
        text = json.dumps(chunk, ensure_ascii=False)
        database.connection.execute(
            f"INSERT INTO {table} BY NAME "
            "SELECT row.* FROM (SELECT unnest(from_json($rows, $shape)) AS row)",
            {"rows": text.encode(errors="replace").decode(), "shape": json.dumps([columns])},
        )


def load_records(database: Database, records: Sequence[Record]) -> None:
    latest = {build.build: record.record_id for record in records for build in record.builds}
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        own = {"record_id": record.record_id}
        when = {**own, "campaign": record.campaign, "created_at": record.created_at}
        current = {build for build, record_id in latest.items() if record_id == record.record_id}
        tables["campaigns"].append({name: getattr(record, name) for name in _TABLES["campaigns"]})
        tables["builds"] += [
            {**when, **vars(build), "position": position, "is_current": build.build in current}
            for position, build in enumerate(record.builds)
        ]
        tables["programs"] += [{**own, **vars(program)} for program in record.programs]
        tables["campaign_cells"] += [{**own, **vars(cell)} for cell in record.cells]
        tables["cells"] += [vars(cell) for cell in record.cells if cell.build in current]
        tables["pairs"] += [{**own, **vars(pair)} for pair in record.pairs]
        tables["neighbours"] += [{**own, **vars(pair)} for pair in record.neighbours]
        tables["sweep_cells"] += [{**own, **vars(cell)} for cell in record.sweeps]
    for table, rows in tables.items():
        insert_rows(database, table, _TABLES[table], rows)


def load_runs(
    database: Database,
    run_ids: Sequence[str],
    has_previous: bool,
    declared_by: Callable[[str], tuple[Metric, ...]],
) -> list[str]:
    """Load the runs and return those that the `previous` database did not already hold.

    The others are left in the temporary table `kept_runs`. `declared_by` gives a profiler's
    metrics, for the runs that hold none.
    """
    folder = database.folder
    manifests = {run_id: read_manifest(folder.run_folder(run_id)) for run_id in run_ids}
    previous = database.rows("FROM previous.internal.conversions") if has_previous else []
    stamps = {row["run_id"]: row["stamp"] for row in previous}
    kept = {
        id_ for id_, manifest in manifests.items() if manifest and manifest.stamp == stamps.get(id_)
    }
    database.connection.execute("CREATE OR REPLACE TEMP TABLE kept_runs (run_id VARCHAR)")
    insert_rows(database, "kept_runs", {"run_id": "VARCHAR"}, [{"run_id": id_} for id_ in kept])
    if has_previous:
        for table in _TABLES.keys() - RECORD_TABLES.keys():
            copy_kept_rows(database, table)

    new = [run_id for run_id in run_ids if run_id not in kept]
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    paths: dict[str, list[str]] = defaultdict(list)
    for run_id in new:
        run_folder, manifest, own = folder.run_folder(run_id), manifests[run_id], {"run_id": run_id}
        try:
            run = read_run(folder, run_id)
        except InputError as error:
            tables["runs"].append({**own, "status": "failed", "message": str(error)})
            continue
        run.primary_metric = (manifest and manifest.primary_metric) or run.primary_metric
        if manifest and manifest.error and run.status == "ok":
            run.status, run.message = "failed", manifest.error
        tables["runs"].append({**_run_row(run), "size_bytes": folder_size(run_folder)})
        tables["findings"] += [{**own, **note} for note in run.notes]
        if manifest and damaged_file(run_folder, manifest):
            manifest = None
        if manifest and METRICS_FILE in manifest.files:
            metrics = (run_folder / "tables" / METRICS_FILE).read_text()
        else:
            metrics = metrics_text(declared_by(run.profiler))
        tables["internal.declarations"].append({**own, "metrics": metrics})
        if manifest is None:
            if run.status == "ok":
                tables["findings"].append({**own, "kind": "damaged", "message": _damage(run)})
            continue
        tables["internal.conversions"].append({**own, "stamp": manifest.stamp})
        for table in READER_TABLES:
            for file in manifest.files_of(table):
                if table in BULK_TABLES:
                    entry = {**own, "table_name": table, "file": file}
                    tables["internal.parquet_files"].append(entry)
                else:
                    paths[table].append(str(run_folder / "tables" / file))

    for table, rows in tables.items():
        insert_rows(database, table, _TABLES[table], rows)
    for table, files in paths.items():
        for start in range(0, len(files), _FILES_PER_INSERT):
            select = parquet_query(table, files[start : start + _FILES_PER_INSERT])
            database.connection.execute(f"INSERT INTO {table} BY NAME {select}")
    return new


def find_differing_outputs(database: Database) -> None:
    """A finding on each candidate that printed something else than its baseline."""
    database.connection.execute(
        """DELETE FROM findings WHERE kind = 'output_differs';
        INSERT INTO findings (run_id, kind, message)
        SELECT DISTINCT candidate_run, 'output_differs',
            program || ': the output of ' || candidate_build || ' differs from that of '
            || baseline_build || ', so there is no verdict'
        FROM pairs
        JOIN programs USING (record_id, program)
        JOIN runs AS baseline ON baseline.run_id = baseline_run
        JOIN runs AS candidate ON candidate.run_id = candidate_run
        WHERE same_output AND baseline.status = 'ok' AND candidate.status = 'ok'
            AND baseline.stdout_hash <> candidate.stdout_hash"""
    )


def copy_kept_rows(database: Database, table: str) -> None:
    database.connection.execute(
        f"INSERT INTO {table} FROM previous.{table} SEMI JOIN kept_runs USING (run_id)"
    )


def _run_row(run: Run) -> dict[str, Any]:
    row = {name: value for name, value in vars(run).items() if name in RUNS}
    return {**row, "run_key": key_of(run.run_id)}


def _damage(run: Run) -> str:
    remedy = "import its files again" if run.imported else "the next campaign makes them again"
    return f"the tables of run {run.run_id} are missing or damaged; {remedy}"
