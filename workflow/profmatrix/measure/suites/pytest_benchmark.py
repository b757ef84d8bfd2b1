"""Drives pytest, through a plug-in that is put on its path."""

from __future__ import annotations

import json
import os
import shlex
from pathlib import Path
from typing import Any

from profmatrix.measure.suites.harness import (
    REPLIES,
    REQUESTS,
    Call,
    Harness,
    Output,
    Unlisted,
    Work,
    text_in,
)
from profmatrix.profilers.suites.results import OK, TIME, Result, number

_PLUGIN = "profmatrix_suite"


class Pytest(Harness):
    seconds = 0.1

    def listed(self) -> dict[str, Any]:
        source = Path(__file__).with_name("pytest_plugin.py").read_text(encoding="utf-8")
        (self.scratch / f"{_PLUGIN}.py").write_text(source, encoding="utf-8")
        output = self.run(self._call({}))
        if not self.report.exists():
            raise Unlisted(output.failure or "pytest did not load the plug-in from PYTHONPATH")
        self._files: dict[str, str] = json.loads(text_in(self.report).partition("\n")[0])
        self.warmed = self._results()
        return {name: name for name in self._files}

    def call(self, selection: Any, work: Work) -> Call:
        return self._call({"name": selection, "files": [self._files[selection]], **vars(work)})

    def resident(self) -> Call:
        pipes = [str(self.scratch / name) for name in (REQUESTS, REPLIES)]
        return self._call({"pipes": pipes, "files": list(dict.fromkeys(self._files.values()))})

    def _call(self, request: dict[str, Any]) -> Call:
        request |= {"report": str(self.report), "build": self.side.build_folder}
        request["max_time"] = self.seconds

        def extended(path: str | None) -> str:
            return os.pathsep.join(filter(None, [path, str(self.scratch)]))

        argv = [
            extended(word) if word.startswith("PYTHONPATH=") else word for word in self.side.argv
        ]
        cache = shlex.quote(f"cache_dir={self.scratch / 'cache'}")  # it changes with each execution
        env = {
            "PYTHONPATH": extended(self.env.get("PYTHONPATH")),
            "PYTEST_ADDOPTS": f"{self.env.get('PYTEST_ADDOPTS', '')} -p {_PLUGIN} -o {cache}",
            "PROFMATRIX_SUITE": json.dumps(request),
        }
        return Call(argv, env)

    def result(self, selection: Any, output: Output) -> Result | None:
        return self._results().get(selection)

    def _results(self) -> dict[str, Result]:
        reports = map(json.loads, text_in(self.report).split("\n")[:-1])
        return {each["name"]: _result(each) for each in reports if "status" in each}


def _result(report: dict[str, Any]) -> Result:
    result = Result(report["name"], iterations=report.get("iterations"))
    if report["status"] != OK:
        return result.end(report["status"], report["message"])
    result.add(TIME, "ns", number(report["mean"], 1e9))
    for name, value in report["extra_info"].items():
        if name != TIME:
            result.add(name, None, number(value))
    return result
