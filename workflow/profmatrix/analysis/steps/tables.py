"""The tables of steps, operators, collectives and gaps, made once for each run."""

from __future__ import annotations

from collections import defaultdict

from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row
from profmatrix.store.loading import insert_rows
from profmatrix.store.metrics import Metric, Noise
from profmatrix.store.schema import Columns

# The steps of one trace share its clocks and its machine's load, so their spread understates how
# far a second recording lands.
STEP_TIME = Metric(
    "step_ns", "ns", "step time", gates=True, noise=Noise((1.25, 0), (1.1, 0)), place=1
)


def _columns(text: str) -> Columns:
    return dict(map(str.split, text.split(",")))


TABLES: dict[str, Columns] = {
    "step_summaries": _columns(
        """run_id VARCHAR, name VARCHAR, rank INTEGER, step BIGINT, start_ns BIGINT,
        duration_ns BIGINT, compute_ns BIGINT, communication_ns BIGINT,
        exposed_communication_ns BIGINT, copy_ns BIGINT, idle_ns BIGINT, host_wait_ns BIGINT,
        stream_wait_ns BIGINT, idle_in VARCHAR, calls BIGINT, set_aside VARCHAR,
        is_on_device BOOLEAN"""
    ),
    "step_parts": _columns(
        """run_id VARCHAR, rank INTEGER, scope VARCHAR, name VARCHAR, calls DOUBLE,
        total_ns DOUBLE, stddev_ns DOUBLE, path VARCHAR[]"""
    ),
    "operator_summaries": _columns(
        """run_id VARCHAR, rank INTEGER, name VARCHAR, shapes VARCHAR, types VARCHAR,
        strides VARCHAR, scalars VARCHAR, module_path VARCHAR, calls BIGINT, total_ns BIGINT,
        flops DOUBLE"""
    ),
    "collective_summaries": _columns(
        """run_id VARCHAR, name VARCHAR, process_group VARCHAR, rank INTEGER, calls BIGINT,
        total_ns BIGINT, matched_calls BIGINT, wait_ns BIGINT, awaited_ns BIGINT"""
    ),
    "idle_gaps": _columns(
        """run_id VARCHAR, rank INTEGER, step BIGINT, start_ns BIGINT, duration_ns BIGINT,
        cause VARCHAR, host VARCHAR[], host_ns BIGINT[]"""
    ),
}


def store_steps(database: Database) -> None:
    """Fill TABLES for the runs in span_groups that have steps, operators or collectives."""
    database.connection.execute(query(__file__, "roles"))
    likely = database.execute(
        """SELECT DISTINCT run_id FROM span_groups
        WHERE kind = 'marker' OR role_of(kind, NULL, name, false, NULL) = 'COLLECTIVE'"""
    ).fetchall()
    if not (run_ids := [run_id for (run_id,) in likely]):
        return
    for run_id, step in database.execute(query(__file__, "fitting_runs"), runs=run_ids).fetchall():
        for table, rows in _analyse(database, run_id, step).items():
            insert_rows(database, table, TABLES[table], [row | {"run_id": run_id} for row in rows])


def _analyse(database: Database, run_id: str, step: str | None) -> dict[str, list[Row]]:
    from profmatrix.analysis.steps.collectives import Collectives
    from profmatrix.analysis.steps.ranks import RankAnalysis
    from profmatrix.analysis.steps.trace import Labels, rank_traces
    from profmatrix.analysis.steps.windows import Steps, odd_steps

    tables: dict[str, list[Row]] = defaultdict(list)
    labels, collectives, parts = Labels(database, run_id, step), Collectives(), []
    for trace in rank_traces(database, run_id, labels):
        collectives.add(trace, steps := Steps(trace))
        found = RankAnalysis(trace, steps)
        tables["step_summaries"] += found.steps
        tables["operator_summaries"] += [row | {"rank": trace.rank} for row in found.operators]
        tables["idle_gaps"] += found.gaps
        parts.append(found.parts)
    set_aside = odd_steps(tables["step_summaries"])
    for row in tables["step_summaries"]:
        row["set_aside"] = set_aside.get(row["step"])
    tables["step_parts"] = [row for own in parts for row in own.rows(labels.names, set_aside)]
    tables["collective_summaries"] = list(collectives.rows())
    return tables
