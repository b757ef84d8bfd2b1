"""A cell's wall time across builds, chained from paired ratios: a change of machine is no step."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from profmatrix.analysis.compare.evidence import load_pairs
from profmatrix.analysis.compare.figures import figure_comparisons
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row

# All that was measured in this folder is one line, wherever the folder was. Each other machine,
# whose runs were merged, has versions of its own, which no pair joins to these.
_RUN_VERSIONS = """WITH placed AS (
    SELECT run_id, started_at, hashes, (details ->> 'merged_from') IS NULL AS is_own,
        concat_ws(', ', coalesce(details ->> 'machine', host), cpu) AS place
    FROM runs WHERE status = 'ok' AND run_key IS NOT NULL AND (hashes ->> 'code') IS NOT NULL
), run_versions AS (
    SELECT run_id,
        if(bool_or(is_own) OVER (PARTITION BY place),
            arg_max(place, started_at) FILTER (is_own) OVER (), place) AS machine,
        machine || list_aggr(hashes ->> ['code', 'inputs', 'settings'], 'string_agg') AS version
    FROM placed
)"""

_COMMITS = """SELECT commit, any_value(commit_order) AS commit_order, list(record_id) AS record_ids
    FROM builds WHERE commit IS NOT NULL GROUP BY commit ORDER BY 2"""


@dataclass(frozen=True)
class _Ratio:
    value: float = 1.0
    low: float = 1.0
    high: float = 1.0

    def then(self, other: _Ratio) -> _Ratio:
        return _Ratio(self.value * other.value, self.low * other.low, self.high * other.high)

    def inverse(self) -> _Ratio:
        return _Ratio(1 / self.value, 1 / self.high, 1 / self.low if self.low else math.inf)


_Links = dict[str, dict[str, _Ratio]]


def history(database: Database, program: str | None = None) -> list[Row]:
    """A row for each build of each cell, in order; without `program`, only cells with three.

    `ratio` is to the first build of the row's `series`: the builds that chains of pairs join.
    `step` is `slower` or `faster` where the whole interval from the build before is past the
    threshold. Where commits between the two were `skipped`, it lies somewhere in `range`.
    """
    if not (points := versioned_rows(database, "history_points", program)):
        return []
    ratios = versioned_rows(database, "history_ratios", program)
    ratios += _judged(database, versioned_rows(database, "history_neighbours", program))
    return lines_of(database, points, ratios)


def versioned_rows(database: Database, name: str, program: str | None) -> list[Row]:
    text = f"{_RUN_VERSIONS} FROM ({query(__file__, name).rstrip().removesuffix(';')})"
    return database.rows(text, {"program": program})


def lines_of(database: Database, points: list[Row], ratios: list[Row]) -> list[Row]:
    def line_of(row: Row) -> tuple[str, ...]:
        return row["program"], row["params"], row.get("name", "")

    links: dict[tuple[str, ...], _Links] = defaultdict(lambda: defaultdict(dict))
    for row in ratios:
        ratio = _Ratio(row["ratio"], row["ci_low"] or 0.0, row["ci_high"] or math.inf)
        of_cell = links[line_of(row)]
        of_cell[row["baseline"]][row["candidate"]] = ratio
        of_cell[row["candidate"]].setdefault(row["baseline"], ratio.inverse())
    cells = itertools.groupby(points, line_of)
    commits = database.rows(_COMMITS)
    return [
        row for cell, group in cells for row in _line(_in_order(list(group)), links[cell], commits)
    ]


def _judged(database: Database, entries: list[Row]) -> Iterator[Row]:
    """The neighbours' wall times, as rows like those of sql/history_ratios.sql."""
    for entry, pair in zip(entries, load_pairs(database, entries) if entries else (), strict=True):
        for found in figure_comparisons(pair, pair)[:1] if pair.is_ok else ():
            if found.ratio and found.paired:
                yield entry | {key: getattr(found, key) for key in ("ratio", "ci_low", "ci_high")}


def _passed_over(before: Row, point: Row, commits: list[Row]) -> list[str]:
    """The commits between two points that a campaign had, and that did not build or run."""
    if not (before["commit"] and point["commit"]):
        return []
    first, last = before["commit_order"], point["commit_order"]
    return [
        each["commit"]
        for each in commits
        if first < each["commit_order"] < last and point["record_id"] in each["record_ids"]
    ]


def _in_order(points: list[Row]) -> list[Row]:
    """As first measured, but commits stay together, in commit order, where the first one was."""
    commits = sorted((p for p in points if p["commit"]), key=lambda p: p["commit_order"])
    others = [point for point in points if not point["commit"]]
    place = next((number for number, point in enumerate(points) if point["commit"]), 0)
    return [*others[:place], *commits, *others[place:]]


def _reachable(start: str, links: _Links, goal: str | None = None) -> dict[str, _Ratio]:
    """The ratio to each version along the fewest pairs."""
    found, queue = {start: _Ratio()}, [start]
    for version in queue:
        if goal in found:
            break
        if goal in links[version]:
            return {goal: found[version].then(links[version][goal])}
        for other, ratio in links[version].items():
            if other not in found:
                found[other] = found[version].then(ratio)
                queue.append(other)
    return found


def _line(points: list[Row], links: _Links, commits: list[Row]) -> list[Row]:
    levels: dict[str, tuple[int, _Ratio]] = {}
    members: list[list[Row]] = []
    for point in points:
        if point["version"] not in levels:
            reached = _reachable(point["version"], links)
            levels |= {version: (len(members), ratio) for version, ratio in reached.items()}
            members.append([])
        members[levels[point["version"]][0]].append(point)

    rows: list[Row] = []
    for series, line in enumerate(members):
        for before, point in zip([line[0], *line], line, strict=False):
            version, margin = point["version"], 1 + point["threshold"]
            level = levels[version][1]
            change = _reachable(before["version"], links, version)[version]
            step = (
                "slower" if change.low > margin else "faster" if change.high < 1 / margin else None
            )
            skipped = _passed_over(before, point, commits) if step else []
            shown = ("program", "params", "build", "commit", "subject", "created_at", "value")
            rows.append(
                {
                    **{key: point[key] for key in shown},
                    "name": point.get("name"),
                    "machine": point["machine"],
                    "position": len(rows),
                    "series": series,
                    "ratio": level.value,
                    "ci_low": level.low or None,
                    "ci_high": level.high if math.isfinite(level.high) else None,
                    "step": step,
                    "step_ratio": None if before is point else change.value,
                    "range": f"{before['commit'][:10]}..{point['commit'][:10]}"
                    if skipped
                    else None,
                    "skipped": " ".join(skipped) or None,
                }
            )
    return rows
