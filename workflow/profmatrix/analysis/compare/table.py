"""The `comparisons` table, and comparisons of any two builds on demand."""

from __future__ import annotations

import json
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import COLUMNS, Comparison
from profmatrix.analysis.selection import require_build
from profmatrix.errors import InputError
from profmatrix.store.database import Database, Row
from profmatrix.store.loading import insert_rows
from profmatrix.store.metrics import Metric, stored_declarations
from profmatrix.store.schema import Columns

TABLES: dict[str, Columns] = {"comparisons": COLUMNS}

_PAIRS = """SELECT pairs.*, threshold, same_output, metrics, gate, gate_optional
    FROM pairs LEFT JOIN programs USING (record_id, program)"""
_OF_BUILDS = """record_id = $record AND baseline_build = $baseline AND candidate_build = $candidate
    AND program = coalesce($program, program)"""


def store_comparisons(database: Database, record_ids: list[str]) -> None:
    """Fill TABLES (each has record_id) from the `pairs` of these records."""
    entries = database.rows(
        f"""{_PAIRS} WHERE record_id IN (SELECT unnest(from_json($ids, '["VARCHAR"]')))
        ORDER BY pairs.rowid""",
        {"ids": json.dumps(record_ids)},
    )
    if entries:
        rows = map(Comparison.row, _compare(database, entries))
        insert_rows(database, "comparisons", COLUMNS, rows)


def stored_comparisons(
    database: Database, condition: str, values: Row | None = None
) -> list[Comparison]:
    """Those rows of the table that meet an SQL condition."""
    select = f"""SELECT * EXCLUDE (note) REPLACE (to_json(notes) AS notes)
        FROM comparisons WHERE {condition} ORDER BY rowid"""
    return list(map(Comparison.from_values, database.execute(select, values).fetchall()))


def declared_metrics(database: Database) -> list[Metric]:
    """Those that any run in the folder declares by name."""
    texts = database.execute("SELECT DISTINCT metrics FROM internal.declarations").fetchall()
    return list(stored_declarations(*sorted(text for (text,) in texts)).named.values())


def compare_builds(
    database: Database, a: str, b: str, program: str | None = None, profiler: str | None = None
) -> list[Comparison]:
    """With `a` as the baseline and `b` as the candidate."""
    _require_runs(database, a, b, program, profiler)
    paired = database.rows(
        """SELECT DISTINCT record_id, baseline_build AS baseline, candidate_build AS candidate
        FROM pairs WHERE (baseline_build, candidate_build) IN (($a, $b), ($b, $a))
        AND record_id = ALL (SELECT record_id FROM builds WHERE is_current AND build IN ($a, $b))
        """,
        {"a": a, "b": b},
    )
    if not paired:
        from profmatrix.analysis.compare.matching import match_runs

        entries, unmatched = match_runs(database, a, b, program, profiler)
        return _compare(database, list(map(_alone, entries)) if profiler else entries) + unmatched

    record, baseline, candidate = paired[0].values()
    wanted = {"record": record, "baseline": baseline, "candidate": candidate, "program": program}
    if baseline == a:
        rows = stored_comparisons(database, _OF_BUILDS, wanted)
    else:
        entries = database.rows(f"{_PAIRS} WHERE {_OF_BUILDS} ORDER BY pairs.rowid", wanted)
        rows = _compare(database, [_swapped(entry) for entry in entries])
    rows = [row for row in rows if profiler in (None, row.profiler)]
    if profiler and not any(row.gates for row in rows):
        main = {(row.program, row.params): row for row in reversed(rows) if row.is_whole_run}
        for row in main.values():
            row.gates = True
    return rows


def _alone(entry: Row) -> Row:
    """With one profiler chosen, the rest of a config's `gate` is not missed."""
    return {**entry, "gate_optional": list(json.loads(entry.get("gate") or "{}"))}


def _compare(database: Database, entries: Sequence[Row]) -> list[Comparison]:
    from profmatrix.analysis.compare.cells import compare_pairs

    return compare_pairs(database, entries)


def _swapped(entry: Row) -> Row:
    swapped = dict(entry)
    for what in ("build", "run"):
        first, second = f"baseline_{what}", f"candidate_{what}"
        swapped[first], swapped[second] = entry[second], entry[first]
    return swapped


def _require_runs(
    database: Database, a: str, b: str, program: str | None, profiler: str | None
) -> None:
    held = database.rows(
        "SELECT DISTINCT build, program, profiler FROM cells WHERE build IN ($a, $b)",
        {"a": a, "b": b},
    )
    for build in (a, b):
        if all(row["build"] != build for row in held):
            require_build(database, build)
            raise InputError(f"build {build!r} has no data")
    for column, wanted in (("program", program), ("profiler", profiler)):
        present = sorted({row[column] for row in held})
        if wanted is not None and wanted not in present:
            raise InputError(
                f"neither build has a {column} {wanted!r}", hint=f"They have: {', '.join(present)}."
            )
