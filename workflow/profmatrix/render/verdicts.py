"""Prints comparisons: every row as data, and for people the few that matter."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from profmatrix.analysis.compare.comparison import Comparison, Note
from profmatrix.render import units
from profmatrix.render.benchmarks import benchmark_tally, listed_benchmarks, worth_notes
from profmatrix.render.culprits import explained, explanation
from profmatrix.render.names import params_label, short_name, visible
from profmatrix.render.tables import Column, markdown_text, print_table, print_text
from profmatrix.render.verdict_tables import outcome, verdict_table
from profmatrix.stats.verdict import ADDED, IMPROVED, INCONCLUSIVE, REGRESSED, REMOVED, UNCHANGED
from profmatrix.store.database import Row

_DATA_COLUMNS = """program params scope name metric unit baseline candidate ratio ci_low ci_high
    rounds paired verdict culprit culprit_share culprit_source threshold status note profiler
    baseline_build candidate_build gates culprit_path cause culprit_rank"""
_CHANGED = (REGRESSED, IMPROVED, ADDED, REMOVED)
_MOST_STEADY_ROWS = 40  # past this, only the figures that need attention are listed
_MOST_PARTS = 10  # of one cell and kind
_MOST_DETAILED_CELLS = 10
_MOST_NOTES = 20
_CAUTIONS = ("warning", "no_verdict", "unjudged", "suite")
_OF_WHOLE_RUNS = ("measured_apart", "suite")


def print_verdicts(
    rows: Sequence[Comparison], output_format: str, *, details: bool = False
) -> None:
    """With `details`, a terminal also gets the counters, functions and kernels that moved."""
    verdicts, counts = _short_tables(rows, details and output_format == "table")
    benchmarks = listed_benchmarks(rows)
    others = [row for row in rows if row.scope != "benchmark"]
    notes = _notes(verdicts + counts + worth_notes(benchmarks), rows)
    if output_format in ("csv", "json"):
        print_table(
            map(Comparison.row, rows),
            [Column(key) for key in _DATA_COLUMNS.split()],
            output_format,
        )
    else:
        tables: list[tuple[str | None, list[Row]]] = [(None, _dicts(verdicts))]
        are_counts = all(row.scope != "program" for row in counts)
        title = "Counts and profile totals" if are_counts else "Other figures"
        tables.append((f"{title}, which do not gate:", _dicts(counts)))
        if (details and output_format == "table") or not (verdicts or counts):
            tables.append(("Largest changes:", _largest_parts(others)))
        blocks = [
            verdict_table(title, shown, rows, output_format) for title, shown in tables if shown
        ]
        if len(verdicts) > 1 or (rows and not blocks) or output_format == "md":
            blocks.append(_tally(others, verdicts + counts))
        if benchmarks:
            blocks.append(verdict_table(None, _dicts(benchmarks), rows, output_format))
        if len(others) < len(rows):
            blocks.append(benchmark_tally(rows, benchmarks))
        detailed = explained(verdicts + counts + benchmarks)
        blocks += [explanation(row, output_format) for row in detailed]
        print_text("\n".join(filter(None, blocks)))
    print_notes(notes, output_format)


def _dicts(rows: Iterable[Comparison]) -> list[Row]:
    return [row.as_dict() for row in rows]


def print_notes(notes: Sequence[str], output_format: str) -> None:
    """To stderr; in Markdown to stdout as well, which is all that a pull request gets."""
    if notes and output_format == "md":
        items = ("<br>".join(map(markdown_text, note.splitlines())) for note in notes)
        print_text("\n" + "".join(f"- {item}\n" for item in items))
    sys.stdout.flush()
    for note in notes:
        print("\n".join(map(visible, note.splitlines())), file=sys.stderr)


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
        is_left_out = row.scope == "program"  # by a config's `gate`, if it does not gate
        is_notable, has_room = is_work or is_left_out, is_whole or is_left_out
        if row.gates or has_failed:
            is_steady_memory = row.unit == "bytes" and not is_changed
            if row.is_headline or details or has_failed or not is_steady_memory:
                verdicts.append(row)
        elif row.is_headline or (is_changed and (details or is_notable)) or (is_main and has_room):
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
        first.as_dict() | {row.metric or "": _both_sides(row) for row in others}
        for first, *others in shown
        if _cell(first) in cells
    ]


def _moved(by_name: dict[str, list[Comparison]]) -> list[list[Comparison]]:
    return [
        figures
        for figures in by_name.values()
        if any(
            row.scope in ("step", "operator", "kernel") or row.verdict in _CHANGED
            for row in figures
        )
    ]


def _both_sides(row: Comparison) -> str:
    values = [value for value in (row.baseline, row.candidate) if value is not None]
    return " → ".join(dict.fromkeys(units.in_unit(value, row.unit) for value in values))


def _tally(rows: Sequence[Comparison], shown: Sequence[Comparison]) -> str:
    gating = [row for row in rows if row.gates or row.is_headline]
    if not gating:
        return ""
    tally = Counter(outcome(row.verdict, row.status) for row in gating)
    text = ", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common())
    hidden = len(set(map(id, gating)) - set(map(id, shown)))
    return text + (f" ({hidden:,} of them not listed).\n" if hidden else ".\n")


def _notes(shown: Sequence[Comparison], rows: Sequence[Comparison]) -> list[str]:
    """Each note once, with the cells that it is about; warnings of hidden rows too."""
    listed = set(map(id, shown))
    cells: dict[Note, dict[tuple[str, ...], None]] = defaultdict(dict)
    for row in rows:
        for note in row.notes:
            if id(row) in listed or note.kind in _CAUTIONS or _is_apart(row, note):
                is_own = row.scope == "benchmark" and note.kind not in _OF_WHOLE_RUNS
                cells[note][(*_cell(row), row.name) if is_own else _cell(row)] = None
    everywhere = set(map(_cell, rows))
    has_builds = len({row.candidate_build for row in rows}) > 1
    notes = []
    for note in sorted(cells, key=lambda note: note.kind not in _CAUTIONS):
        about, kind = cells[note], "warning" if note.kind == "warning" else "note"
        names = [_cell_name(cell, has_builds) for cell in list(about)[:3]]
        more = f" and {len(about) - 3:,} more" if len(about) > 3 else ""
        where = "" if about.keys() == everywhere else f"{', '.join(names)}{more}: "
        notes.append(f"{kind}: {where}{note.text}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"note: {len(notes) - _MOST_NOTES:,} more are in --format csv"]
    return notes


def _is_apart(row: Comparison, note: Note) -> bool:
    return row.gates and note.kind == "measured_apart"


def _cell(row: Comparison) -> tuple[str, ...]:
    return row.candidate_build, row.program, row.params


def _cell_name(cell: tuple[str, ...], with_build: bool) -> str:
    build, program, params, *benchmark = cell
    words = [build if with_build else "", program, short_name(params_label(params), 40)]
    return " ".join(filter(None, [*words, *(short_name(name, 60) for name in benchmark)]))
