import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from profmatrix import profilers
from profmatrix.profilers.common.base import Launch, Options, Outcome
from profmatrix.store.batches import Batch


class Rows:
    """What a reader yields, as dicts."""

    def __init__(self, items):
        self.tables = {}
        for batch in items:
            if isinstance(batch, Batch):
                self.tables.setdefault(batch.table, []).extend(batch.data.to_pylist())

    def __getitem__(self, table):
        return self.tables.get(table, [])

    def spans(self, kind):
        return [span for span in self["spans"] if span["kind"] == kind]

    @property
    def messages(self):
        return [finding["message"] for finding in self["findings"]]


@dataclass
class Collected:
    outcome: Outcome
    rows: Rows
    raw: Path


@pytest.fixture(scope="session")
def read():
    from profmatrix.profilers.common.source import Source

    return lambda name, *paths: Rows(profilers.reader(name).read([Source(p) for p in paths]))


@pytest.fixture
def collect(tmp_path):
    """One execution under a collector, without the cost of the command and its warm-up."""

    def run(name, *argv, env=None, folder="raw", **options):
        profiler, raw = profilers.profiler(name), tmp_path / folder
        raw.mkdir()
        environment = {**os.environ, **(env or {})}
        launch = Launch(
            list(map(str, argv)), environment, tmp_path, raw, profiler.locate(), Options(**options)
        )
        command = profiler.command(launch)
        ended = subprocess.run(
            command.argv,
            env={**environment, **command.env},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        outcome = profiler.finish(launch, Outcome(ended.returncode, stderr=ended.stderr))
        return Collected(outcome, Rows(profiler.read_raw(raw)), raw)

    return run
