import json

import pytest

import profmatrix
from profmatrix.analysis.breakdown import summary_rows
from profmatrix.analysis.compare.table import compare_builds


class Suites:
    def __init__(self, cli):
        self.cli = cli

    def write(self, name, content):
        path = self.cli.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    def load(self, content, build="a"):
        """The summary's rows by name and metric. `content` may be a path."""
        path = content if hasattr(content, "exists") else self.write(f"{build}.out", content)
        (run,) = self.cli.load(build, path)
        self.format = run.profiler
        with profmatrix.open(self.cli.results) as database:
            rows = summary_rows(database, [run.run_id], "benchmark")
            found = database.rows("FROM findings WHERE run_id = $id", {"id": run.run_id})
        self.notes = " ".join(row["message"] for row in found)
        return {(row["name"], row["metric"]): row for row in rows}

    def compare(self, before, after):
        self.load(before, "a")
        self.load(after, "b")
        with profmatrix.open(self.cli.results) as database:
            return {(r.name, r.metric): r for r in compare_builds(database, "a", "b")}


@pytest.fixture
def suites(cli):
    return Suites(cli)
