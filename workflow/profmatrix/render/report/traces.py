"""Timelines for the report's viewer, and the longest spans that link into them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from profmatrix.analysis.breakdown import top_spans_of_each
from profmatrix.render.report.data import MOST_DETAILED_RUNS, Tables
from profmatrix.render.timeline.load import load_timeline
from profmatrix.render.timeline.model import Budget, Timeline
from profmatrix.store.database import Database, Row

LONGEST = 25
_ALL_RUNS = Budget(exact=120_000, merged=120_000, slices=6000)
_FEWEST_SHARES = 4


def load_traces(database: Database, tables: Tables) -> tuple[list[Row], dict[str, Any]]:
    """The longest spans of each kind, and each run's packed timeline. Linked spans stay exact."""
    pinned: dict[str, set[int]] = defaultdict(set)
    for row in tables["span_summaries"]:
        if row["max_span_id"] is not None:
            pinned[row["run_id"]].update((row["min_span_id"], row["max_span_id"]))
    run_ids = [run["run_id"] for run in tables["runs"] if run["run_id"] in pinned]
    if not (run_ids := run_ids[:MOST_DETAILED_RUNS]):
        return [], {}
    longest = top_spans_of_each(database, run_ids, LONGEST)
    for row in longest:
        pinned[row["run_id"]].add(row["span_id"])
    budget = _ALL_RUNS.shared_by(max(len(run_ids), _FEWEST_SHARES))
    timelines = {run: load_timeline(database, run, budget, pinned[run]) for run in run_ids}
    return longest, {run: packed_timeline(timeline) for run, timeline in timelines.items()}


def packed_timeline(timeline: Timeline) -> dict[str, Any]:
    """As assets/timeline.js reads it: a bar is a Bar's fields, its texts numbered."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    lanes = [
        {
            **vars(lane),
            "bars": [
                [*bar[:3], number(bar.name), number(bar.detail), *bar[5:]] for bar in lane.bars
            ],
        }
        for lane in timeline.lanes
    ]
    return {
        "length": timeline.length,
        "merged": timeline.merged,
        "caption": timeline.caption,
        "lanes": lanes,
        "texts": [*texts],
    }
