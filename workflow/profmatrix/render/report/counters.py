"""Speed-of-light figures and metric diffs of the runs that hold AMD hardware counters."""

from __future__ import annotations

import itertools

from profmatrix.analysis.counters import compare_counters, speed_of_light, workload_runs
from profmatrix.analysis.counters.catalogue import DEFAULT_BLOCK, block_titles, has_metrics
from profmatrix.store.database import Database, Row
from profmatrix.store.records import DEFAULT_THRESHOLD

# Each block of each side costs a scan of its counters.
_MOST_RUNS, _MOST_PAIRS, _PAIRS_WITH_ALL_BLOCKS = 40, 20, 3
_MOST_KERNELS = 12
_SHOWN = """name metric unit baseline candidate ratio ci_low ci_high verdict better direction lead
    missing"""


def counter_tables(
    database: Database, pairs: list[Row], run_ids: list[str]
) -> dict[str, list[Row]]:
    workloads = workload_runs(database)
    runs = [run for run in run_ids if run in workloads][:_MOST_RUNS]
    both = [pair for pair in pairs if {pair["baseline"], pair["candidate"]} <= workloads]
    others = [block for block in block_titles() if has_metrics(block) and block != DEFAULT_BLOCK]
    return {
        "speed_of_light": [
            {**row, "run_id": run} for run in runs for row in speed_of_light(database, run)
        ],
        "counter_diffs": [
            row
            for place, pair in enumerate(both[:_MOST_PAIRS])
            for block in [DEFAULT_BLOCK, *(others if place < _PAIRS_WITH_ALL_BLOCKS else ())]
            for row in _diff(database, pair, block)
        ],
    }


def _diff(database: Database, pair: Row, block: str) -> list[Row]:
    """The heaviest kernels' rows. `kernels` is how many there are."""
    threshold = DEFAULT_THRESHOLD if pair["threshold"] is None else pair["threshold"]
    rows = compare_counters(database, pair["baseline"], pair["candidate"], block, threshold)
    kernels = [list(own) for _, own in itertools.groupby(rows, lambda row: row["name"])]
    labels = {"cell": pair["cell"], "block": block, "title": block_titles()[block]}
    return [
        {**labels, "kernels": len(kernels), **{key: row[key] for key in _SHOWN.split()}}
        for own in kernels[:_MOST_KERNELS]
        for row in own
    ]
