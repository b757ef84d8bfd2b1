"""Traces with chosen events, and the verbs without the cost of a new process."""

import json

import pytest
from click.testing import CliRunner

from profmatrix.cli import verbs


@pytest.fixture
def verb(cli):
    """The result of a verb. An InputError is raised, not printed."""

    def run(*args):
        argv = [*map(str, args), "--results", str(cli.results)]
        return CliRunner().invoke(verbs, argv, catch_exceptions=False, env={"COLUMNS": "200"})

    return run


@pytest.fixture
def rows(verb):
    """`rows("name calls", "summary", "t")`: those columns of a verb's JSON, as tuples."""

    def run(columns, *args):
        found = json.loads(verb(*args, "--format", "json").stdout)
        return [tuple(row[column] for column in columns.split()) for row in found]

    return run


class Trace:
    """Collects events, timed in ns, and imports them as PyTorch's JSON."""

    def __init__(self, cli):
        self._cli = cli
        self._events = []

    def add(self, category, name, start, end, pid=50, tid=50, **args):
        times = {"ts": start / 1000, "dur": (end - start) / 1000}
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "args": args}
        self._events.append(event | times)

    def kernel(self, name, start, end, device=0, stream=7, **args):
        self.add("kernel", name, start, end, device, stream, **args)

    def copy(self, start, end, **args):
        self.add("gpu_memcpy", "Memcpy HtoD", start, end, 0, 8, **args)

    def call(self, start, end, **args):
        self.add("cuda_runtime", "cudaLaunchKernel", start, end, **args)

    def save(self, name="trace.json", **fields):
        path = self._cli.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"traceEvents": self._events, **fields}, indent=1))
        self._events = []
        return path

    def load(self, build="t"):
        self._cli.load(build, self.save())


@pytest.fixture
def trace(cli):
    return Trace(cli)


@pytest.fixture(scope="session")
def read():
    """A reader's rows by table, straight from a file."""
    from profmatrix import profilers
    from profmatrix.profilers.common.source import Source
    from profmatrix.store.batches import Batch

    def run(reader_name, path):
        reader = next(reader for reader in profilers.readers() if reader.name == reader_name)
        tables = {"spans": [], "findings": [], "devices": []}
        for item in reader.read([Source(path)]):
            if isinstance(item, Batch):
                tables[item.table] += item.data.to_pylist()
        return tables

    return run
