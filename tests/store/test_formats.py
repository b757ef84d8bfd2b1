"""Results folders that earlier releases wrote. They are never written again."""

import json
import shutil

import pytest

from support import ROOT

ROWS = {
    "builds": 5,
    "cells": 9,
    "runs": 9,
    "measurements": 83,
    "costs": 15,
    "spans": 5,
    "stacks": 4,
    "findings": 3,
    "line_costs": 4,
    "call_edges": 6,
    "pairs": 3,
}


def test_a_folder_of_format_1_opens_whole(cli):
    shutil.copytree(ROOT / "tests/formats/1", cli.results)

    assert {table: len(cli.sql(f"FROM {table}")) for table in ROWS} == ROWS
    assert not cli.sql("FROM findings WHERE kind = 'damaged'")
    assert [row["build"] for row in cli.json("list")] == ["v1", "v2", "calls", "samples", "lone"]
    assert cli.json("summary", "calls")[0]["total_ns"] == 1_000_000

    rows = cli.json("compare", "v1", "v2", "--program", "app")
    wall, count = (next(row for row in rows if row["metric"] == m) for m in ("wall_ns", "Ir"))
    assert (wall["params"], wall["rounds"]) == ('{"n": "3.10"}', 8)
    assert (wall["verdict"], wall["culprit"]) == ("regressed", "work")
    assert (count["baseline"], count["candidate"]) == (18_000_006, 180_000_006)

    cli("report")
    assert "exited with status 3" in (cli.results / "report.html").read_text()


def test_a_folder_of_format_2_opens_whole(cli):
    shutil.copytree(ROOT / "tests/formats/2", cli.results)
    counts = {"builds": 4, "cells": 6, "runs": 8, "measurements": 199, "costs": 7, "stacks": 2}
    counts |= {"line_costs": 6, "call_edges": 4, "pairs": 2, "benchmarks": 1, "sweep_cells": 2}

    assert {table: len(cli.sql(f"FROM {table}")) for table in counts} == counts
    assert not cli.sql("FROM findings WHERE kind = 'damaged'")
    gating = cli.sql("FROM comparisons WHERE gates ORDER BY metric")
    assert [(row["metric"], row["verdict"], row["culprit"]) for row in gating] == [
        ("Ir", "regressed", "work"),
        ("wall_ns", "regressed", "work"),
    ]
    assert "i < STEPS" in gating[0]["culprit_lines"]
    assert [row["build"] for row in cli.json("sweep", "app") if row["best"]] == ["v-3000000"]
    assert cli.json("summary", "suite", "--kind", "benchmark")[0]["mean"] == 122
    cli("report")


def test_fields_of_a_later_release_are_passed_over(cli):
    shutil.copytree(ROOT / "tests/formats/1", cli.results)
    before = cli.sql("FROM comparisons")
    (cli.results / "results.duckdb").unlink()
    for pattern in ("runs/*/run.json", "runs/*/tables/manifest.json", "records/*.json"):
        for path in cli.results.glob(pattern):
            content = json.loads(path.read_text())
            for entry in (content, *content.get("builds", ()), *content.get("pairs", ())):
                entry["later"] = {"a": 1}
            path.write_text(json.dumps(content))

    assert {table: len(cli.sql(f"FROM {table}")) for table in ROWS} == ROWS
    assert cli.sql("FROM comparisons") == before


@pytest.mark.parametrize("verb", ["list", "compare v1 v2", "run new true", "clean v1"])
def test_a_later_format_is_refused_as_such(cli, verb):
    shutil.copytree(ROOT / "tests/formats/1", cli.results)
    (cli.results / "profmatrix.json").write_text('{"format": 99, "later": true}')
    assert "format 99 is newer than this profmatrix" in cli(*verb.split(), status=2).stderr
