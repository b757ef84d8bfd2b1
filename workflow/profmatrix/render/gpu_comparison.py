"""Prints two workloads' kernel times, and the counters that explain them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from profmatrix.render import units
from profmatrix.render.gpu_metrics import cell_title, missing_notes, section
from profmatrix.render.names import short_name, visible
from profmatrix.render.tables import Column, markdown_text, print_table, print_text
from profmatrix.store.database import Row

_DATA = (
    *("program", "params", "scope", "name", "metric", "unit", "baseline", "candidate", "ratio"),
    *("ci_low", "ci_high", "rounds", "paired", "verdict", "culprit"),
    *("metric_id", "better", "direction", "baseline_name", "missing", "gates", "change", "weight"),
)
_MOST_MOVERS = 10
_LEAST_WEIGHT = 0.02
_WORTH_A_LOOK = 1.25  # a light kernel's time, even without a verdict
_CHANGED = ("regressed", "improved", "higher", "lower")


def print_comparison(
    rows: list[Row], a: str, b: str, output_format: str, *, ranked: bool
) -> list[str]:
    """Returns the notes that belong under the tables. `ranked` rows come by their weight."""
    notes = [
        "the two were measured apart: times, and metrics that depend on them, need a large change "
        "or several dispatches a side for a verdict"
    ]
    if output_format in ("csv", "json"):
        print_table(rows, list(map(Column, _DATA)), output_format)
        return [*notes, *missing_notes(rows)]
    titles = (a, b) if max(len(a), len(b)) <= len("candidate") else ("baseline", "candidate")
    cells = _grouped(rows, lambda row: (row["program"], row["params"]))
    sections, shown = [], []
    for cell in cells:
        prefix = cell_title(cell[0], len(cells) > 1)
        times, counters, hidden = [], [], 0
        for place, own in enumerate(_grouped(cell, lambda row: row["name"])):
            time = {row["metric"]: row for row in own if row["scope"] == "kernel"}
            is_heavy = place == 0 or not own[0]["is_light"]
            chosen = _worth_showing([r for r in own if r["scope"] == "counter"], is_heavy, ranked)
            if not (is_heavy or chosen or any(map(_has_changed, time.values()))):
                hidden += 1
                continue
            times += [_time_row(time)] if time else []
            if chosen:
                text = section(prefix + _title(own[0]), chosen, _columns(titles), output_format)
                counters.append(text + _sentences(own[0], (a, b), output_format) * is_heavy)
                shown += chosen
        if times:
            title = f"{prefix}Kernel time, per launch"
            sections.append(section(title, times, _time_columns(titles, times), output_format))
        sections += counters
        if hidden:
            what = units.counted(hidden, "kernel")
            notes.append(f"{prefix}not shown: {what} under 1% of the time, with no clear change")
    print_text("\n".join(sections))
    if ranked:
        notes.append(
            "counters come by how far they moved and how much they matter; --block has all"
        )
    return [*notes, *missing_notes(shown)]


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def _has_changed(row: Row) -> bool:
    is_renamed = row["baseline_name"] != row["name"]
    has_moved = row["ratio"] is not None and not 1 / _WORTH_A_LOOK < row["ratio"] < _WORTH_A_LOOK
    return is_renamed or has_moved or row["change"] in (*_CHANGED, "added", "removed")


def _worth_showing(rows: list[Row], is_heavy: bool, ranked: bool) -> list[Row]:
    valued = [row for row in rows if row["baseline"] is not None or row["candidate"] is not None]
    if not is_heavy:
        changed = [row for row in rows if row["change"] in _CHANGED]
        return changed[:_MOST_MOVERS] if ranked else changed
    if not ranked:
        return [row for row in rows if row["lead"] or row in valued] or rows
    if all(row["weight"] is None for row in valued):  # counters that the user chose
        return valued
    movers = [row for row in rows if (row["weight"] or 0) >= _LEAST_WEIGHT][:_MOST_MOVERS]
    return movers + [row for row in valued if row["lead"] and row not in movers] or valued[:3]


def _time_row(time: dict[str, Row]) -> Row:
    calls = dict.fromkeys(
        units.count(time["calls"][side] or 0) for side in ("baseline", "candidate")
    )
    return time["mean_ns"] | {"calls": " → ".join(calls), "total": time["total_ns"]["ratio"]}


def _time_columns(titles: tuple[str, str], rows: list[Row]) -> list[Column]:
    do_calls_differ = any("→" in row["calls"] and row["total"] for row in rows)
    return [
        Column("name", "kernel", "name"),
        Column("baseline", titles[0], "duration"),
        Column("candidate", titles[1], "duration"),
        Column("ratio", kind="ratio", missing=""),
        Column("change", "verdict"),
        Column("calls", priority=1),
        *[Column("total", "in all", "ratio", missing="")] * do_calls_differ,
    ]


def _columns(titles: tuple[str, str]) -> list[Column]:
    return [
        Column("metric"),
        Column("baseline", titles[0], "number"),
        Column("candidate", titles[1], "number"),
        Column("short_unit", "unit", priority=1),
        Column("ratio", kind="ratio", missing=""),
        Column("change", "verdict"),
    ]


def _sentences(row: Row, builds: tuple[str, str], output_format: str) -> str:
    lines = [f"{b}: {text}" for b, text in zip(builds, row["sentences"], strict=True) if text]
    if output_format == "md":
        return "".join(f"\n{markdown_text(line)}\n" for line in lines)
    return "".join(f"{visible(line)}\n" for line in lines)


def _title(row: Row) -> str:
    if row["baseline_name"] in (None, row["name"]):
        return short_name(row["name"], 56)
    return f"{short_name(row['baseline_name'], 100)} → {short_name(row['name'], 100)}"
