"""The latest campaign's sweeps, as the report's script draws them."""

from __future__ import annotations

from profmatrix.analysis.sweeps import axes
from profmatrix.analysis.sweeps.points import Field, load_fields
from profmatrix.analysis.sweeps.table import Sweep, sweep_of
from profmatrix.render.sweeps import conclusions, short_reason
from profmatrix.store.database import Database, Row

_MOST_PROGRAMS, _MOST_POINTS, _MOST_METRICS = 12, 2500, 4
_SENT = """value ci_low ci_high status best tied ratio rounds
    speedup speedup_low speedup_high ideal efficiency"""
_LATEST = """(SELECT max(record_id) FROM builds JOIN campaigns USING (record_id)
    WHERE is_current AND kind = 'campaign')"""
_PROGRAMS = f"""
    SELECT record_id, program, count(DISTINCT (build, cells.params)) AS points
    FROM campaign_cells AS cells JOIN builds USING (record_id, build)
    WHERE record_id = {_LATEST} AND is_current GROUP BY record_id, program
    HAVING count(DISTINCT (builds.params, cells.params)) > 1 ORDER BY min(cells.rowid)"""


def report_sweeps(database: Database) -> Row:
    """`programs` are drawn, `left_out` are too many or too large; `builds` have parameters."""
    found = database.rows(_PROGRAMS)
    shown = [row["program"] for row in found if row["points"] <= _MOST_POINTS][:_MOST_PROGRAMS]
    left_out = [row["program"] for row in found if row["program"] not in shown]
    programs = [
        _program(field, [sweep_of(database, field, m) for m in field.main_metrics[:_MOST_METRICS]])
        for field in (load_fields(database, found[0]["record_id"], shown) if shown else ())
        if field.main_metrics
    ]
    builds = database.rows(
        f"SELECT build, params FROM builds WHERE record_id = {_LATEST} AND entry IS NOT NULL"
    )
    is_raced = any(program["is_raced"] for program in programs)
    return {"programs": programs, "left_out": left_out, "builds": builds, "is_raced": is_raced}


def _program(field: Field, sweeps: list[Sweep]) -> Row:
    return {
        "program": field.program,
        "is_raced": field.is_raced,
        "over": sweeps[0].over,
        "axes": _axes(field, sweeps[0].over),
        "points": [
            {"build": p.build, "family": p.family, "params": p.params} for p in field.points
        ],
        "metrics": list(map(_metric, sweeps)),
    }


def _axes(field: Field, over: str | None) -> list[Row]:
    """Parameters that go together are one axis, with the others as its `companions`."""
    of_build = {name for point in field.points for name in point.of_build}
    found: list[Row] = [
        {
            "name": name,
            "values": axes.values_of(name, field.points),
            "companions": axes.companions_of(name, field.points),
            "of_build": name in of_build,
        }
        for name in axes.names_of(field.points)
    ]
    kept: list[Row] = []
    for axis in sorted(found, key=lambda each: (each["name"] != over, -len(each["values"]))):
        if len(axis["values"]) > 1 and not any(axis["name"] in each["companions"] for each in kept):
            kept.append(axis)
    return kept


def _metric(sweep: Sweep) -> Row:
    rows = [
        [*map(row.get, _SENT.split()), row["reason"] and short_reason(row["reason"])]
        for row in sweep.rows
    ]
    return {
        "metric": sweep.metric.name,
        "title": sweep.metric.title,
        "unit": sweep.metric.unit,
        "conclusions": list(conclusions(sweep)),
        "columns": [*_SENT.split(), "reason"],
        "rows": rows,
    }
