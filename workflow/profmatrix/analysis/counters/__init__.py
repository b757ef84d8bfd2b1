"""Metrics from AMD hardware counters. The definitions are the TOML files; DuckDB computes them."""

from profmatrix.analysis.counters.comparing import compare_counters
from profmatrix.analysis.counters.measuring import speed_of_light
from profmatrix.analysis.counters.workloads import workload_runs

__all__ = ["compare_counters", "speed_of_light", "workload_runs"]
