"""A profiler that only this file knows gets all that its declarations ask for."""

import sys

import pytest

from profmatrix import profilers
from profmatrix.measure.convert import convert_run
from profmatrix.measure.merge import merged_ranks
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import Side, Task
from profmatrix.profilers.common.base import Command, Profiler, Tool
from profmatrix.store.batches import batches_of
from profmatrix.store.metrics import Declarations, Metric, Noise


class Frames(Profiler):
    title = "frames that a program says it drew"
    primary_metric = "fps"
    in_rounds = True
    metrics = (
        Metric("fps", "frames/s", "frame rate", "more", True, Noise(floor=5), over_ranks="mean"),
        Metric("drawn_*", better=None),
    )

    def locate(self):
        return Tool("", "1")

    def command(self, launch):
        return Command(launch.argv, env={"FRAMES": str(launch.raw / "frames")})

    def read_raw(self, raw):
        fps = float((raw / "frames").read_text())
        rows = [{"metric": "fps", "unit": "frames/s", "value": fps}]
        return batches_of("measurements", [*rows, {"metric": "drawn_frames", "value": 3 * fps}])


@pytest.fixture
def measure(made, monkeypatch):
    monkeypatch.setitem(sys.modules, "profmatrix.profilers.frames", sys.modules[__name__])
    monkeypatch.setitem(profilers.READERS, "frames", "frames:Frames")

    def measured(*rates):
        sides = [Side(["sh", "-c", f'echo {rate} > "$FRAMES"'], "/") for rate in rates]
        with Measurer(made.folder) as measurer:
            runs = measurer.measure(Task("frames", sides, budget=600))
        for run in runs:
            convert_run(made.folder, run)
        return made.campaign(runs)

    return measured


@pytest.mark.parametrize(
    ("rate", "verdict", "status"), [(30, "regressed", 3), (90, "improved", 0), (57, "unchanged", 0)]
)
def test_a_new_profilers_figure_is_judged_and_shown_as_declared(
    measure, cli, rate, verdict, status
):
    row = measure(60, rate)["fps"]
    assert (row["verdict"], row["gates"], row["paired"]) == (verdict, True, True)
    assert row["rounds"] == (14 if verdict == "unchanged" else 10)
    assert row["threshold"] == pytest.approx(5 / 60)

    # The command has no such profiler: all that it knows is what the runs hold.
    (cli.results / "results.duckdb").unlink()
    line = cli("compare", "a", "b", "--fail-on-regression", status=status).stdout.splitlines()[2]
    assert "frame rate" in line
    assert line.endswith(verdict)
    cli("report")
    page = (cli.results / "report.html").read_text()
    assert f'<li class="{verdict}">' in page
    assert ": frame rate <span" in page


def test_a_figure_with_no_better_way_only_moves(measure, cli):
    row = measure(60, 30)["drawn_frames"]
    assert (row["verdict"], row["direction"], row["gates"]) == ("inconclusive", "less", False)
    assert [row["gates"] for row in cli.json("compare", "a", "b")] == [True, False]


def test_ranks_are_merged_as_declared():
    declared = Declarations([*Frames.metrics, Metric("longest", over_ranks="max")])
    names = ("fps", "longest", "wall_ns")  # this reader declares nothing about the last
    ranks = [
        (rank, batches_of("measurements", [{"metric": name, "value": value} for name in names]))
        for rank, value in enumerate((10, 30))
    ]
    (merged,) = merged_ranks(ranks, declared)
    values = {row["metric"]: row["value"] for row in merged.data.to_pylist()}
    assert values == {"fps": 20, "longest": 30, "wall_ns": 40}


def test_a_programs_own_metric_is_not_taken_for_another_of_its_name(made):
    before, after = ({"instructions": [count] * 10} for count in (5, 8))
    own = {"instructions": {"higher_is_better": True}}
    row = made.campaign(made.interleaved(made.timing, before, after), metrics=own)["instructions"]
    assert (row["verdict"], row["role"], row["threshold"]) == ("improved", "reported", 0.02)


def test_a_notes_kind_does_not_come_from_its_words(made, cli):
    note = {"kind": "warning", "message": "warning: measured apart"}
    walls = {"wall_ns": [5e7] * 10}
    made.campaign(
        made.interleaved(made.timing, walls, walls, {"cpu": "Two"}, notes=[note], cpu="One")
    )
    markdown = cli("compare", "a", "b", "--format", "md").stdout
    assert "- warning: the sides ran on different CPU models" in markdown
    assert "- note: warning: measured apart" in markdown
