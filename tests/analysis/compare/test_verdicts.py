"""What compare says about whole-run figures."""

import csv
import io

import pytest

from profmatrix.errors import InputError
from profmatrix.store.records import BuildEntry, CellEntry, Record, save_record

MS = 1e6


def timed(made, rounds, ratio, count=20, noise=0.003, **fields):
    before, after = ({"wall_ns": rounds(50 * MS * r, count, noise)} for r in (1, ratio))
    return made.interleaved(made.timing, before, after, **fields)


@pytest.mark.parametrize(
    ("ratio", "verdict"), [(1.1, "regressed"), (0.9, "improved"), (1.01, "unchanged")]
)
def test_interleaved_rounds_give_a_ratio_an_interval_and_a_verdict(made, rounds, ratio, verdict):
    row = made.campaign(timed(made, rounds, ratio))["wall_ns"]
    assert (row["scope"], row["verdict"], row["paired"], row["rounds"]) == (
        ("program", verdict, True, 20)
    )
    assert row["ci_low"] < row["ratio"] < row["ci_high"]
    assert row["ratio"] == pytest.approx(ratio, rel=0.005)


def test_the_other_direction_is_paired_too(made, rounds):
    forward = made.campaign(timed(made, rounds, 1.1))["wall_ns"]
    back = made.compare("b", "a")["wall_ns"]
    assert (back["verdict"], back["paired"], back["baseline_build"]) == ("improved", True, "b")
    assert back["ci_low"] == pytest.approx(1 / forward["ci_high"])


def test_the_programs_threshold_holds(made, rounds):
    assert (
        made.campaign(timed(made, rounds, 1.1), threshold=0.2)["wall_ns"]["verdict"] == "unchanged"
    )


@pytest.mark.parametrize(
    ("count", "noise", "stopping", "advice"),
    [(2, 0, "fixed", "set `repeats: 10`"), (12, 0.05, "budget", "raise `budget`")],
)
def test_too_little_data_says_what_would_settle_it(made, rounds, count, noise, stopping, advice):
    pair = timed(made, rounds, 1, count, noise, details={"stopping": stopping})
    row = made.campaign(pair)["wall_ns"]
    assert row["verdict"] == "inconclusive"
    assert advice in row["note"]


def test_a_larger_campaign_widens_intervals_but_leaves_stored_verdicts(made, rounds, cli):
    sides = [{"wall_ns": rounds(50 * MS * ratio, noise=0.02)} for ratio in (1, 1.1)]
    first = made.campaign(made.interleaved(made.timing, *sides, alpha=0.05))["wall_ns"]
    crowded = made.interleaved(made.timing, *sides, alpha=0.05 / 200)
    second = made.campaign(crowded, builds=("c", "d"))["wall_ns"]
    assert second["ci_low"] < first["ci_low"] < first["ci_high"] < second["ci_high"]
    made.folder.database.unlink()
    assert made.compare()["wall_ns"] == first


def test_short_programs_outliers_and_a_busy_machine_get_notes(made, rounds):
    spiky = [*rounds(2 * MS, 16), *rounds(9 * MS, 4)]
    busy = {"kind": "warning", "message": "the machine was busy"}
    pair = made.interleaved(
        made.timing, {"wall_ns": spiky}, {"wall_ns": rounds(2 * MS)}, notes=[busy]
    )
    note = made.campaign(pair)["wall_ns"]["note"]
    assert all(part in note for part in ("too short", "4 of 40", "was busy"))


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(1.0, 1.2, "unchanged"), (1.0, 9.0, "regressed"), (90, 80, "improved")],
)
def test_peak_memory_gates_but_its_jitter_does_not(made, before, after, verdict):
    sides = ({"max_rss_bytes": [mib * 2**20] * 10} for mib in (before, after))
    row = made.campaign(made.interleaved(made.timing, *sides))["max_rss_bytes"]
    assert (row["scope"], row["verdict"]) == ("program", verdict)


def test_a_programs_own_metrics_know_which_way_is_better(made, rounds):
    before = {"tflops": rounds(100), "latency": rounds(100), "user_ns": rounds(100 * MS)}
    after = {"tflops": rounds(80), "latency": rounds(80), "user_ns": rounds(120 * MS)}
    metrics = {"tflops": {"higher_is_better": True}, "latency": {"higher_is_better": False}}
    rows = made.campaign(made.interleaved(made.timing, before, after), metrics=metrics)
    assert [(rows[name]["scope"], rows[name]["verdict"]) for name in before] == [
        ("program", "regressed"),
        ("program", "improved"),
        ("counter", "regressed"),
    ]


@pytest.mark.parametrize(("count", "verdict"), [(1010, "unchanged"), (1100, "regressed")])
def test_exact_counts_meet_the_threshold_and_gate_only_alone(made, rounds, cli, count, verdict):
    row = made.campaign((made.counted({"f": 1000}), made.counted({"f": count})))["Ir"]
    assert (row["scope"], row["verdict"], row["ratio"]) == ("counter", verdict, count / 1000)
    status = 3 if verdict == "regressed" else 0
    assert verdict in cli("compare", "a", "b", "--fail-on-regression", status=status).stdout
    profile = made.counted({"f": 1000}), made.counted({"f": count})
    assert not made.campaign(timed(made, rounds, 1), profile)["Ir"]["gates"]


def test_a_build_that_is_faster_because_it_is_wrong_gets_no_verdict(made, rounds, cli):
    pair = timed(made, rounds, 0.5, stdout_hash="1", candidate={"stdout_hash": "2"})
    profile = made.counted({"f": 1000}), made.counted({"f": 500})
    rows = made.campaign(pair, profile, same_output=True)
    assert {(row["verdict"], row["culprit"]) for row in rows.values()} == {(None, None)}
    printed = cli("compare", "a", "b")
    assert "improved" not in printed.stdout
    assert "the output of b differs" in printed.stderr
    assert made.campaign(pair)["wall_ns"]["verdict"] == "improved"


def test_one_run_on_both_sides_is_unchanged_by_identity(made):
    run = made.timing({"wall_ns": [50 * MS]})
    row = made.campaign((run, run))["wall_ns"]
    assert (row["verdict"], row["ratio"]) == ("unchanged", 1)


def test_a_failed_run_shows_and_fails_the_gate(made, rounds, cli):
    crashed = made.timing({"wall_ns": rounds(MS)}, status="failed", message="it was killed")
    row = made.campaign((made.timing({"wall_ns": rounds(50 * MS)}), crashed))["wall_ns"]
    assert (row["verdict"], row["status"], row["ratio"]) == (None, "failed", None)
    printed = cli("compare", "a", "b", "--fail-on-regression", status=1)
    assert "failed" in printed.stdout
    assert "it was killed" in printed.stderr


@pytest.mark.parametrize(
    ("ratio", "count", "verdict"),
    [
        (1.2, 20, "inconclusive"),
        (1, 20, "inconclusive"),
        (1.6, 20, "regressed"),
        (1.6, 1, "inconclusive"),
        (3, 1, "regressed"),
    ],
)
def test_sides_measured_apart_are_compared_cautiously(made, rounds, ratio, count, verdict):
    made.build("a", made.timing({"wall_ns": rounds(50 * MS, count)}, cpu="One"), program="old")
    made.build("b", made.timing({"wall_ns": rounds(50 * MS * ratio, count)}, cpu="Two"))
    row = made.compare()["wall_ns"]
    assert (row["verdict"], row["paired"]) == (verdict, False)
    assert "measured apart" in row["note"]
    assert "different CPU models (One, Two)" in row["note"]


def test_a_build_that_was_replaced_is_not_compared_by_its_old_pair(made, rounds):
    made.campaign(timed(made, rounds, 2))
    made.build("b", made.timing({"wall_ns": rounds(10 * MS)}))
    row = made.compare()["wall_ns"]
    assert (row["verdict"], row["paired"]) == ("improved", False)


def test_a_pair_still_serves_after_its_baseline_was_timed_again(made, rounds):
    same_bytes = {"hashes": {"code": "1"}}
    made.campaign(timed(made, rounds, 1.1, **same_bytes, candidate={"hashes": {"code": "2"}}))
    made.build("a", made.timing({"wall_ns": rounds(70 * MS)}, **same_bytes))
    for builds, verdict in (("ab", "regressed"), ("ba", "improved")):
        row = made.compare(*builds)["wall_ns"]
        assert (row["verdict"], row["paired"]) == (verdict, True)


def test_a_cell_that_one_build_lacks_is_added(made, cli):
    run = made.timing({"wall_ns": [MS]})
    made.build("a", run)
    cells = [CellEntry("b", program, "{}", "time", run.run_id) for program in ("p", "new")]
    save_record(made.folder, Record("campaign", "c", [BuildEntry("b")], cells=cells))
    lines = cli("compare", "a", "b").stdout.splitlines()
    assert [(line.split()[0], line.split()[-1]) for line in lines[2:4]] == [
        ("p", "unchanged"),
        ("new", "added"),
    ]


def test_one_metric_in_two_units_is_not_compared(made):
    for build, unit in (("a", "ns"), ("b", "count")):
        cost = {"function": "f", "metric": "clock", "unit": unit, "self": 9, "samples": 9}
        made.build(build, made.run("sampler", "clock", {"costs": [cost]}))
    assert made.compare() == {}


def test_builds_that_cannot_be_compared_are_refused(made):
    made.build("a", made.timing({"wall_ns": [MS]}))
    made.build("b", made.counted({"f": 1}))
    for arguments, cause in [
        ({}, "nothing to compare"),
        ({"b": "c"}, "no build is called 'c'"),
        ({"program": "q"}, "neither build has a program 'q'"),
    ]:
        with pytest.raises(InputError, match=cause):
            made.compare(**arguments)


def test_the_gate_and_the_formats(made, rounds, cli):
    name = "slow<a|b>"
    made.campaign(timed(made, rounds, 1.5), (made.counted({name: 10}), made.counted({name: 15})))

    markdown = cli("compare", "a", "b", "--format", "md", "--fail-on-regression", status=3).stdout
    assert "| regressed | slow&lt;a\\|b&gt; | 100.0% |" in markdown.splitlines()[2]
    assert len(markdown.splitlines()) < 20

    printed = cli("compare", "b", "a", "--format", "csv", "--fail-on-regression").stdout
    first = next(csv.DictReader(io.StringIO(printed)))
    assert (first["metric"], first["verdict"], first["culprit"]) == ("wall_ns", "improved", name)


def test_a_narrow_terminal_keeps_the_interval_the_rounds_and_the_whole_culprit(made, rounds, cli):
    name = "a_function_with_quite_a_long_name"
    made.campaign(timed(made, rounds, 1.5), (made.counted({name: 10}), made.counted({name: 15})))
    for width, culprit_line in ((80, 6), (160, 2)):
        lines = cli("compare", "a", "b", env={"COLUMNS": str(width)}).stdout.splitlines()
        assert {"a", "b", "interval", "rounds", "verdict"} <= set(lines[0].split())
        assert lines[culprit_line].split()[-2:] == [name, "100.0%"]
        assert max(map(len, lines)) <= width


@pytest.mark.parametrize(
    ("cpu", "load", "verdict"),
    [(50, 0.6, "inconclusive"), (50, 0, "regressed"), (100, 0.6, "regressed")],
)
def test_waiting_for_a_busy_cpu_is_no_regression_between_lone_runs(made, cpu, load, verdict):
    for build, wall, user, others in (("a", 50, 50, 0), ("b", 100, cpu, load)):
        figures = {"wall_ns": [wall * MS] * 10, "user_ns": [user * MS] * 10, "system_ns": [0] * 10}
        made.build(build, made.timing(figures, details={"other_load": others}))
    assert made.compare()["wall_ns"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("calls", "after", "verdict"),
    [(1, 30, "inconclusive"), (100, 30, "improved"), (1, 1, "improved")],
)
def test_one_call_a_side_needs_a_gross_change(made, calls, after, verdict):
    made.build("a", made.traced_calls({"read": (calls, 100 * 10**6 + 1)}))
    made.build("b", made.traced_calls({"read": (calls, after * 10**6 + 1)}))
    assert made.compare()["read", "total_ns"]["verdict"] == verdict
