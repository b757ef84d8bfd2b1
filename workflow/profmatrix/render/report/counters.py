"""The report's tables for runs that hold GPU hardware counters."""

from __future__ import annotations

from profmatrix.analysis.counters.catalogue import AS_COLLECTED, default_block
from profmatrix.analysis.counters.comparing import WorkloadPair
from profmatrix.analysis.counters.diagnosis import diagnose
from profmatrix.analysis.counters.measuring import speed_of_light
from profmatrix.analysis.counters.workloads import load_workload, workload_runs
from profmatrix.store.database import Database, Row
from profmatrix.store.records import DEFAULT_THRESHOLD

# Each block of each side costs a scan of its counters.
_MOST_RUNS, _MOST_PAIRS, _PAIRS_WITH_ALL_BLOCKS = 40, 20, 3
_MOST_KERNELS = 12
_RANKED = "ranked"
_SHOWN = """name metric unit baseline candidate ratio ci_low ci_high change better direction lead
    missing"""
_OF_TIMES = "name baseline_name unit baseline candidate ratio ci_low ci_high change"
_OF_PEAKS = "kernel metric unit peak percent_of_peak"
_OF_OCCUPANCY = "achieved possible limiter most"
_TABLES = ("kernel_limits", "rooflines", "speed_of_light", "kernel_times", "counter_diffs")


def counter_tables(
    database: Database, pairs: list[Row], run_ids: list[str]
) -> dict[str, list[Row]]:
    workloads = workload_runs(database)
    tables: dict[str, list[Row]] = {name: [] for name in _TABLES}
    for run_id in [run for run in run_ids if run in workloads][:_MOST_RUNS]:
        _add_run(tables, database, run_id)
    both = [pair for pair in pairs if {pair["baseline"], pair["candidate"]} <= workloads]
    for place, pair in enumerate(both[:_MOST_PAIRS]):
        _add_pair(tables, database, pair, has_all_blocks=place < _PAIRS_WITH_ALL_BLOCKS)
    return tables


def _add_run(tables: dict[str, list[Row]], database: Database, run_id: str) -> None:
    kernels, run = diagnose(database, run_id), {"run_id": run_id}
    for kernel in kernels[:_MOST_KERNELS]:
        named = run | {"name": kernel.name}
        facts = {"percent": kernel.percent, "sentence": kernel.sentence, "of": len(kernels)}
        tables["kernel_limits"].append(named | facts | _only(kernel.occupancy, _OF_OCCUPANCY))
        tables["rooflines"] += [named | row for row in kernel.roofline]
    shown = {kernel.name for kernel in kernels[:_MOST_KERNELS]}
    tables["speed_of_light"] += [
        run | _only(row, _OF_PEAKS)
        for row in speed_of_light(database, load_workload(database, run_id).with_all_dies())
        if row["kernel"] in shown and row["percent_of_peak"] is not None
    ]


def _add_pair(
    tables: dict[str, list[Row]], database: Database, pair: Row, has_all_blocks: bool
) -> None:
    threshold = DEFAULT_THRESHOLD if pair["threshold"] is None else pair["threshold"]
    sides = WorkloadPair(database, pair["baseline"], pair["candidate"], threshold)
    times = [row for row in sides.times() if row["metric"] == "mean_ns"]
    # The heaviest kernels, and any lighter one whose time has changed.
    shown = {row["name"] for row in times[:_MOST_KERNELS]}
    shown.update([row["name"] for row in times if row["direction"]][:_MOST_KERNELS])
    cell = {"cell": pair["cell"], "kernels": len(times)}
    tables["kernel_times"] += [cell | _only(r, _OF_TIMES) for r in times if r["name"] in shown]

    default = default_block(sides.sides[0])
    views = {
        _RANKED: ("what moved most", [r for r in sides.explanation() if r["weight"] is not None])
    }
    for number, title in sides.blocks.items():
        if number == default or (has_all_blocks and number != AS_COLLECTED):
            views[number] = (f"{number} {title}", sides.block(number))
    tables["counter_diffs"] += [
        cell | {"block": block, "title": title} | _only(row, _SHOWN)
        for block, (title, rows) in views.items()
        for row in rows
        if row["name"] in shown
    ]


def _only(row: Row, keys: str) -> Row:
    return {key: row[key] for key in keys.split()}
