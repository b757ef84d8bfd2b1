from analysis.counters.conftest import no_real_tool, rows, workload

__all__ = ["no_real_tool", "rows", "workload"]
