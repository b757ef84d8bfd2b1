"""A training loop's trace, with chosen times in microseconds."""

import itertools

import pytest

from profilers.traces.conftest import rows, trace, verb

__all__ = ["rows", "trace", "verb"]
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Loop:
    LOADER = LOADER

    def __init__(self, trace):
        self.trace = trace
        self._ids = itertools.count(1)

    def range(self, name, start, end, category="user_annotation", **more):
        self.trace.add(category, name, start * 1000, end * 1000, **more)

    def launch(self, operator, at, kernel, start, end, stream=7, tid=50, of_kernel=(), **arguments):
        """A call of 4 µs at `at`, whose kernel runs from `start` to `end`."""
        ids = {"correlation": next(self._ids)}
        if operator:
            self.range(operator, at, at + 4, "cpu_op", tid=tid, **arguments)
        self.trace.call((at + 1) * 1000, (at + 3) * 1000, tid=tid, **ids)
        self.trace.kernel(kernel, start * 1000, end * 1000, stream=stream, **ids, **dict(of_kernel))

    def steps(self, count=4, load=100, gemm=500, reduce=0, kernel="gemm", name="ProfilerStep#{}"):
        """Each loads, multiplies, adds and reduces in turn. `load` may be a list, by step."""
        now = 1000
        for number in range(count):
            loaded = now + number + (load[number] if isinstance(load, list) else load)
            self.range(LOADER, now + 1, loaded)
            self.range("aten::stack", now + 2, now + 12, "cpu_op")
            self.launch("aten::mm", loaded, kernel, loaded + 5, end := loaded + 5 + gemm)
            self.launch("aten::add", loaded + 10, f"{kernel}_add", end, end := end + 100)
            if reduce:
                self.launch("all_reduce", loaded + 20, "ncclKernel", end, end := end + reduce, 9)
            self.range(name.format(number), now, now := end + 10)
        return self

    def save(self, name, rank):
        return self.trace.save(name, distributedInfo={"rank": rank})

    def load(self, build="t"):
        self.trace.load(build)


@pytest.fixture
def loop(trace):
    return Loop(trace)
