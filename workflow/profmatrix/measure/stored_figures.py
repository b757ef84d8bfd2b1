"""A stored run's figures, round by round, as they stood when its rounds ended."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.measure.convert import FIGURES_FILE
from profmatrix.store.files import read_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.metrics import Declarations, Metric, reported_metric
from profmatrix.store.runs import Run
from profmatrix.store.tables import damaged_file, read_manifest


def stored_figures(
    folder: ResultsFolder, run: Run, printed: Mapping[str, Mapping[str, Any]]
) -> dict[Metric, list[float]]:
    """`printed` are the program's `metrics`. Empty where the files are gone or damaged."""
    own = (reported_metric(*entry) for entry in printed.items())
    declared = Declarations([*own, *profilers.declared_by(run.profiler)])
    values: dict[tuple[str, str | None], list[float]] = defaultdict(list)
    for row in sorted(_rows(folder, run), key=lambda row: row["metric"] != run.primary_metric):
        if row["value"] is not None and row.get("name") is None:
            values[row["metric"], row["unit"]].append(row["value"])
    return {declared.find(*named): series for named, series in values.items()}


def _rows(folder: ResultsFolder, run: Run) -> list[dict[str, Any]]:
    home = folder.run_folder(run.run_id)
    try:
        return list(read_json(home / "raw" / FIGURES_FILE))
    except (OSError, InputError):
        manifest = read_manifest(home)
    if manifest is None or damaged_file(home, manifest):
        return []
    import pyarrow.parquet as pq

    files = (pq.ParquetFile(home / "tables" / name) for name in manifest.files_of("measurements"))
    return [{"unit": None, **row} for file in files for row in file.read().to_pylist()]
