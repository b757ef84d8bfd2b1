import json

import pytest

import profmatrix
from profmatrix.analysis.compare.table import stored_comparisons
from profmatrix.campaign.direct import run_directly
from profmatrix.campaign.request import Request
from profmatrix.config.loader import load_campaign


class Suite:
    """A suite in the folders old/ and new/, which logs its executions to $LOG."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log" / "lines"
        self.log.parent.mkdir()
        self.program = {"env": {"LOG": str(self.log)}, "outputs": str(self.log)}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def campaign(self, gate=None, keys=None):
        """Its comparisons by benchmark and metric. `ran` then has the log's lines."""
        builds = {name: {"path": name} for name in ("old", "new")}
        programs = {"micro": self.program | (keys or {})}
        self.write("campaign.yaml", json.dumps({"builds": builds, "programs": programs}))
        self.log.write_text("")
        campaign = load_campaign(self.folder / "campaign.yaml")
        record = run_directly(
            Request(campaign=campaign, results=self.folder / "results", gate=gate)
        )
        self.ran = [line.split() for line in self.log.read_text().splitlines()]
        with profmatrix.open(self.folder / "results") as database:
            rows = stored_comparisons(database, "record_id = $id", {"id": record})
        return {(row.name, row.metric): row for row in rows}

    def sql(self, query):
        with profmatrix.open(self.folder / "results") as database:
            return database.rows(query)

    @staticmethod
    def outcomes(rows):
        return {
            n: row.verdict or row.status for (n, metric), row in rows.items() if metric == "time_ns"
        }


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("suite"))
