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
