"""Each benchmark's time across builds: those of campaigns, and imports in the order of import."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from operator import itemgetter

from profmatrix.analysis.compare.benchmarks import judge_suites
from profmatrix.analysis.compare.evidence import load_pairs
from profmatrix.analysis.history import lines_of, versioned_rows
from profmatrix.store.database import Database, Row
from profmatrix.store.metrics import ITERATION_TIME


def benchmark_history(database: Database, program: str | None = None) -> list[Row]:
    """As `history`, with `name`. `program` may also be the name of one benchmark."""
    if not (points := versioned_rows(database, "benchmark_points", program)):
        return []
    entries = [*versioned_rows(database, "history_neighbours", None), *_between_imports(points)]
    ratios = [*versioned_rows(database, "benchmark_ratios", program), *_judged(database, entries)]
    return lines_of(database, points, ratios)


def _between_imports(points: list[Row]) -> list[Row]:
    """Each is held against the one before it, and against the first."""
    entries = {}
    for _, line in itertools.groupby(points, itemgetter("program", "params", "name")):
        imports = [point for point in line if point["source"]]
        for before, point in itertools.pairwise(imports):
            for other in (imports[0], before):
                runs = other["version"], point["version"]
                keys = ("baseline", "candidate", "baseline_run", "candidate_run")
                entries[runs] = {**point, **dict(zip(keys, runs * 2, strict=True))}
    return list(entries.values())


def _judged(database: Database, entries: list[Row]) -> Iterator[Row]:
    pairs = load_pairs(database, entries) if entries else []
    entry_of = dict(zip(pairs, entries, strict=True))
    for each in judge_suites(database, pairs) if pairs else ():
        row = each.rows[0]
        if row.metric == ITERATION_TIME.name and row.ratio:
            found = {key: getattr(row, key) for key in ("ratio", "ci_low", "ci_high")}
            yield entry_of[each.suite] | found | {"name": each.name}
