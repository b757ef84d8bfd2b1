"""Runs a benchmark suite one benchmark at a time, through its own harness."""
