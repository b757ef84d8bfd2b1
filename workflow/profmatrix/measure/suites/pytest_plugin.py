"""Runs inside the user's pytest, on any Python 3: runs the benchmarks that it is asked for.

Asked for none, it lists them all and then runs each. Its report has a line of JSON for each step.
"""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest

# Taken out, so that a pytest which a test starts is left alone.
REQUEST = json.loads(os.environ.pop("PROFMATRIX_SUITE", "null"))
REPORT: dict[str, Any] = {}


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: Any) -> None:
    option = config.option
    if not REQUEST:
        return
    if not hasattr(option, "benchmark_max_time"):
        raise pytest.UsageError("pytest-benchmark is not installed for this Python")
    option.benchmark_enable, option.benchmark_disable, option.benchmark_skip = True, False, False
    option.benchmark_json = option.benchmark_save = option.benchmark_autosave = None
    option.benchmark_compare, option.benchmark_compare_fail = [], None
    option.benchmark_histogram = []
    option.numprocesses, option.dist = 0, "no"  # pytest-benchmark times nothing beside xdist
    os.environ.pop("PYTEST_XDIST_WORKER", None)
    if "files" in REQUEST:
        config.args, option.pyargs = REQUEST["files"], False


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> bool | None:
    config = session.config
    if not REQUEST or (session.testsfailed and not config.option.continue_on_collection_errors):
        return None  # pytest's own loop tells of errors in collecting
    items = {
        name_of(item, config): item
        for item in session.items
        if "benchmark" in getattr(item, "fixturenames", ())
    }
    for name in wanted(items):
        REPORT.clear()
        config.hook.pytest_runtest_protocol(item=items[name], nextitem=None)
        write({**REPORT, "name": name})
    del config._benchmarksession.benchmarks[:]  # its own report takes a second
    return True


def wanted(items: dict[str, Any]) -> Iterator[str]:
    if "pipes" in REQUEST:
        requests, replies = map(Path, REQUEST["pipes"])
        with requests.open() as lines, replies.open("wb", buffering=0) as ready:
            while ready.write(b"."):
                request = json.loads(lines.readline())
                if request is None:
                    return
                REQUEST.update(request)
                yield request["name"]
    elif "name" in REQUEST:
        yield REQUEST["name"]
    else:
        write({name: str(item.fspath) for name, item in items.items()})
        yield from items


def write(content: dict[str, Any]) -> None:
    with Path(REQUEST["report"]).open("a") as file:
        file.write(json.dumps(content) + "\n")


def name_of(item: Any, config: Any) -> str:
    """Its node id, without the part of the path that differs between builds."""
    build, file = Path(REQUEST["build"]).resolve(), Path(str(item.fspath)).resolve()
    root = Path(str(config.rootdir)).resolve()
    if build not in file.parents or root == build or build in root.parents:
        return str(item.nodeid)
    return f"{file.relative_to(build)}::{item.nodeid.partition('::')[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: Any) -> Any:
    fixture = item.funcargs.get("benchmark") if REQUEST else None
    if fixture is not None:
        (profiled if REQUEST.get("is_profiled") else paced)(fixture)
    yield
    if fixture is not None and fixture.stats and fixture.stats.stats.data:
        data = fixture.stats.stats.data
        extra = {str(k): v for k, v in fixture.extra_info.items() if type(v) in (int, float)}
        REPORT.update(status="ok", mean=sum(data) / len(data), extra_info=extra)
        REPORT.setdefault("iterations", len(data) * fixture.stats.iterations)


def paced(fixture: Any) -> None:
    if REQUEST.get("iterations"):
        # Calls that are too short for the timer are timed several at once.
        together = math.ceil(float(fixture._min_time) * 1e9 / max(REQUEST["each_ns"], 1)) or 1
        fixture._calibrate_timer = lambda runner: (1.0, together, range(together))
        fixture._max_time, fixture._min_rounds = 0, max(REQUEST["iterations"] // together, 1)
    elif float(fixture._max_time) == 1:  # as by default
        fixture._max_time = REQUEST["max_time"]


def profiled(fixture: Any) -> None:
    """The fixture switches profilers off while it times, so the calls are made before that."""
    timed = fixture._raw
    # It cannot switch cProfile on again.
    vars(sys.modules[type(fixture).__module__])["PauseInstrumentation"] = nullcontext
    fixture._calibrate_timer = lambda runner: (1.0, 1, range(1))
    fixture._max_time, fixture._min_rounds, fixture._warmup = 0, 1, False

    def call(function: Any, *args: Any, **kwargs: Any) -> Any:
        REPORT["iterations"] = REQUEST["iterations"]
        result = repeat(REQUEST["iterations"], function, args, kwargs)
        return timed(lambda: result)

    def call_pedantic(target: Any, args: Any = (), kwargs: Any = None, **keys: Any) -> Any:
        """It may be able to stand no more calls than it asks for."""
        setup, teardown = keys.get("setup"), keys.get("teardown")
        count = min(REQUEST["iterations"], keys.get("rounds", 1) * keys.get("iterations", 1))
        REPORT["iterations"] = count
        for _ in range(count):
            given = (setup and setup()) or (args, kwargs or {})
            result = repeat(1, target, *given)
            if teardown:
                teardown(*given[0], **given[1])
        return timed(lambda: result)

    fixture._raw, fixture._raw_pedantic = call, call_pedantic


def repeat(count: int, function: Any, args: Any, kwargs: Any) -> Any:
    for _ in range(count):
        result = function(*args, **kwargs)
    return result


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        REPORT.update(status="failed", message=crash.message if crash else str(report.longrepr))
    elif report.skipped:
        is_reason = isinstance(report.longrepr, tuple)
        reason = report.longrepr[2] if is_reason else "it is expected to fail"
        REPORT.update(status="skipped", message=reason.replace("Skipped: ", "", 1))
    elif report.when == "call" and "status" not in REPORT:
        REPORT.update(status="skipped", message="it does not call the benchmark fixture")
