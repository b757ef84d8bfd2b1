"""Every table's columns, as DuckDB types. docs/tables.md says what they mean."""

from __future__ import annotations

Columns = dict[str, str]


def _columns(text: str) -> Columns:
    return dict(column.split() for column in text.split(","))


# What readers yield. The store adds `run_id`; a column that a batch lacks is NULL.
READER_TABLES: dict[str, Columns] = {
    "measurements": _columns(
        """run_id VARCHAR, round INTEGER, metric VARCHAR, unit VARCHAR, value DOUBLE,
        running_share DOUBLE, relative_error DOUBLE, exact BOOLEAN, name VARCHAR"""
    ),
    "benchmarks": _columns(
        """run_id VARCHAR, name VARCHAR, alias VARCHAR, status VARCHAR, message VARCHAR,
        iterations BIGINT, alpha DOUBLE, stopping VARCHAR"""
    ),
    "benchmark_totals": _columns(
        """run_id VARCHAR, name VARCHAR, metric VARCHAR, samples BIGINT, mean DOUBLE,
        median DOUBLE, stddev DOUBLE, min DOUBLE, max DOUBLE"""
    ),
    "benchmark_profiles": _columns(
        """run_id VARCHAR, name VARCHAR, profiler VARCHAR, profile_run VARCHAR, message VARCHAR,
        iterations BIGINT, executed BIGINT"""
    ),
    "spans": _columns(
        """run_id VARCHAR, span_id BIGINT, kind VARCHAR, name VARCHAR, device VARCHAR,
        queue VARCHAR, rank INTEGER, pid BIGINT, tid BIGINT, correlation_id BIGINT,
        start_ns BIGINT, end_ns BIGINT, category VARCHAR, raw_name VARCHAR, region VARCHAR,
        context VARCHAR, stream BIGINT, call_index BIGINT, dispatch_id BIGINT, kernel_id BIGINT,
        grid_x BIGINT, grid_y BIGINT, grid_z BIGINT,
        workgroup_x BIGINT, workgroup_y BIGINT, workgroup_z BIGINT,
        lds_bytes BIGINT, scratch_bytes BIGINT, registers INTEGER, accum_registers INTEGER,
        scalar_registers INTEGER, bytes BIGINT, address UBIGINT, source_device VARCHAR,
        error VARCHAR, guid VARCHAR, sm INTEGER, warp INTEGER, start_cycle UBIGINT,
        end_cycle UBIGINT, id_x BIGINT, id_y BIGINT, id_z BIGINT, attributes VARCHAR"""
    ),
    "counters": _columns(
        "run_id VARCHAR, span_id BIGINT, time_ns BIGINT, name VARCHAR, value DOUBLE,"
        " position BIGINT, position_unit VARCHAR, pid BIGINT"
    ),
    "costs": _columns(
        """run_id VARCHAR, function VARCHAR, module VARCHAR, metric VARCHAR, self BIGINT,
        inclusive BIGINT, calls BIGINT, unit VARCHAR, samples BIGINT, errors BIGINT,
        file VARCHAR"""
    ),
    "rank_costs": _columns(
        """run_id VARCHAR, rank INTEGER, function VARCHAR, module VARCHAR, metric VARCHAR,
        self BIGINT, inclusive BIGINT, calls BIGINT"""
    ),
    "line_costs": _columns(
        """run_id VARCHAR, function VARCHAR, module VARCHAR, file VARCHAR, line BIGINT,
        metric VARCHAR, self BIGINT"""
    ),
    "call_edges": _columns(
        """run_id VARCHAR, caller VARCHAR, caller_module VARCHAR, callee VARCHAR,
        callee_module VARCHAR, metric VARCHAR, calls BIGINT, inclusive BIGINT"""
    ),
    "call_sites": _columns(
        """run_id VARCHAR, caller VARCHAR, callee VARCHAR, file VARCHAR, line BIGINT,
        metric VARCHAR, inclusive BIGINT"""
    ),
    "stacks": _columns(
        "run_id VARCHAR, tid BIGINT, frames VARCHAR[], metric VARCHAR, value BIGINT,"
        " thread VARCHAR, samples BIGINT, rank INTEGER"
    ),
    "findings": _columns(
        """run_id VARCHAR, kind VARCHAR, message VARCHAR, count BIGINT, function VARCHAR,
        bytes BIGINT, signature VARCHAR, detail VARCHAR"""
    ),
    "devices": _columns(
        """run_id VARCHAR, device VARCHAR, name VARCHAR, type VARCHAR, architecture VARCHAR,
        compute_units INTEGER, attributes VARCHAR"""
    ),
    "span_totals": _columns(
        """run_id VARCHAR, kind VARCHAR, name VARCHAR, device VARCHAR, calls BIGINT,
        total_ns BIGINT, min_ns BIGINT, max_ns BIGINT, stddev_ns DOUBLE, bytes BIGINT"""
    ),
    "kernel_rounds": _columns(
        "run_id VARCHAR, round INTEGER, name VARCHAR, calls BIGINT, total_ns BIGINT"
    ),
}

# These stay in Parquet; the other reader tables are copied into results.duckdb.
BULK_TABLES = (
    "spans",
    "counters",
    "stacks",
    "rank_costs",
    "line_costs",
    "call_edges",
    "call_sites",
)

RUNS = _columns(
    """run_id VARCHAR, profiler VARCHAR, status VARCHAR, message VARCHAR, exit_code INTEGER,
    started_at TIMESTAMP, host VARCHAR, cpu VARCHAR, tool_version VARCHAR, paired_with VARCHAR,
    ended_at TIMESTAMP, run_key VARCHAR, rounds INTEGER, seed BIGINT, alpha DOUBLE,
    primary_metric VARCHAR, stdout_hash VARCHAR, command VARCHAR[], cwd VARCHAR,
    environment VARCHAR, hashes VARCHAR, details VARCHAR, size_bytes BIGINT"""
)

# What the records of campaigns, `run` and `import` say.
RECORD_TABLES: dict[str, Columns] = {
    "campaigns": _columns(
        """record_id VARCHAR, kind VARCHAR, campaign VARCHAR, created_at TIMESTAMP,
        baseline VARCHAR, config VARCHAR, note VARCHAR"""
    ),
    "builds": _columns(
        """build VARCHAR, campaign VARCHAR, commit VARCHAR, created_at TIMESTAMP,
        record_id VARCHAR, position INTEGER, commit_order BIGINT, subject VARCHAR, status VARCHAR,
        message VARCHAR, is_current BOOLEAN, sources VARCHAR, committed_at TIMESTAMP,
        params VARCHAR, entry VARCHAR"""
    ),
    "programs": _columns(
        """record_id VARCHAR, program VARCHAR, threshold DOUBLE, same_output BOOLEAN,
        metrics VARCHAR, gate VARCHAR, gate_optional VARCHAR[], widths VARCHAR[]"""
    ),
    "campaign_cells": _columns(
        """record_id VARCHAR, build VARCHAR, program VARCHAR, params VARCHAR, profiler VARCHAR,
        run_id VARCHAR"""
    ),
    "cells": _columns(
        "build VARCHAR, program VARCHAR, params VARCHAR, profiler VARCHAR, run_id VARCHAR"
    ),
    "pairs": _columns(
        """record_id VARCHAR, baseline_build VARCHAR, candidate_build VARCHAR, program VARCHAR,
        params VARCHAR, profiler VARCHAR, baseline_run VARCHAR, candidate_run VARCHAR"""
    ),
}
RECORD_TABLES["neighbours"] = RECORD_TABLES["pairs"]
RECORD_TABLES["sweep_cells"] = RECORD_TABLES["campaign_cells"]


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_text(text: str) -> str:
    """A SQL string literal, for the few places (views, ATTACH) that cannot bind a value."""
    return "'" + text.replace("'", "''") + "'"


def definition(columns: Columns) -> str:
    return ", ".join(f"{quoted_name(name)} {kind}" for name, kind in columns.items())
