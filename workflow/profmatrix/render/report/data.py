"""The tables that the report's script draws its views from, cut to what a mail can carry."""

from __future__ import annotations

import json
from collections import Counter

from profmatrix.analysis.exports import runs_with
from profmatrix.analysis.queries import query
from profmatrix.render.report.flames import flame_graphs
from profmatrix.render.report.grid import KEY, Cell
from profmatrix.render.report.history import history_rows
from profmatrix.store.database import Database, Row
from profmatrix.store.runs import failure_output

Tables = dict[str, list[Row]]

MOST_DETAILED_RUNS = 100  # with a timeline, and with a flame graph
_ROWS_IN_ALL = 60_000
_MOST_ROWS, _FEWEST_ROWS = 500, 10
_MOST_STDERR = 500
_ROUND_VALUES = 400_000
_NOT_SENT = {*KEY, "record_id", "baseline_run", "candidate_run", "is_headline"}
_NOT_SENT |= {"notes", "direction", "title", "role"}


def _rows_each(lists: int) -> int:
    """How long each of so many lists may be."""
    return max(min(_ROWS_IN_ALL // max(lists, 1), _MOST_ROWS), _FEWEST_ROWS)


def load_tables(database: Database, cells: list[Cell]) -> Tables:
    tables = _cell_tables(cells)
    tables["builds"] = database.rows(query(__file__, "builds"))
    tables["build_runs"] = database.rows(
        """SELECT cells.* FROM cells JOIN builds USING (build)
        WHERE is_current ORDER BY record_id DESC, cells.rowid"""
    )
    # The worst cells' runs come first, so that limits cut the least interesting.
    compared = [pair[side] for pair in tables["pairs"] for side in ("baseline", "candidate")]
    run_ids = list(dict.fromkeys(compared + [row["run_id"] for row in tables["build_runs"]]))
    tables |= _run_tables(database, run_ids, tables["builds"])
    tables["flames"] = flame_graphs(database, tables["pairs"], tables["runs"], MOST_DETAILED_RUNS)
    tables |= _counter_tables(database, tables["pairs"], run_ids)
    tables["history"] = history_rows(database, _ROWS_IN_ALL)
    return tables


def _cell_tables(cells: list[Cell]) -> Tables:
    tables: Tables = {"cells": [], "pairs": [], "comparisons": []}
    # A kernel has three rows: total, per call and calls.
    most = 3 * _rows_each(3 * sum(len(cell.comparisons) > 30 for cell in cells))
    for number, cell in enumerate(cells):
        facts = {"cell": number, "section": cell.section, "state": cell.state}
        tables["cells"].append(facts | {key: getattr(cell.main, key) for key in KEY})
        sides = {(c.profiler, c.baseline_run, c.candidate_run): 1 for c in cell.comparisons}
        of_cell = {"cell": number, "threshold": cell.main.threshold}
        tables["pairs"] += [
            {**of_cell, "profiler": profiler, "baseline": baseline, "candidate": candidate}
            for profiler, baseline, candidate in sides
            if baseline and candidate
        ]
        seen: Counter[tuple[str | None, str]] = Counter()
        for each in cell.comparisons:
            seen[each.profiler, each.scope] += 1
            has_room = seen[each.profiler, each.scope] <= most and each.scope != "benchmark"
            if has_room or each is cell.main:
                kept = {key: value for key, value in each.row().items() if key not in _NOT_SENT}
                kept |= {"cell": number, "main": each is cell.main}
                kept["by_floor"] = any(note.kind == "floor" for note in each.notes)
                tables["comparisons"].append(kept)
    return tables


def _run_tables(database: Database, run_ids: list[str], builds: list[Row]) -> Tables:
    wanted = {"runs": json.dumps(run_ids)}
    standing = json.dumps([build["record_id"] for build in builds if build["is_standing"]])
    tables = {
        "runs": database.rows(query(__file__, "runs"), {**wanted, "standing": standing}),
        "rounds": database.rows(query(__file__, "rounds"), {**wanted, "room": _ROUND_VALUES}),
    }
    for name, source, lists in (
        ("functions", "costs", 1),
        ("span_summaries", "span_summaries", 3),
        ("findings", "findings", 10),
    ):
        runs = database.rows(f"SELECT count(DISTINCT run_id) AS runs FROM {source}")[0]["runs"]
        count = _rows_each(lists * min(runs, len(run_ids)))
        tables[name] = database.rows(query(__file__, name), {**wanted, "count": count})
    in_runs = """WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))"""
    for name, columns, order in (
        ("devices", "* EXCLUDE (attributes)", "rowid"),
        ("device_summaries", "* EXCLUDE (start_ns)", "rank, length(device), device"),
        ("sm_summaries", "*", "sm"),
    ):
        select = f"SELECT {columns} FROM {name} {in_runs} ORDER BY {order}"
        tables[name] = database.rows(select, wanted)
    tables["heap"] = database.rows(query(__file__, "heap"), runs=run_ids)
    failed = [run for run in tables["runs"] if run["status"] in ("failed", "timeout")]
    tables["stderr"] = [
        {"run_id": run["run_id"], "text": failure_output(database.folder, run["run_id"])}
        for run in failed[:_MOST_STDERR]
    ]
    return tables


def _counter_tables(database: Database, pairs: list[Row], run_ids: list[str]) -> Tables:
    if not runs_with(database, "counters"):
        return {name: [] for name in ("kernel_limits", "kernel_times", "counter_diffs")}
    from profmatrix.render.report.counters import counter_tables

    return counter_tables(database, pairs, run_ids)
