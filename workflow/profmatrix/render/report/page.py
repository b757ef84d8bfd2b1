"""Puts the report together as one HTML file."""

from __future__ import annotations

import base64
import json
import zlib
from collections import defaultdict
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from markupsafe import Markup

from profmatrix import __version__
from profmatrix.analysis.compare.table import declared_metrics
from profmatrix.analysis.steps.tables import STEP_TIME
from profmatrix.render import units
from profmatrix.render.report import grid
from profmatrix.render.report.benchmarks import benchmark_tables
from profmatrix.render.report.data import Tables, load_tables
from profmatrix.render.report.ranks import rank_tables
from profmatrix.render.report.steps import step_tables
from profmatrix.render.report.sweeps import report_sweeps
from profmatrix.render.report.traces import load_traces, packed_timeline
from profmatrix.render.tables import plain
from profmatrix.render.templating import render_template
from profmatrix.render.timeline.load import load_timeline
from profmatrix.render.timeline.svg import CAMPAIGN_BUDGET, CAMPAIGN_TITLE, timeline_svg
from profmatrix.store.database import Database, Row

# The first screen lists this many; the script's tables have the rest.
MOST_CARDS, MOST_FAILURES, MOST_SUMMARIES = 300, 20, 40
_COMPRESS_FROM = 500_000


class _Block(NamedTuple):
    name: str
    type: str
    content: Markup


def report_html(database: Database) -> str:
    cells = grid.load_cells(database)
    tables = load_tables(database, cells)
    tables |= rank_tables(database, [run["run_id"] for run in tables["runs"]])
    tables |= step_tables(database, [run["run_id"] for run in tables["runs"]])
    tables |= benchmark_tables(database, cells, [run["run_id"] for run in tables["runs"]])
    tables["longest"], timelines = load_traces(database, tables)
    tables["words"] = [{"key": state, "word": sign} for state, sign in grid.STATES.items()]
    tables["words"] += [
        {"key": m.name, "word": m.title or m.name, "unit": m.unit}
        for m in (STEP_TIME, *declared_metrics(database))
    ]
    campaign = load_timeline(database, None, CAMPAIGN_BUDGET)
    timelines["campaign"] = packed_timeline(campaign)
    blocks = [_block("tables", {name: _columnar(rows) for name, rows in tables.items()})]
    blocks += [_block(f"timeline-{run_id}", packed) for run_id, packed in timelines.items()]
    sweeps = report_sweeps(database)
    blocks += [_block("sweeps", sweeps)] if sweeps["programs"] or sweeps["builds"] else []

    latest, apart = ([c for c in cells if c.section == name] for name in ("latest", "apart"))
    was_measured = any(build["kind"] != "import" for build in tables["builds"])
    picture = timeline_svg([(CAMPAIGN_TITLE, campaign)], inline=True) if was_measured else ""
    campaigns = [build["campaign"] for build in tables["builds"] if build["kind"] == "campaign"]
    stderr = {row["run_id"]: row["text"] for row in tables["stderr"]}
    builds = [build for build in tables["builds"] if build["is_standing"]]
    runs = _standing_runs(tables["runs"])
    summaries = _summaries(tables, {build["build"] for build in builds})
    return render_template(
        "report.html",
        version=__version__,
        campaign=campaigns[0] if campaigns else None,
        counted=latest or apart,
        latest=latest,
        apart=apart,
        cell_count=len(cells),
        grid=grid,
        builds=builds,
        failed_builds=[build for build in builds if build["status"] != "ok"],
        failed_runs=_failed_runs(runs),
        skipped={run["profiler"]: run["message"] for run in runs if run["status"] == "skipped"},
        stderr=stderr,
        sweeps=sweeps,
        summaries=summaries,
        run_count=sum(row["run_count"] for row in summaries),
        has_history=bool(tables["history"]),
        campaign_picture=Markup(picture),
        blocks=blocks,
        address=_address,
        run_address=_run_address,
        most_cards=MOST_CARDS,
        most_summaries=MOST_SUMMARIES,
        most_failures=MOST_FAILURES,
    )


def _address(view: str, **values: str | None) -> str:
    given = {key: value for key, value in values.items() if value is not None}
    return f"#{view}?{urlencode(given, quote_via=quote)}"


def _run_address(run: Row) -> str:
    """As `runAddress` in the script: a run that cells share opens as one of them."""
    cell = {key: run[key] for key in ("build", "program", "params")} if run["owners"] else {}
    return _address("run", id=run["run_id"], **cell)


def _standing_runs(runs: list[Row]) -> list[Row]:
    """A run once for each cell that it stands for today."""
    return [run | each for run in runs for each in run["owners"] or [run] if each["is_standing"]]


def _failed_runs(runs: list[Row]) -> list[Row]:
    """A baseline fails once beside each candidate, and is listed once."""
    identity = itemgetter("build", "program", "params", "profiler", "message")
    return list({identity(r): r for r in runs if r["status"] in ("failed", "timeout")}.values())


def _summaries(tables: Tables, builds: set[str]) -> list[Row]:
    """A row per build and cell. The first have their runs' figures and their largest part."""
    heaviest: dict[str, Row] = {}
    for row in tables["span_summaries"] + tables["functions"]:
        if row["run_id"] not in heaviest:
            whole = {
                "total_ns": row.get("all_devices_ns"),
                "percent": row.get("all_devices_percent"),
            }
            heaviest[row["run_id"]] = row | (whole if whole["total_ns"] else {})
    titles = {row["key"]: row["word"] for row in tables["words"]}
    figures: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in tables["rounds"]:
        if row["median"] is not None:
            title = titles.get(row["metric"], row["metric"])
            figures[row["run_id"]][row["metric"]] = {**row, "title": title}
    runs = {run["run_id"]: run for run in tables["runs"]}
    cells: dict[tuple[str, ...], Row] = {}
    for entry in (entry for entry in tables["build_runs"] if entry["build"] in builds):
        empty: Row = {**entry, "runs": [], "run_count": 0, "part": None}
        cell = cells.setdefault((entry["build"], entry["program"], entry["params"]), empty)
        cell["run_count"] += 1
        if len(cells) <= MOST_SUMMARIES:
            run, part = runs[entry["run_id"]], heaviest.get(entry["run_id"])
            cell["runs"].append(
                {**run, **entry, "figure": _figure(run, figures[run["run_id"]], part)}
            )
            cell["part"] = cell["part"] or part
    return list(cells.values())


def _figure(run: Row, figures: dict[str, Row], part: Row | None) -> str:
    if run["status"] != "ok":
        return f"{run['profiler']} {run['status']}"
    if figure := figures.get(run["primary_metric"]) or next(iter(figures.values()), None):
        return f"{figure['title']} {units.in_unit(figure['median'], figure['unit'])}"
    if part and part["percent"] and part.get("total_ns"):
        return f"{part['kind']} time {units.duration(part['total_ns'] * 100 / part['percent'])}"
    return str(run["profiler"])


def _columnar(rows: list[Row]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for row in rows[:1] + rows[-1:] for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}


def _block(name: str, value: Any) -> _Block:
    """JSON that cannot end its script element; a large one deflated, in base64."""
    try:
        text = json.dumps(value, separators=(",", ":"), allow_nan=False, default=plain)
    except ValueError:
        text = json.dumps(plain(value), separators=(",", ":"))
    if len(text) < _COMPRESS_FROM:
        return _Block(name, "application/json", Markup(text.replace("<", "\\u003c")))
    packed = base64.b64encode(zlib.compress(text.encode(), 4)).decode()
    return _Block(name, "application/zlib", Markup(packed))
