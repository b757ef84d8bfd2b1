"""Matches the runs of two builds that no campaign paired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.errors import InputError
from profmatrix.stats.verdict import ADDED, REMOVED
from profmatrix.store.database import Database, Row

Cell = tuple[str, str]  # program and params


class NothingToCompare(InputError):
    pass


def match_runs(
    database: Database, a: str, b: str, program: str | None, profiler: str | None
) -> tuple[list[Row], list[Comparison]]:
    """Entries like those of `pairs`, and comparisons for the cells that only one build has."""
    before, after = _cells(database, a), _cells(database, b)
    renamed = _renaming(list(before), list(after))
    before = {renamed.get(cell, cell): runs for cell, runs in before.items()}
    entries, unmatched = [], []
    for cell in {**after, **before}:
        first, second = before.get(cell, []), after.get(cell, [])
        if program is not None and all(run["program"] != program for run in first + second):
            continue
        label = {"baseline_build": a, "candidate_build": b, "program": cell[0], "params": cell[1]}
        if not (first and second):
            lone = Comparison(None, a, b, *cell, scope="program", name=cell[0], gates=True)
            lone.verdict, lone.is_headline = ADDED if second else REMOVED, True
            unmatched.append(lone)
        for old, new in _same_kind(first, second):
            if profiler in (None, old["profiler"], new["profiler"]):
                runs = dict(zip(("baseline_run", "candidate_run"), _run_ids(old, new), strict=True))
                same_output = old["same_output"] or new["same_output"]
                settings = old if new["kind"] != "campaign" else new
                entries.append(
                    {**settings, **label, **runs}
                    | {"profiler": new["profiler"], "same_output": same_output}
                )
    if not entries:
        raise NothingToCompare(
            f"builds {a!r} and {b!r} have nothing to compare",
            hint=f"{a} has {_holdings(before)}; {b} has {_holdings(after)}.",
        )
    return entries, unmatched


def _cells(database: Database, build: str) -> dict[Cell, list[Row]]:
    cells = defaultdict(list)
    for run in database.rows(
        """SELECT program, params, cells.profiler, run_id, primary_metric, kind,
            threshold, same_output, metrics, gate, gate_optional,
            hashes, paired_with, partner_hashes, host, cpu, details ->> 'merged_from' AS merged_from
        FROM cells JOIN runs USING (run_id)
        LEFT JOIN (SELECT run_id AS paired_with, hashes AS partner_hashes FROM runs)
            USING (paired_with)
        JOIN (SELECT build, record_id FROM builds WHERE is_current) USING (build)
        JOIN campaigns USING (record_id) LEFT JOIN programs USING (record_id, program)
        WHERE build = $build ORDER BY cells.rowid""",
        {"build": build},
    ):
        cells[run["program"], run["params"]].append(run)
    return cells


def _renaming(before: Sequence[Cell], after: Sequence[Cell]) -> dict[Cell, Cell]:
    """Two builds of one program each are matched whatever the programs are called."""
    if len(before) == len(after) == 1:
        return {before[0]: after[0]}
    if len({program for program, _ in before}) == len({program for program, _ in after}) == 1:
        return {cell: (after[0][0], cell[1]) for cell in before}
    return {}


def _same_kind(first: Sequence[Row], second: Sequence[Row]) -> list[tuple[Row, Row]]:
    """By profiler, and the rest by what they measure: two GPU tracers both give kernel times."""
    matches = []
    first, second = list(first), list(second)
    for key in ("profiler", "primary_metric"):
        for new in list(second):
            if old := next((run for run in first if run[key] and run[key] == new[key]), None):
                matches.append((old, new))
                first.remove(old)
                second.remove(new)
    return matches


def _run_ids(old: Row, new: Row) -> tuple[str, str]:
    """Where one side was once interleaved with the other's very bytes, those rounds serve."""
    places = {(run["merged_from"], run["host"], run["cpu"]) for run in (old, new)}
    is_across_machines = len(places) > 1 and (old["merged_from"] or new["merged_from"])
    if old["hashes"] not in (None, "{}", new["hashes"]) and not is_across_machines:
        if new["partner_hashes"] == old["hashes"]:
            return new["paired_with"], new["run_id"]
        if old["paired_with"] and old["partner_hashes"] == new["hashes"]:
            return old["run_id"], old["paired_with"]
    return old["run_id"], new["run_id"]


def _holdings(cells: dict[Cell, list[Row]]) -> str:
    runs = [run for runs in cells.values() for run in runs]
    profilers, programs = (sorted({run[key] for run in runs}) for key in ("profiler", "program"))
    return f"{', '.join(profilers)} runs of {', '.join(programs[:10])}"
