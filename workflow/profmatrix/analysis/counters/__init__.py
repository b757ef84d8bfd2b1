"""Metrics from GPU hardware counters. The definitions are the TOML files; DuckDB computes them."""
