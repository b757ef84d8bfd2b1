"""The `comparisons` table, and comparisons of any two builds on demand."""

from __future__ import annotations

import json
from collections.abc import Sequence

from profmatrix.analysis.selection import require_build
from profmatrix.errors import InputError
from profmatrix.store.database import Database, Row
from profmatrix.store.loading import insert_rows
from profmatrix.store.schema import RECORD_TABLES, Columns

COLUMNS: Columns = {
    **RECORD_TABLES["pairs"],
    **dict.fromkeys(("scope", "name", "metric", "unit"), "VARCHAR"),
    **dict.fromkeys(("baseline", "candidate", "ratio", "ci_low", "ci_high"), "DOUBLE"),
    "rounds": "INTEGER",
    "paired": "BOOLEAN",
    "verdict": "VARCHAR",
    "culprit": "VARCHAR",
    "culprit_share": "DOUBLE",
    "culprit_source": "VARCHAR",
    "threshold": "DOUBLE",
    "status": "VARCHAR",
    "is_headline": "BOOLEAN",
    "note": "VARCHAR",
}
TABLES: dict[str, Columns] = {"comparisons": COLUMNS}

_PAIRS = """SELECT pairs.*, threshold, same_output, metrics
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
        insert_rows(database, "comparisons", COLUMNS, _compare(database, entries))


def compare_builds(
    database: Database, a: str, b: str, program: str | None = None, profiler: str | None = None
) -> list[Row]:
    """Rows like those of `comparisons`, with `a` as the baseline and `b` as the candidate."""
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
        return _whole(_compare(database, entries) + unmatched)

    record, baseline, candidate = paired[0].values()
    wanted = {"record": record, "baseline": baseline, "candidate": candidate, "program": program}
    if baseline == a:
        rows = database.rows(f"FROM comparisons WHERE {_OF_BUILDS} ORDER BY rowid", wanted)
    else:
        entries = database.rows(f"{_PAIRS} WHERE {_OF_BUILDS} ORDER BY pairs.rowid", wanted)
        rows = _whole(_compare(database, [_swapped(entry) for entry in entries]))
    return [row for row in rows if profiler in (None, row["profiler"])]


def _compare(database: Database, entries: Sequence[Row]) -> list[Row]:
    from profmatrix.analysis.compare.cells import compare_pairs

    return compare_pairs(database, entries)


def _whole(rows: Sequence[Row]) -> list[Row]:
    empty = dict.fromkeys(COLUMNS)
    return [empty | row for row in rows]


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
