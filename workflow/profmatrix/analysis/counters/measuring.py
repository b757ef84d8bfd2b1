"""Computes metrics over a workload's dispatches."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from profmatrix.amd_gpus import FACTS
from profmatrix.analysis.counters.catalogue import Definition, block_metrics
from profmatrix.analysis.counters.families import features_of
from profmatrix.analysis.counters.formulas import (
    DISPATCH_COLUMNS,
    Formula,
    compile_formula,
    divisor_for,
    spellings,
)
from profmatrix.analysis.counters.workloads import Workload, dispatches_sql
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row
from profmatrix.store.schema import quoted_name, quoted_text

_FIGURES = ("mean", "overall", "min", "max", "stddev")
_FACT_COLUMNS = ", ".join(f"($facts::JSON ->> '{name}')::DOUBLE AS {name}" for name in FACTS)
_LABELS = {"ns": "kernel times", **{name: f"{name} in sysinfo.csv" for name in FACTS}}


@dataclass(frozen=True)
class Scope:
    """Which dispatches, and what counts are divided by."""

    kernel: str | None = None
    dispatch: int | None = None
    per: str = "kernel"
    by_kernel: bool = False


def speed_of_light(database: Database, workload: Workload) -> list[Row]:
    """Kernel by kernel: a mean over a program's kernels describes none of them."""
    return measure(database, workload, block_metrics(workload, "2"), Scope(by_kernel=True))


def measure(
    database: Database, workload: Workload, metrics: Sequence[Definition], scope: Scope
) -> list[Row]:
    """A row per metric, and per kernel with `by_kernel`. `missing` names what a NULL lacks."""
    return _Measurement(database, workload, scope).rows(metrics) if metrics else []


class _Measurement:
    def __init__(self, database: Database, workload: Workload, scope: Scope) -> None:
        self._database = database
        self._workload = workload
        self._scope = scope
        self._facts = {name: workload.system.get(name) for name in FACTS}
        self._chosen = {"run": workload.run_id, "kernel": scope.kernel, "dispatch": scope.dispatch}

    def rows(self, metrics: Sequence[Definition]) -> list[Row]:
        self._database.execute(query(__file__, "functions"))
        per = divisor_for(self._scope.per, self._workload.architecture)
        dividends = [self._compiled(metric.count or metric.of) for metric in metrics]
        divisors = [self._compiled(per if metric.count else metric.per) for metric in metrics]
        counters = self._stored_names(set().union(*(f.counters for f in dividends + divisors)))
        figures = self._figures(dividends, divisors, counters)
        kernels, columns = self._dispatch_facts()
        present = {
            *columns,
            *(name for name, stored in counters.items() if stored),
            *(name for name, value in self._facts.items() if value is not None),
        }
        peaks = self._evaluate(metric.peak for metric in metrics)
        rows = []
        for kernel in kernels:
            for position, metric in enumerate(metrics):
                lacking = (dividends[position].inputs | divisors[position].inputs) - present
                found = figures.get((kernel, position), {})
                if metric.blank_without not in (None, *features_of(self._workload.architecture)):
                    found, lacking = (
                        {},
                        {f"a counter that means this on {self._workload.architecture}"},
                    )
                row = self._row(metric, found, peaks[position])
                # With `coalesce`, a formula can do without some of its inputs.
                missing = "" if found else ", ".join(sorted(_LABELS.get(n, n) for n in lacking))
                rows.append({**row, "kernel": kernel, "missing": missing or None})
        return rows

    def _row(self, metric: Definition, figures: Row, peak: float | None) -> Row:
        values = {name: figures.get(name) for name in _FIGURES}
        if metric.then and figures:
            # The result need not rise with the average, so extremes and spread do not carry over.
            ends = {n: self._evaluate([metric.then], values[n])[0] for n in ("mean", "overall")}
            values = {**dict.fromkeys(_FIGURES), **ends}
        mean = values["mean"]
        return {
            "metric_id": metric.metric_id,
            "table": metric.table,
            "metric": metric.name,
            "unit": f"{metric.unit} per {self._scope.per}" if metric.count else metric.unit,
            **values,
            "peak": peak,
            "percent_of_peak": 100 * mean / peak if peak and mean is not None else None,
            "dispatches": figures.get("dispatches", 0),
            "better": metric.better,
        }

    def _compiled(self, text: str) -> Formula:
        return compile_formula(text, self._workload.architecture)

    def _query(self, sql: str, values: dict[str, Any]) -> list[Row]:
        return self._database.rows(sql, values, [self._workload.run_id])

    def _stored_names(self, counters: set[str]) -> dict[str, str | None]:
        """Each counter's name in this workload; None where it was not collected."""
        names = _listed(name for counter in counters for name in spellings(counter))
        found = self._query(
            f"SELECT DISTINCT name FROM counters WHERE run_id = $run AND name IN ({names})",
            {"run": self._workload.run_id},
        )
        stored = {row["name"] for row in found}
        return {
            counter: next((name for name in spellings(counter) if name in stored), None)
            for counter in sorted(counters)
        }

    def _dispatch_facts(self) -> tuple[list[str | None], list[str]]:
        """The kernels to report on, and the dispatch columns that have values."""
        counts = ", ".join(f"count({name}) AS {name}" for name in DISPATCH_COLUMNS)
        sql = f"SELECT list(DISTINCT kernel) AS kernels, {counts} FROM ({dispatches_sql()})"
        row = self._query(sql, self._chosen)[0]
        kernels = (row["kernels"] or []) if self._scope.by_kernel else [None]
        return kernels, [name for name in DISPATCH_COLUMNS if row[name]]

    def _figures(
        self, dividends: list[Formula], divisors: list[Formula], counters: dict[str, str | None]
    ) -> dict[tuple[str | None, int], Row]:
        columns = (
            f"max(value) FILTER (name = {quoted_text(stored or '')}) AS {quoted_name(counter)}"
            for counter, stored in counters.items()
        )
        sql = query(__file__, "metrics").format(
            dispatches=dispatches_sql(),
            counter_columns=", ".join(columns),
            counter_names=_listed(filter(None, counters.values())),
            fact_columns=_FACT_COLUMNS,
            count=len(dividends),
            dividends=", ".join(formula.sql for formula in dividends),
            divisors=", ".join(formula.sql for formula in divisors),
        )
        values = {"facts": json.dumps(self._facts), "by_kernel": self._scope.by_kernel}
        rows = self._query(sql, {**self._chosen, **values})
        return {(row["kernel"], row["position"]): row for row in rows}

    def _evaluate(
        self, formulas: Iterable[str | None], value: float | None = None
    ) -> list[float | None]:
        """Formulas that name only the GPU's facts and `value`."""
        results = ", ".join(self._compiled(text).sql if text else "NULL" for text in formulas)
        sql = f"SELECT {results} FROM (SELECT $value::DOUBLE AS value, {_FACT_COLUMNS})"
        cursor = self._database.execute(sql, {"value": value, "facts": json.dumps(self._facts)})
        return list(cursor.fetchall()[0])


def _listed(names: Iterable[str]) -> str:
    """Literals, which DuckDB checks against Parquet's dictionaries without reading the rows."""
    return ", ".join(map(quoted_text, sorted(set(names)))) or "NULL"
