from analysis.counters.conftest import machine, no_real_tool, rows, workload

__all__ = ["machine", "no_real_tool", "rows", "workload"]
