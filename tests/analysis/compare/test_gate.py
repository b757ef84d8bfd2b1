"""No way past the gate but a verdict."""

import pytest

GATE = "--fail-on-regression"


def gated(cli, flag, status, *more):
    return cli("compare", "a", "b", flag, *more, status=status).stderr.splitlines()


def timed(made, before, after, **fields):
    return made.interleaved(made.timing, before, after, **fields)


def test_too_few_rounds_for_any_verdict_cannot_be_judged(cli, made, rounds):
    made.campaign(timed(made, {"wall_ns": rounds(10e6, 3)}, {"wall_ns": rounds(200e6, 3)}))

    *_, reason, last = gated(cli, GATE, 4)

    assert reason == "not judged: p in b: too few rounds for any verdict: 3, and it takes 4"
    assert last.startswith("Gate could not judge")
    cli("compare", "a", "b")


def test_a_lost_metric_cannot_be_judged_but_a_new_one_passes(cli, made, rounds):
    with_rate = {"wall_ns": rounds(50e6), "rate": rounds(900)}
    made.campaign(timed(made, with_rate, {"wall_ns": rounds(50e6)}), metrics={"rate": {}})

    assert "not judged: p in b: only a has rate" in gated(cli, GATE, 4)
    cli("compare", "b", "a", "--strict")


def test_a_regression_outranks_what_could_not_be_judged(cli, made, rounds):
    with_rate = {"wall_ns": rounds(50e6), "rate": rounds(900)}
    made.campaign(timed(made, with_rate, {"wall_ns": rounds(90e6)}), metrics={"rate": {}})

    assert gated(cli, "--strict", 3)[-1] == "Gate failed: 1 regressed, 1 not judged."


@pytest.mark.parametrize(
    ("noise", "output", "counted"),
    [(0.3, "x", "1 inconclusive"), (0.003, "y", "1 with differing output")],
)
def test_only_strict_stops_at_doubt(cli, made, rounds, noise, output, counted):
    before, after = ({"wall_ns": rounds(50e6, noise=noise)} for _ in "ab")
    pair = timed(made, before, after, stdout_hash="x", candidate={"stdout_hash": output})
    made.campaign(pair, same_output=True)

    assert gated(cli, GATE, 0)[-1] == f"Gate passed: {counted} (--strict would not pass this)."
    assert gated(cli, "--strict", 4)[-1] == f"Gate could not judge: {counted}."
    markdown = cli("compare", "a", "b", "--strict", "--format", "md", status=4).stdout
    assert markdown.endswith(f"\n\n**Gate could not judge: {counted}.**\n")


def test_builds_with_nothing_to_pair_cannot_be_judged(cli, made, rounds):
    made.build("a", made.timing({"wall_ns": rounds(50e6)}))
    made.build("b", made.counted({"main": 100}))

    assert "nothing to compare" in gated(cli, GATE, 4)[0]
    cli("compare", "a", "b", status=2)


def test_a_skipped_profiler_leaves_nothing_to_judge(cli, made):
    made.campaign([made.run("nsys", None, {}, status="skipped") for _ in "ab"])

    gated(cli, GATE, 4)


def test_a_metric_that_neither_side_prints_cannot_be_judged(cli, made, rounds):
    pair = timed(made, {"wall_ns": rounds(50e6)}, {"wall_ns": rounds(50e6)})
    made.campaign(pair, metrics={"rate": {}})

    assert "not judged: p in b: neither build printed a number for rate" in gated(cli, GATE, 4)


def test_a_metric_that_is_missing_in_some_rounds_cannot_be_judged(made, rounds):
    before, after = ({"wall_ns": rounds(50e6), "rate": rounds(900, n)} for n in (20, 12))
    rows = made.campaign(timed(made, before, after), metrics={"rate": {}})

    text = "b printed a number for rate in only 12 of 20 rounds"
    assert {"kind": "unjudged", "text": text} in rows["wall_ns"]["notes"]


def test_the_chosen_profilers_total_gates(cli, made, rounds):
    times = timed(made, {"wall_ns": rounds(50e6)}, {"wall_ns": rounds(50e6)})
    made.campaign(times, (made.counted({"f": 100}), made.counted({"f": 200})))

    gated(cli, GATE, 0)
    gated(cli, GATE, 3, "--profiler", "callgrind")


@pytest.mark.parametrize(
    ("count", "every", "verdict"),
    [(12, 12, "inconclusive"), (180, 12, "regressed"), (180, 180, "unchanged")],
)
def test_rare_slow_executions_are_never_a_bare_unchanged(made, rounds, count, every, verdict):
    after = [value * (21 if n % every == 5 else 1) for n, value in enumerate(rounds(1e8, count))]
    row = made.campaign(timed(made, {"wall_ns": rounds(1e8, count)}, {"wall_ns": after}))["wall_ns"]

    assert row["verdict"] == verdict
    assert f"{count // every} of the candidate's {count} executions were outliers" in row["note"]
    assert row["ratio"] == pytest.approx(32 / 12 if verdict == "regressed" else 1, rel=0.01)


@pytest.mark.parametrize(
    ("gate", "gating", "status"),
    [
        (None, {"wall_ns": "regressed"}, 3),
        ({"wall_ns": 0.2}, {"wall_ns": "unchanged"}, 0),
        ({"Ir": 0.01}, {"Ir": "regressed"}, 3),
        ({"Ir": 0.02, "wall_ns": 0.2}, {"Ir": "unchanged", "wall_ns": "unchanged"}, 0),
        ({"Ir": 0.02, "wal_ns": 0.2}, {"Ir": "unchanged"}, 4),
        ({"cycles": 0.02}, {}, 4),
    ],
)
def test_gate_chooses_metrics_and_thresholds(cli, made, rounds, gate, gating, status):
    times = timed(made, {"wall_ns": rounds(50e6)}, {"wall_ns": rounds(55e6)})
    rows = made.campaign(times, (made.counted({"f": 1000}), made.counted({"f": 1015})), gate=gate)

    assert {row["metric"]: row["verdict"] for row in rows.values() if row["gates"]} == gating
    assert (rows["wall_ns"]["scope"], rows["Ir"]["scope"]) == ("program", "counter")
    printed = cli("compare", "a", "b", GATE, status=status)
    assert "wall time" in printed.stdout
    assert ("Did you mean wall_ns?" in printed.stderr) == ("wal_ns" in (gate or ()))
