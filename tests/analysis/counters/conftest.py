"""A small made-up workload, and a machine whose rocprof-compute is a stand-in."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from profmatrix.cli import verbs

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def no_real_tool(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("CK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CK_ROCPROF_BIN", str(tmp_path / "no-such-tool"))


@pytest.fixture
def workload(tmp_path):
    """`workload("a", pmc_perf={"old": "new"})`: a copy of workload/ with text replaced."""

    def make(name="demo", **edits):
        folder = Path(shutil.copytree(HERE / "workload", tmp_path / name))
        for stem, replacements in edits.items():
            text = (folder / f"{stem}.csv").read_text()
            for old, new in replacements.items():
                assert old in text
                text = text.replace(old, new)
            (folder / f"{stem}.csv").write_text(text)
        return folder

    return make


@pytest.fixture
def rows(cli):
    """A verb's JSON rows, without the cost of a new process."""

    def run(*args):
        argv = [*args, "--format", "json", "--results", str(cli.results)]
        return json.loads(CliRunner().invoke(verbs, argv, catch_exceptions=False).stdout)

    return run


@dataclass
class Machine:
    cli: object
    env: dict

    def __call__(self, *args, executable="profmatrix-rocprof", **settings):
        return self.cli(*args, env=self.env, executable=executable, **settings)

    @property
    def tool(self):
        return Path(self.env["CK_ROCPROF_BIN"])

    @property
    def workloads(self):
        return self.cli.folder / "build" / "workloads"

    @property
    def calls(self):
        lines = Path(self.env["STAND_IN_LOG"]).read_text().splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def machine(cli):
    tool = cli.folder / "rocm" / "bin" / "rocprof-compute"
    tool.parent.mkdir(parents=True)
    tool.write_text(f"#!{sys.executable}\n{(HERE / 'stand_in.py').read_text()}")
    tool.chmod(0o755)
    (cli.folder / ".git").mkdir()
    env = {
        "CK_ROCPROF_BIN": str(tool),
        "CK_GPU_TARGET": "gfx950",
        "STAND_IN_LOG": str(cli.folder / "calls.log"),
        "STAND_IN_WORKLOAD": str(HERE / "workload"),
    }
    return Machine(cli, env)
