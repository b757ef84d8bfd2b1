"""What a row of a summary can be."""

# In the order in which a run's main kind is chosen. Markers only label what the others measure.
KINDS = (
    *("kernel", "warp", "syscall", "libcall", "api", "copy", "alloc"),
    *("benchmark", "function", "measurement", "marker", "device", "sm"),
    *("step", "operator", "collective", "gap", "rank"),
)
TRACE_TABLES = {
    "step": "step_summaries",
    "operator": "operator_summaries",
    "collective": "collective_summaries",
    "gap": "idle_gaps",
}
OWN_TABLES = {
    "function": "costs",
    "benchmark": "benchmarks",
    "measurement": "(FROM measurements WHERE name IS NULL)",
    "device": "device_summaries",
    "sm": "sm_summaries",
    "rank": "run_ranks",
    **TRACE_TABLES,
}
SPAN_KINDS = tuple(kind for kind in KINDS if kind not in OWN_TABLES)
CALL_KINDS = frozenset({"api", "syscall", "libcall"})
