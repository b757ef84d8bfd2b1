"""Times a build against itself, to find the smallest change that a campaign could show."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix.measure.convert import FIGURES_FILE
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import INTERLEAVED, SHARED_CORE, Task
from profmatrix.stats.paired import paired_estimate, round_spread, smallest_change
from profmatrix.stats.stopping import alpha_at_stop, alpha_for
from profmatrix.store.files import read_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run

_NEVER_SETTLED = 1e-200  # an alpha at which the rounds use all of their budget
_WORTH_SHARING = 1.5  # how many times narrower its interval has to be


def measure_noise(cells: Sequence[tuple[str, Task]], pairs: int) -> Iterator[dict[str, Any]]:
    """A row for each labelled task of one side, as in a campaign of `pairs`. Nothing is kept."""
    with tempfile.TemporaryDirectory(prefix="profmatrix-noise-") as scratch:
        folder = ResultsFolder.create(Path(scratch) / "results")
        with Measurer(folder) as measurer:
            for label, task in cells:
                yield {"cell": label, **_both_pairings(folder, measurer, task, alpha_for(pairs))}


def _both_pairings(
    folder: ResultsFolder, measurer: Measurer, task: Task, alpha: float
) -> dict[str, Any]:
    twice = replace(task, sides=task.sides * 2, alpha=_NEVER_SETTLED, threshold=0)
    runs = measurer.measure(replace(twice, pairing=SHARED_CORE))
    row = _figures(folder, runs, task.threshold, alpha)
    if runs[0].details.get("pairing") != SHARED_CORE or row["status"] != "ok":
        return row | {"pairing": INTERLEAVED if row["status"] == "ok" else None}
    sharp = row["smallest_change"]
    runs = measurer.measure(replace(twice, pairing=INTERLEAVED))
    row = _figures(folder, runs, task.threshold, alpha)
    if row["status"] != "ok":
        return row
    usual = row["smallest_change"] or float("inf")
    pays = sharp is not None and (usual - task.threshold) > _WORTH_SHARING * (
        sharp - task.threshold
    )
    return row | {"shared_core_change": sharp, "pairing": SHARED_CORE if pays else INTERLEAVED}


def _figures(
    folder: ResultsFolder, runs: Sequence[Run], threshold: float, alpha: float
) -> dict[str, Any]:
    for run in runs:
        if run.status != "ok":
            return {"status": run.status, "notes": [run.message]}
    first, second = (_times(folder, run) for run in runs)
    alpha = alpha_at_stop(alpha, len(first), runs[0].details["stopping"])
    estimate = paired_estimate(first, second, alpha)
    notes = [note["message"] for note in runs[0].notes]
    if estimate.low is None:
        notes.append(f"{len(first)} rounds are too few for any verdict")
    return {
        "status": "ok",
        "wall_ns": estimate.baseline,
        "rounds": len(first),
        "spread": round_spread(first, second),
        "ratio": estimate.ratio,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "threshold": threshold,
        "smallest_change": smallest_change(estimate, threshold, alpha),
        "notes": notes,
    }


def _times(folder: ResultsFolder, run: Run) -> list[float]:
    figures = read_json(folder.run_folder(run.run_id) / "raw" / FIGURES_FILE)
    return [figure["value"] for figure in figures if figure["metric"] == run.primary_metric]
