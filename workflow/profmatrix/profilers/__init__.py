"""The registry. A profiler's module is imported on first use, so that the command stays quick."""

from __future__ import annotations

import importlib
from functools import cache

from profmatrix.profilers.common.base import Profiler, Reader
from profmatrix.store.metrics import Metric

# `import` asks in this order, so formats that are told by structure alone come last.
READERS = {
    "rocprof-compute": "rocprof_compute:RocprofCompute",
    "rocprofv3": "rocprofv3:Rocprofv3",
    "ncu": "ncu:Ncu",
    "rocprof": "rocprof_legacy:RocprofLegacy",
    "nsys": "nsys:Nsys",
    "criterion": "suites.criterion:Criterion",
    "pytest-benchmark": "suites.pytest_benchmark:PytestBenchmark",
    "google-benchmark": "suites.google:GoogleBenchmark",
    "nvbench": "suites.nvbench:Nvbench",
    "hyperfine": "suites.hyperfine:Hyperfine",
    "jmh": "suites.jmh:Jmh",
    "catch2": "suites.catch2:Catch2",
    "go": "suites.go:Go",
    "libtest": "suites.libtest:Libtest",
    "speedscope": "speedscope:Speedscope",
    "cpuprofile": "cpuprofile:CpuProfile",
    "chrome-trace": "chrome_trace:ChromeTrace",
    "atp": "atp:Atp",
    "opencl": "opencl:OpenCL",
    "callgrind": "callgrind:Callgrind",
    "massif": "massif:Massif",
    "memcheck": "memcheck:Memcheck",
    "vtune": "vtune:VTune",
    "oprofile": "oprofile:OProfile",
    "perf-stat": "perf_stat:PerfStat",
    "perf-record": "perf_record:PerfRecord",
    "py-spy": "py_spy:PySpy",
    "cprofile": "cprofile:CProfile",
    "strace": "strace:Strace",
    "ltrace": "ltrace:Ltrace",
    "time": "time:Time",
    "warplog": "warplog:WarpLog",
    "pprof": "pprof:Pprof",
    "folded": "folded:Folded",
}


@cache
def reader(name: str) -> Reader:
    module, _, class_name = READERS[name].partition(":")
    instance: Reader = getattr(importlib.import_module(f"{__name__}.{module}"), class_name)()
    instance.name = name
    return instance


def profiler(name: str) -> Profiler | None:
    """None for an unknown name, and for a format that has no collector."""
    found = reader(name) if name in READERS else None
    return found if isinstance(found, Profiler) else None


def declared_by(name: str) -> tuple[Metric, ...]:
    return reader(name).metrics if name in READERS else ()


def readers() -> list[Reader]:
    return [reader(name) for name in READERS]


def profilers() -> list[Profiler]:
    return sorted((r for r in readers() if isinstance(r, Profiler)), key=lambda p: p.name)
