"""A run's tables/ folder: Parquet files, their metrics, and a manifest of what must be there."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.files import (
    file_signature,
    from_fields,
    read_json,
    remove_tree,
    write_draft_json,
)
from profmatrix.store.folder import is_name
from profmatrix.store.links import require_own
from profmatrix.store.metrics import Metric, metrics_text

METRICS_FILE = "metrics.json"


@dataclass(frozen=True)
class Manifest:
    reader_version: int
    stamp: str  # new with each conversion
    files: dict[str, list[int]]  # name: size, checksum
    rows: dict[str, int]
    error: str | None = None  # why the raw files could not be read; the run counts as failed
    primary_metric: str | None = None  # where only the files tell it

    def files_of(self, table: str) -> list[str]:
        return [name for name in self.files if name.rpartition("-")[0] == table]


def write_tables(
    run_folder: Path,
    run_id: str,
    reader_version: int,
    batches: Iterable[Batch | RunFacts],
    error: str | None = None,
    metrics: tuple[Metric, ...] = (),
) -> Manifest:
    """Replace the run's tables; on an error the old ones stay."""
    from profmatrix.store.parquet import TableWriter

    require_own(run_folder)
    stamp = secrets.token_hex(8)
    draft = run_folder / f".tables-{stamp}"
    draft.mkdir()
    primary_metric = None
    try:
        with TableWriter(draft, run_id) as writer:
            for batch in batches:
                if isinstance(batch, Batch):
                    writer.write(batch)
                else:
                    primary_metric = batch.primary_metric or primary_metric
                    metrics = (*(batch.metrics or ()), *metrics)
        if metrics:
            (draft / METRICS_FILE).write_text(metrics_text(metrics))
        files = {path.name: file_signature(path) for path in sorted(draft.iterdir())}
        manifest = Manifest(reader_version, stamp, files, writer.rows, error, primary_metric)
        write_draft_json(draft / "manifest.json", vars(manifest))
        remove_tree(run_folder / "tables")
        draft.rename(run_folder / "tables")
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return manifest


def read_manifest(run_folder: Path | str) -> Manifest | None:
    """None where the run has not been converted, or the manifest names files elsewhere."""
    try:
        manifest = from_fields(Manifest, read_json(f"{run_folder}/tables/manifest.json"))
        return manifest if all(map(is_name, manifest.files)) else None
    except (OSError, TypeError, InputError):
        return None


def damaged_file(run_folder: Path | str, manifest: Manifest) -> Path | None:
    """The first file that is missing or is not as it was written."""
    for name, signature in manifest.files.items():
        path = f"{run_folder}/tables/{name}"
        try:
            if file_signature(path) != signature:
                return Path(path)
        except OSError:
            return Path(path)
    return None
