"""The manual's sweep, run as written, and what its report draws."""

import csv
import io
import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect

from conftest import Cli
from support import ROOT


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The outputs of the page's commands, and the report."""
    if not shutil.which("clang"):
        pytest.skip("clang is not on PATH")
    cli = Cli(tmp_path_factory.mktemp("sweeps"))
    folder = "config/examples/matmul"
    shutil.copytree(ROOT / folder, cli.folder / folder)
    # Less of everything: enough to draw.
    for name, old, new in (
        ("campaign.yaml", "budget: 0.5", "repeats: 2"),
        ("campaign.yaml", "[-O2, -O3 -march=native]", "[-O2]"),
        ("src/matmul.c", "N 768", "N 128"),
    ):
        path = cli.folder / folder / name
        path.write_text(path.read_text().replace(old, new))
    commands = re.findall(r"^profmatrix (.+)$", (ROOT / "docs/sweeps.md").read_text(), re.M)
    return [cli(*shlex.split(command)) for command in commands], cli.results / "report.html"


def test_the_pages_commands_name_a_tile_and_give_a_speedup(example):
    (campaign, table, scaling, memory), _ = example

    assert re.search(
        r"Best wall time of matmul: cc=\w+ flags=.* tile=\d+ threads=\d", campaign.stderr
    )
    assert table.stdout.count("tile=") == 18
    assert "speed-up" in scaling.stdout and scaling.stdout.count("tile=32") == 3
    rows = list(csv.DictReader(io.StringIO(memory.stdout)))
    assert {(row["status"], row["unit"]) for row in rows} == {("ok", "bytes")}


def test_the_report_shows_the_best_tile_a_heat_map_and_the_scaling(example, visit):
    page = visit(example[1])
    curve, heat, speedup = (page.locator(".sweep figure").nth(n) for n in range(3))

    expect(curve.locator("circle")).to_have_count(6)
    expect(curve.locator(".whisker")).to_have_count(6)
    expect(curve).to_contain_text("★ best")
    tile = re.search(r"tile=(\d+)", page.locator(".winner").inner_text())[1]
    column = heat.locator("td.best").evaluate("cell => cell.cellIndex")
    expect(heat.locator("thead th").nth(column)).to_have_text(tile)
    expect(speedup.locator("circle")).to_have_count(18)
    expect(speedup.locator("g.before rect")).to_have_count(3)
    colours = speedup.locator("circle").evaluate_all(
        "all => all.map(c => getComputedStyle(c).fill)"
    )
    assert len(set(colours)) == 6

    page.get_by_label("Along").select_option("cc")
    expect(heat.locator("thead th").last).to_have_text("clang")


def test_the_verdicts_can_be_grouped_by_a_builds_parameter(example, visit):
    page = visit(example[1])

    page.get_by_label("Group by").select_option("tile")

    assert sorted(page.locator(".grouped h3").all_inner_texts()) == [
        "tile=128",
        "tile=32",
        "tile=8",
    ]
    expect(page.locator(".grouped h3:text-is('tile=32') + ul .card")).to_have_count(6)


def test_parameters_stay_text_and_a_report_without_any_has_no_sweep(results, visit):
    results.campaign([("lone", {}, results.timed_pair(10, 20))])
    assert "data-sweep" not in results.render().read_text().partition("<script")[0]

    odd = "</script><img src=x onerror=alert(1)>"
    pairs = {odd: results.timed_pair(1e7, 2e7), "plain": results.timed_pair(5e7, 6e7)}
    results.campaign([("p", {"mode": mode}, runs) for mode, runs in pairs.items()])
    page = visit(results.render())

    expect(page.locator(".sweep circle")).to_have_count(4)
    expect(page.locator(".winner")).to_contain_text(odd)
    expect(page.locator(".sweep")).to_contain_text("measured apart")
