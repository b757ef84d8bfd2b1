"""Whether what the DAG last wrote still stands. Snakemake sees only what is missing or older."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from profmatrix.dag.folder import DagFolder
from profmatrix.errors import InputError
from profmatrix.store.files import file_signature, read_json_or_empty
from profmatrix.store.records import Record, read_record, record_paths


def signatures(paths: Iterable[Path]) -> dict[str, list[int]]:
    return {path.name: file_signature(path) for path in paths if path.exists()}


def rendered_files(dag: DagFolder) -> list[Path]:
    return [dag.results.report, *dag.results.timelines.glob("*.svg")]


def is_loaded(dag: DagFolder, wanted: Record) -> bool:
    """Whether the tables are of this very record. One that is missing is left to Snakemake."""
    from profmatrix.analysis.load import database_state

    folder, loaded = dag.results, read_json_or_empty(dag.path("loaded"))
    if not dag.has("attempt") or loaded.get("state") != database_state(folder):
        return False
    try:
        record = read_record(record_paths(folder)[-1])
    except (IndexError, InputError):
        return False
    tables = signatures(folder.table_files.values())
    is_whole = all(loaded["tables"].get(name) == found for name, found in tables.items())
    return is_whole and record.record_id == loaded["record_id"] and record == wanted


def is_rendered(dag: DagFolder) -> bool:
    return read_json_or_empty(dag.path("rendered")).get("files") == signatures(rendered_files(dag))
