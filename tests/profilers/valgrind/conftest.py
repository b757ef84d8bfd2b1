"""Fixtures for the valgrind tools, VTune and OProfile."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from profmatrix import profilers
from profmatrix.cli import verbs
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch
from support import compile_c, require_profiler

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def build_work(tmp_path_factory):
    require_profiler("callgrind")

    def build(*flags):
        output = tmp_path_factory.mktemp("build") / "work"
        return compile_c(HERE / "programs/work.c", output, "-O1", "-pthread", *flags)

    return build


@pytest.fixture(scope="session")
def work(build_work):
    return build_work()


@pytest.fixture(scope="session")
def sample():
    return lambda name: HERE / "fixtures" / name


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """`read(reader, *files)`: rows by table. A file is a path, or its content."""
    folder = tmp_path_factory.mktemp("read")

    def rows_by_table(name, *files):
        sources = []
        for number, file in enumerate(files):
            if not isinstance(file, Path):
                content, file = file, folder / f"file{number}"
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
            sources.append(Source(file))
        reader = profilers.reader(name)
        tables = {}
        for item in reader.read(reader.claim(sources)):
            if isinstance(item, Batch):
                tables.setdefault(item.table, []).extend(item.data.to_pylist())
        return tables

    return rows_by_table


@dataclass
class Profiled:
    """A build's one run."""

    cli: object
    name: str
    output: str

    def rows(self, table):
        cell = f"SELECT run_id FROM cells WHERE build = '{self.name}'"
        return self.cli.sql(f"FROM {table} WHERE run_id IN ({cell})")

    def by_function(self, column="self"):
        return {row["function"]: row[column] for row in self.rows("costs")}

    @property
    def figures(self):
        return {row["metric"]: row["value"] for row in self.rows("measurements")}

    @property
    def raw(self):
        return next(self.cli.results.glob(f"runs/**/{self.rows('runs')[0]['run_id']}/raw"))


@pytest.fixture
def profile(cli):
    """`profmatrix run NAME --profiler PROFILER ARGS`, without the cost of a new process."""
    names = (f"build{number}" for number in itertools.count())

    def run(profiler, *args, fails=False, env=None, name=None):
        name = name or next(names)
        words = ["run", name, "--results", cli.results, "--profiler", profiler, *args]
        result = CliRunner().invoke(
            verbs, list(map(str, words)), env=env, standalone_mode=False, catch_exceptions=False
        )
        assert result.return_value == fails, result.output
        return Profiled(cli, name, " ".join(result.output.split()))

    return run


@pytest.fixture
def wrapper(tmp_path):
    def write(line, shell="/bin/sh"):
        script = tmp_path / "wrapper.sh"
        script.write_text(f"#!{shell}\n{line}\n")
        script.chmod(0o755)
        return script

    return write


@pytest.fixture
def stand_ins(tmp_path):
    """The environment in which `vtune`, `operf` and `opreport` are stand-ins."""
    return {
        "PATH": f"{HERE / 'stand_ins'}{os.pathsep}{os.environ['PATH']}",
        "STAND_IN_LOG": str(tmp_path / "calls.log"),
    }
