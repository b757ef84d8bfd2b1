"""The report's lines of history, with the commits that gave no time in their places."""

from __future__ import annotations

import itertools
from collections import defaultdict
from operator import itemgetter

from profmatrix.analysis.history import history
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row

_cell = itemgetter("program", "params")
_COMMITS = """SELECT commit, any_value(commit_order) AS commit_order,
        strftime(any_value(committed_at), '%Y-%m-%d') AS committed_at
    FROM builds WHERE commit IS NOT NULL GROUP BY commit"""


def history_rows(database: Database, room: int) -> list[Row]:
    """Whole lines of three builds or more, those with the most steps first."""
    if database.rows("SELECT count(*) AS builds FROM builds")[0]["builds"] < 3:
        return []
    lines = [list(points) for _, points in itertools.groupby(history(database), _cell)]
    lines.sort(key=lambda line: -sum(point["step"] is not None for point in line))
    commits = {row["commit"]: row for row in database.rows(_COMMITS)}
    absent = defaultdict(list)
    for row in database.rows(query(__file__, "commits_without_times")) if lines else ():
        absent[_cell(row)].append(row | commits[row["commit"]])
    kept: list[Row] = []
    for line in lines:
        if len(kept) < room:
            points = [
                point
                | {"created_at": f"{point['created_at']:%Y-%m-%d}", "absence": None}
                | commits.get(point["commit"], {"commit_order": None, "committed_at": None})
                for point in line
            ]
            blank = dict.fromkeys(points[0]) | {"lines": len(lines)}
            kept += [blank | row for row in _merged(points, absent[_cell(line[0])])]
    return kept


def _merged(points: list[Row], absent: list[Row]) -> list[Row]:
    """Outside the commits that were timed, only the latest campaign's failures still matter."""
    timed = {point["commit"]: point["commit_order"] for point in points if point["commit"]}
    first, last = min(timed.values(), default=0), max(timed.values(), default=0)
    rows = list(points)
    for row in absent:
        order = row["commit_order"]
        if row["commit"] not in timed and (row["is_latest"] or first < order < last):
            before = [n for n, one in enumerate(rows) if 0 < (one["commit_order"] or 0) <= order]
            rows.insert(before[-1] + 1 if before else 0, row)
    return rows
