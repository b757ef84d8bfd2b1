"""What the tables of steps and operators say about each compared run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from profmatrix.analysis.compare.evidence import SpanTotals
from profmatrix.store.database import Database, Row

Totals = dict[str, SpanTotals]  # by symbol
_COMPARED = "SEMI JOIN compared_runs USING (run_id)"


@dataclass
class TraceFacts:
    ranks: int = 1
    is_in_rounds: bool = False
    all_steps: list[Row] = field(default_factory=list)  # of step_summaries
    parts: list[Row] = field(default_factory=list)  # of step_parts
    operators: Totals = field(default_factory=dict)  # over the whole trace

    @cached_property
    def steps(self) -> list[Row]:
        return [row for row in self.all_steps if not row["set_aside"]]

    @cached_property
    def by_step(self) -> list[list[Row]]:
        """The ranks' rows of each step that counts, in order."""
        found = defaultdict(list)
        for row in self.steps:
            found[row["step"]].append(row)
        return list(found.values())

    @property
    def step_count(self) -> int:
        return len({row["step"] for row in self.all_steps})

    @cached_property
    def step_ranks(self) -> set[int | None]:
        return {row["rank"] for row in self.steps}

    def mean(self, column: str, ranks: Sequence[int | None] = ()) -> float:
        """For one step and rank, over `ranks` or all."""
        return fmean(row[column] for row in self.steps if not ranks or row["rank"] in ranks)

    def totals(self, scope: str, ranks: Sequence[int | None] = ()) -> Totals:
        """For one step and rank, over `ranks` or all."""
        found: Totals = {}
        count = len(ranks or self.step_ranks)
        for row in self.parts:
            if row["scope"] == scope and (not ranks or row["rank"] in ranks):
                totals = found.setdefault(row["key"], SpanTotals(row["name"], [0], [0], [0]))
                totals.calls[0] += (row["calls"] or 0) / count
                totals.total_ns[0] += row["total_ns"] / count
        return found

    def errors(self, scope: str) -> dict[str, float]:
        """By name, the standard error of `totals`, were the ranks to vary together."""
        found: dict[str, float] = defaultdict(float)
        for row in self.parts:
            if row["scope"] == scope:
                found[row["name"]] += (
                    row["stddev_ns"] / len(self.step_ranks) / len(self.by_step) ** 0.5
                )
        return found

    def path_of(self, name: str) -> list[str] | None:
        rows = [row for row in self.parts if row["name"] == name and row["path"]]
        return max(rows, key=lambda row: row["total_ns"])["path"] if rows else None


def load_facts(database: Database) -> dict[str, TraceFacts]:
    """For the runs in the temporary table compared_runs."""
    facts: dict[str, TraceFacts] = defaultdict(TraceFacts)
    for run_id, ranks in database.execute(
        f"""SELECT run_id, count(DISTINCT rank) FROM (SELECT run_id, rank FROM device_summaries
        UNION SELECT run_id, rank FROM operator_summaries
        UNION SELECT run_id, rank FROM step_summaries) {_COMPARED} GROUP BY run_id"""
    ).fetchall():
        facts[run_id].ranks = ranks or 1
    for row in database.rows(f"SELECT DISTINCT run_id FROM kernel_rounds {_COMPARED}"):
        facts[row["run_id"]].is_in_rounds = True
    for row in database.rows(f"FROM step_summaries {_COMPARED} ORDER BY step, rank"):
        facts[row["run_id"]].all_steps.append(row)
    for row in database.rows(
        f"""SELECT *, if(scope IN ('operator', 'compute', 'host'), name, symbol(name)) AS key
        FROM step_parts {_COMPARED} ORDER BY step_parts.rowid"""
    ):
        facts[row["run_id"]].parts.append(row)
    for run_id, name, calls, total in database.execute(
        f"""SELECT run_id, name, sum(calls), sum(total_ns)
        FROM operator_summaries {_COMPARED} GROUP BY ALL"""
    ).fetchall():
        facts[run_id].operators[name] = SpanTotals(name, [0], [calls], [total])
    return facts
