"""A sweep as a table, and in words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.analysis.sweeps import axes
from profmatrix.analysis.sweeps.table import Sweep
from profmatrix.render import units
from profmatrix.render.names import clipped, params_label
from profmatrix.render.tables import Column, print_table
from profmatrix.store.database import Row

_MOST_NAMED = 5
_LONGEST_REASON = 100
_CAUSE = re.compile(r"(?i)\b(error|invalid|illegal|unknown|cannot|must)\b")
_DATA_COLUMNS = """build program params metric unit value ci_low ci_high status best speedup
    efficiency tied ratio rounds interleaved speedup_low speedup_high reason"""


def print_sweeps(sweeps: Sequence[Sweep], output_format: str, with_wall_time: bool = False) -> None:
    """`with_wall_time` adds the column `wall_ns` to CSV and JSON: a plain median."""
    rows = [row for sweep in sweeps for row in sweep.rows]
    if output_format in ("csv", "json"):
        keys = _DATA_COLUMNS.split() + ["wall_ns"] * with_wall_time
        timed = (
            row | {"wall_ns": row["median"]} if row["metric"] == "wall_ns" else row for row in rows
        )
        print_table(timed, list(map(Column, keys)), output_format)
        return
    rows = [row | _worded(row, len(sweep.rows) > 1) for sweep in sweeps for row in sweep.rows]
    titles = {sweep.metric.title or sweep.metric.name for sweep in sweeps}
    # A build's parameters say all that its name does.
    has_families = any(len({p.family for p in sweep.field.points}) > 1 for sweep in sweeps)
    has_params = any(row["params"] != "{}" for row in rows)
    optional = [
        Column("rounds", kind="count", priority=3),
        Column("behind", "÷ best", "ratio", priority=1, missing=""),
        Column("speedup", "speed-up", "ratio", missing=""),
        Column("percent", "efficiency", "percent", priority=2, missing=""),
        Column("standing", "result"),
        Column("cause", "reason"),
    ]
    columns = [
        Column("build", data_only=has_params and not has_families),
        Column("program", data_only=len(sweeps) == 1 and has_params),
        Column("params", kind="params", data_only=not has_params),
        Column("metric", data_only=len(titles) == 1),
        Column("value", titles.pop() if len(titles) == 1 else "value", "value"),
        Column("interval", priority=2),
        *(each for each in optional if any(row[each.key] is not None for row in rows)),
    ]
    print_table(rows, columns, output_format)


def _worded(row: Row, has_rivals: bool) -> Row:
    standing = "best" if row["best"] else "tied" if row["tied"] else row["status"]
    return {
        "interval": interval(row),
        "behind": row["ratio"] if has_rivals else None,
        "percent": row["efficiency"] and 100 * row["efficiency"],
        "standing": None if standing == "ok" or (row["best"] and not has_rivals) else standing,
        "cause": row["reason"] and short_reason(row["reason"]),
    }


def interval(row: Row) -> str:
    if row["ci_low"] is None or row["ci_low"] == row["ci_high"]:
        return "" if row["ci_low"] is None else "exact"
    low, high = (units.in_unit(row[end], row["unit"]) for end in ("ci_low", "ci_high"))
    (number, _, unit), is_signed = low.partition(" "), low.startswith("-")
    return (
        f"{number}–{high}"
        if unit == high.partition(" ")[2] and not is_signed
        else f"{low} to {high}"
    )


def short_reason(reason: str) -> str:
    """Of what was printed, the first line that sounds like the cause, or else the last."""
    first, *printed = reason.splitlines()
    if printed:
        line = next((line for line in printed if _CAUSE.search(line)), printed[-1])
        first = f"{first.partition(':')[0]}: {line.strip()}"
    return clipped(first, _LONGEST_REASON)


def label(sweep: Sweep, row: Row) -> str:
    has_families = len({point.family for point in sweep.field.points}) > 1
    params = params_label(row["params"])
    return " ".join(filter(None, [row["build"] if has_families or not params else "", params]))


def conclusions(sweep: Sweep) -> Iterator[str]:
    """The best point first; nothing for a lone one."""
    program, best, tied = sweep.field.program, sweep.best, sweep.tied
    if len(sweep.rows) < 2:
        return
    if best is None:
        yield f"{program} has no best point: none has a value."
        return
    title, value = sweep.metric.title, units.in_unit(best["value"], best["unit"])
    yield f"Best {title} of {program}: {label(sweep, best)}, with {value}."
    if tied:
        names = "; ".join(label(sweep, row) for row in tied[:_MOST_NAMED])
        more = f"; and {len(tied) - _MOST_NAMED:,} more" if len(tied) > _MOST_NAMED else ""
        yield f"{units.counted(len(tied), 'point')} cannot be told from it: {names}{more}."
    if apart := sum(row["interleaved"] is False for row in sweep.rows):
        yield (
            f"{units.counted(apart, 'point')} and the best were measured apart, not interleaved, "
            "so drift may have picked it; only a gross difference counts between them."
        )
    if sweep.over and (others := axes.companions_of(sweep.over, sweep.field.points)):
        yield (
            f"With {sweep.over}, {' and '.join(others)} changed too. Where the work grows in step, "
            "the speed-up of a time is the weak-scaling efficiency."
        )
