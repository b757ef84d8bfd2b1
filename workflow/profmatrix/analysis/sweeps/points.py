"""Loads a program's points, each a build and a cell, with their runs."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from profmatrix.analysis.queries import query
from profmatrix.errors import InputError, choices
from profmatrix.store.database import Database, Row

_RECORDS = """SELECT program, record_id, list(build) || list(entry) AS names
    FROM programs JOIN builds USING (record_id) WHERE is_current GROUP BY ALL
    ORDER BY record_id DESC"""


@dataclass
class Point:
    build: str
    family: str  # the config's entry that the build comes from
    params: dict[str, str]  # the build's, then the cell's
    of_build: list[str]  # which of them are the build's
    runs: dict[str, list[Row]] = field(default_factory=dict)  # by profiler
    trouble: tuple[str, str] | None = None  # a status and its reason, whatever the profiler


@dataclass
class Field:
    """All points of a program."""

    program: str
    points: list[Point]
    reported: str | None  # the program's `metrics`, as JSON
    widths: list[str]  # the parameters that count threads or ranks
    is_raced: bool
    series: Callable[[str], dict[str, Row]]  # a metric's rounds, by run
    # Where `points` are a choice: those left out still tell the machine's state, and link heats.
    every_point: list[Point] = field(default_factory=list)

    @cached_property
    def metrics(self) -> dict[str, str]:
        """The profiler to take each from: `time`, if it has it."""
        found = {
            (profiler == "time", profiler, metric)
            for point in self.points
            for profiler, runs in point.runs.items()
            for metric in runs[0]["measured"]
        }
        return {metric: profiler for _, profiler, metric in sorted(found)}

    @cached_property
    def main_metrics(self) -> list[str]:
        """The first is the default."""
        runs = (own[0] for point in self.points for own in point.runs.values())
        counts = Counter(run["primary_metric"] for run in runs if run["status"] == "ok")
        names = [name for name, _ in counts.most_common()]
        names.sort(key=lambda name: self.metrics.get(name) != "time")
        names += json.loads(self.reported or "{}")
        return [name for name in dict.fromkeys(names) if name in self.metrics]


def load_field(database: Database, program: str, build: str | None = None) -> Field:
    """From the last record that has them. `build` may be an entry that has parameters."""
    every = database.rows(_RECORDS)
    records = [row for row in every if row["program"] == program]
    if not records:
        hint = choices(program, sorted({row["program"] for row in every}))
        raise InputError(f"there is no program called {program!r}", hint=hint)
    for record in records:
        if build is None or build in record["names"]:
            (found,) = load_fields(database, record["record_id"], [program])
            chosen = [point for point in found.points if build in (None, point.build, point.family)]
            return replace(found, points=chosen, every_point=found.points)
    known = sorted({name for row in records for name in row["names"] if name})
    raise InputError(f"{program} has no build called {build!r}", hint=choices(build or "", known))


def load_fields(database: Database, record_id: str, programs: Sequence[str]) -> list[Field]:
    """In a few queries, however many programs there are."""
    record = {"record": record_id}
    builds = database.rows("FROM builds WHERE record_id = $record ORDER BY position", record)
    builds = [build for build in builds if build["is_current"]]
    settings = database.rows("FROM programs WHERE record_id = $record", record)
    entries = database.rows(query(__file__, "points"), record | {"programs": json.dumps(programs)})
    listed = {"runs": json.dumps([run for entry in entries for run in entry["runs"]])}
    runs = {run["run_id"]: run for run in database.rows(query(__file__, "runs"), listed)}
    by_program = defaultdict(list)
    for entry in entries:
        entry["runs"] = [runs[run_id] for run_id in dict.fromkeys(entry["runs"])]
        by_program[entry["program"]].append(entry)

    @cache
    def series(metric: str) -> dict[str, Row]:
        rows = database.rows(query(__file__, "series"), listed | {"metric": metric})
        return {row["run_id"]: row for row in rows}

    wanted = set(programs)
    return [
        Field(
            each["program"],
            list(_points(builds, by_program[each["program"]])),
            each["metrics"],
            each["widths"] or [],
            any(entry["is_raced"] for entry in by_program[each["program"]]),
            series,
        )
        for each in settings
        if each["program"] in wanted
    ]


def _points(builds: list[Row], entries: list[Row]) -> Iterator[Point]:
    """A build that failed has a point for each cell too."""
    by_point = defaultdict(list)
    for entry in entries:
        by_point[entry["build"], entry["params"]].append(entry)
    cells = dict.fromkeys(entry["params"] for entry in entries) or ["{}"]
    for build, params in itertools.product(builds, cells):
        point, own = _point(build, params), by_point[build["build"], params]
        point.runs = {entry["profiler"]: entry["runs"] for entry in own}
        if build["status"] != "ok":
            point.trouble = "failed", f"its build failed: {build['message']}"
        elif any(entry["differs"] for entry in own):
            point.trouble = "output_differs", "its output differs from the baseline's"
        if point.runs or point.trouble:
            yield point


def _point(build: Row, params: str) -> Point:
    cell = json.loads(params)
    own = {
        f"build.{name}" if name in cell else name: value
        for name, value in json.loads(build["params"] or "{}").items()
    }
    return Point(build["build"], build["entry"] or build["build"], own | cell, list(own))
