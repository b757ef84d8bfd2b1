"""Results folders that earlier releases wrote. They are never written again."""

import shutil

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
