"""A results folder that is filled with made-up runs, so that no test depends on a clock."""

import pytest

import profmatrix
from profmatrix.analysis.compare.table import compare_builds
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    BuildEntry,
    CellEntry,
    PairEntry,
    ProgramEntry,
    Record,
    save_record,
)
from profmatrix.store.runs import Run, new_run_id
from support import store_run


class Made:
    def __init__(self, results):
        self.folder = ResultsFolder.create(results)

    def run(self, profiler, primary_metric, tables, **fields):
        fields.setdefault("run_id", new_run_id())
        run = Run(profiler=profiler, primary_metric=primary_metric, imported=True, **fields)
        return store_run(self.folder, run, tables)

    def timing(self, figures, **fields):
        """`figures` is {metric: its value in each round}."""
        units = {"ns": "ns", "bytes": "bytes"}
        rows = [
            {"round": n, "metric": metric, "unit": units.get(metric.split("_")[-1]), "value": value}
            for metric, values in figures.items()
            for n, value in enumerate(values)
        ]
        return self.run("time", "wall_ns", {"measurements": rows}, **fields)

    def interleaved(self, make, before, after, candidate=None, **fields):
        first, second = new_run_id(), new_run_id()
        return (
            make(before, run_id=first, paired_with=second, **fields),
            make(after, run_id=second, paired_with=first, **{**fields, **(candidate or {})}),
        )

    def counted(self, costs, edges=(), lines=()):
        """Exact costs by function, (caller, callee, calls) and (function, file, line, cost)."""
        common = {"metric": "Ir", "unit": "count"}
        total = {**common, "round": 0, "value": sum(costs.values()), "exact": True}
        tables = {
            "measurements": [total],
            "costs": [{**common, "function": name, "self": cost} for name, cost in costs.items()],
            "call_edges": [
                {"metric": "Ir", "caller": a, "callee": b, "calls": n, "inclusive": costs[b]}
                for a, b, n in edges
            ],
            "line_costs": [
                {"metric": "Ir", "function": name, "file": file, "line": line, "self": cost}
                for name, file, line, cost in lines
            ],
        }
        return self.run("callgrind", "Ir", tables)

    def sampled(self, samples):
        """One sample is 0.1 ms."""
        rows = [
            {"metric": "clock", "unit": "ns", "function": name, "self": n * 10**5, "samples": n}
            for name, n in samples.items()
        ]
        return self.run("sampler", "clock", {"costs": rows})

    def traced_calls(self, calls):
        """{name: (calls, total ns)}"""
        rows = [
            {"metric": "syscall_ns", "unit": "ns", "function": name, "calls": n, "self": total}
            for name, (n, total) in calls.items()
        ]
        return self.run("strace", "syscall_ns", {"costs": rows})

    def trace(self, kernels, gpu="Model 1", profiler="gpu"):
        """{name: the duration of each call}"""
        spans, clock = [], 0
        for name, durations in kernels.items():
            for duration in durations:
                span = {"span_id": len(spans), "kind": "kernel", "name": name, "device": "GPU 0"}
                spans.append({**span, "start_ns": clock, "end_ns": (clock := clock + duration)})
        devices = [{"device": "GPU 0", "name": gpu, "type": "GPU"}]
        return self.run(profiler, "kernel_ns", {"spans": spans, "devices": devices})

    def kernel_rounds(self, kernels, **fields):
        """{name: its total in each round}, of 1,000 calls a round."""
        rows = [
            {"round": n, "name": name, "calls": 1000, "total_ns": int(total)}
            for name, totals in kernels.items()
            for n, total in enumerate(totals)
        ]
        return self.run("gpu", "kernel_ns", {"kernel_rounds": rows}, **fields)

    def build(self, name, *runs, program="p"):
        cells = [CellEntry(name, program, "{}", run.profiler, run.run_id) for run in runs]
        record = Record("run", name, [BuildEntry(name)], [ProgramEntry(program)], cells)
        save_record(self.folder, record)

    def campaign(self, *pairs, builds=("a", "b"), **settings):
        """One cell, with a (baseline, candidate) for each profiler. Returns its rows."""
        cells = [
            CellEntry(build, "p", "{}", run.profiler, run.run_id)
            for pair in pairs
            for build, run in zip(builds, pair, strict=True)
        ]
        entries = [PairEntry(*builds, "p", "{}", b.profiler, a.run_id, b.run_id) for a, b in pairs]
        programs = [ProgramEntry("p", **settings)]
        record = Record("campaign", "c", list(map(BuildEntry, builds)), programs, cells, entries)
        save_record(self.folder, record)
        return self.compare(*builds)

    def compare(self, a="a", b="b", **filters):
        """Rows by (name, metric); a whole-run figure also by its metric alone."""
        with profmatrix.open(self.folder.root) as database:
            rows = [each.row() for each in compare_builds(database, a, b, **filters)]
        whole = {row["metric"]: row for row in rows if row["scope"] in ("program", "counter")}
        return {(row["name"], row["metric"]): row for row in rows} | whole


@pytest.fixture
def made(cli):
    return Made(cli.results)


@pytest.fixture
def rounds():
    """`rounds(50e6)`: twenty values around it, 0.3% apart."""
    import numpy as np

    random = np.random.default_rng(1)
    return lambda typical, count=20, noise=0.003: (
        typical * random.lognormal(0, noise, count)
    ).tolist()
