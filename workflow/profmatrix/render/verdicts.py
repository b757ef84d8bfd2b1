"""Prints comparisons: every row as data, and for people the few that matter."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison, Note
from profmatrix.render import units
from profmatrix.render.names import params_label, short_name, visible
from profmatrix.render.tables import Column, markdown_text, print_table, print_text
from profmatrix.render.verdict_tables import outcome, verdict_table
from profmatrix.stats.verdict import ADDED, IMPROVED, INCONCLUSIVE, REGRESSED, REMOVED, UNCHANGED
from profmatrix.store.database import Row

_DATA_COLUMNS = """program params scope name metric unit baseline candidate ratio ci_low ci_high
    rounds paired verdict culprit culprit_share culprit_source threshold status note profiler
    baseline_build candidate_build gates"""
_CHANGED = (REGRESSED, IMPROVED, ADDED, REMOVED)
_MOST_STEADY_ROWS = 40  # past this, only the figures that need attention are listed
_MOST_PARTS = 10  # of one cell and kind
_MOST_DETAILED_CELLS = 10
_MOST_NOTES = 20
_CAUTIONS = ("measured_apart", "warning", "no_verdict")


def print_verdicts(
    rows: Sequence[Comparison], output_format: str, *, details: bool = False
) -> None:
    """With `details`, a terminal also gets the counters, functions and kernels that moved."""
    verdicts, counts = _short_tables(rows, details and output_format == "table")
    if output_format in ("csv", "json"):
        print_table(
            [row.row() for row in rows],
            [Column(key) for key in _DATA_COLUMNS.split()],
            output_format,
        )
    else:
        tables: list[tuple[str | None, list[Row]]] = [(None, list(map(vars, verdicts)))]
        tables.append(("Counts and profile totals, which do not gate:", list(map(vars, counts))))
        if (details and output_format == "table") or not (verdicts or counts):
            tables.append(("Largest changes:", _largest_parts(rows)))
        whole = list(map(vars, rows))
        blocks = [
            verdict_table(title, shown, whole, output_format) for title, shown in tables if shown
        ]
        if len(verdicts) > 1 or (rows and not blocks) or output_format == "md":
            blocks.append(_tally(rows, verdicts + counts, output_format))
        print_text("\n".join(filter(None, blocks)))
    sys.stdout.flush()
    for note in _notes(verdicts + counts, rows):
        print(visible(note), file=sys.stderr)


def _short_tables(
    rows: Sequence[Comparison], details: bool
) -> tuple[list[Comparison], list[Comparison]]:
    """Rows that gate, and apart from them the main figure of each other profiler."""
    verdicts, counts, seen = [], [], set()
    is_whole = details and len(set(map(_cell, rows))) == 1  # there is room for every profiler
    for row in rows:
        if not row.is_whole_run:
            continue
        pair = (*_cell(row), row.profiler)
        is_main, has_failed = pair not in seen, row.has_failed
        seen.add(pair)
        is_changed = row.verdict in _CHANGED
        is_work = row.role == "work" or (is_main and row.unit != "ns")
        if row.gates or has_failed:
            is_steady_memory = row.unit == "bytes" and not is_changed
            if row.is_headline or details or has_failed or not is_steady_memory:
                verdicts.append(row)
        elif row.is_headline or (is_changed and (details or is_work)) or (is_main and is_whole):
            counts.append(row)
    return _without_steady(verdicts), _without_steady(counts)


def _without_steady(rows: list[Comparison]) -> list[Comparison]:
    for steady in (UNCHANGED, INCONCLUSIVE):
        if len(rows) > _MOST_STEADY_ROWS:
            rows = [row for row in rows if row.verdict != steady]
    return rows


def _largest_parts(rows: Sequence[Comparison]) -> list[Row]:
    """One row for each function, kernel or call: its total, with its calls and time per call."""
    parts: dict[tuple[str | None, ...], dict[str, list[Comparison]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in rows:
        if not row.is_whole_run:
            parts[(*_cell(row), row.profiler, row.scope)][row.name].append(row)
    shown = [figures for by_name in parts.values() for figures in _moved(by_name)[:_MOST_PARTS]]
    cells = list(dict.fromkeys(_cell(first) for first, *_ in shown))[:_MOST_DETAILED_CELLS]
    return [
        vars(first) | {row.metric or "": _both_sides(row) for row in others}
        for first, *others in shown
        if _cell(first) in cells
    ]


def _moved(by_name: dict[str, list[Comparison]]) -> list[list[Comparison]]:
    return [
        figures
        for figures in by_name.values()
        if any(row.scope == "kernel" or row.verdict in _CHANGED for row in figures)
    ]


def _both_sides(row: Comparison) -> str:
    values = [value for value in (row.baseline, row.candidate) if value is not None]
    return " → ".join(dict.fromkeys(units.in_unit(value, row.unit) for value in values))


def _tally(rows: Sequence[Comparison], shown: Sequence[Comparison], output_format: str) -> str:
    gating = [row for row in rows if row.gates or row.is_headline]
    if not gating:
        return ""
    tally = Counter(outcome(vars(row)) for row in gating)
    text = ", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common())
    hidden = len(set(map(id, gating)) - set(map(id, shown)))
    text += f" ({hidden:,} of them not listed).\n" if hidden else ".\n"
    if output_format != "md":
        return text
    # A pull request gets stdout alone, and must not lose what weakens its verdicts.
    notes = dict.fromkeys(note for row in gating for note in row.notes)
    cautions = [note for note in notes if note.kind in _CAUTIONS][:_MOST_NOTES]
    listed = "".join(f"- {markdown_text(str(note))}\n" for note in cautions)
    return f"{text}\n{listed}" if listed else text


def _notes(shown: Sequence[Comparison], rows: Sequence[Comparison]) -> list[str]:
    """Each note once, with the cells that it is about; warnings of hidden rows too."""
    listed = set(map(id, shown))
    cells: dict[Note, dict[tuple[str, ...], None]] = defaultdict(dict)
    for row in rows:
        for note in row.notes:
            if id(row) in listed or note.kind == "warning":
                cells[note][_cell(row)] = None
    everywhere = len(set(map(_cell, rows)))
    has_builds = len({row.candidate_build for row in rows}) > 1
    notes = []
    for note in sorted(cells, key=lambda note: note.kind not in ("warning", "no_verdict")):
        about, kind = cells[note], "warning" if note.kind == "warning" else "note"
        names = [_cell_name(cell, has_builds) for cell in list(about)[:3]]
        more = f" and {len(about) - 3:,} more" if len(about) > 3 else ""
        where = "" if len(about) == everywhere else f"{', '.join(names)}{more}: "
        notes.append(f"{kind}: {where}{note.text}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"note: {len(notes) - _MOST_NOTES:,} more are in --format csv"]
    return notes


def _cell(row: Comparison) -> tuple[str, ...]:
    return row.candidate_build, row.program, row.params


def _cell_name(cell: tuple[str, ...], with_build: bool) -> str:
    build, program, params = cell
    words = [build if with_build else "", program, short_name(params_label(params), 40)]
    return " ".join(filter(None, words))
