"""`noise` runs real commands here, but on a clock whose noise is known."""

import json
import math
from statistics import NormalDist

import pytest
from click.testing import CliRunner

from profmatrix.cli.noise import command
from profmatrix.measure import rounds, shared_core
from profmatrix.measure.execution import Executor
from profmatrix.profilers.common.base import Outcome

ROUNDS = 100
DEVIATION = 0.1  # of the logarithm of a round's ratio
CHANGES = [
    NormalDist(0, DEVIATION).inv_cdf((n * 37 % ROUNDS + 0.5) / ROUNDS) for n in range(ROUNDS)
]


@pytest.fixture
def noise(cli, monkeypatch):
    execute, clocks = Executor.execute, {}

    def timed(executor, raw, census=False):
        sign = (-1) ** len(clocks)
        clock = clocks.setdefault(executor.draft, (sign * change for change in [0, *CHANGES]))
        outcome, wall_ns = execute(executor, raw, census), round(5e7 * math.exp(next(clock) / 2))
        executor.ending = executor.ending._replace(wall_ns=wall_ns)
        return outcome

    monkeypatch.setattr(Executor, "execute", timed)
    monkeypatch.setattr(shared_core, "_declared_objection", lambda task: "it is made up")
    monkeypatch.setattr(rounds, "MOST_ROUNDS", ROUNDS)
    monkeypatch.chdir(cli.folder)
    monkeypatch.delenv("PROFMATRIX_RESULTS", raising=False)
    runner = CliRunner(catch_exceptions=False)
    return lambda *args: json.loads(runner.invoke(command, ["--format=json", *args]).stdout)


def found_nine_times_in_ten(threshold, alpha):
    """By the textbook: signed ranks are 3/π as efficient as the mean."""
    errors = NormalDist().inv_cdf(1 - alpha / 2) + NormalDist().inv_cdf(0.9)
    change = errors * DEVIATION / math.sqrt(ROUNDS * 3 / math.pi)
    return pytest.approx((1 + threshold) * math.exp(change) - 1, abs=0.002)


def test_noise_times_a_command_against_itself(noise, cli):
    log = cli.folder / "log"
    (row,) = noise("--budget", "600", "sh", "-c", f"echo >> {log}")
    assert (row["rounds"], len(log.read_text())) == (ROUNDS, 2 * (ROUNDS + 1))
    assert row["wall_ns"] == pytest.approx(5e7, rel=1e-4)
    assert row["spread"] == pytest.approx(math.expm1(0.6745 * DEVIATION), rel=0.01)
    assert row["smallest_change"] == found_nine_times_in_ten(0.02, 0.05 / 2)
    assert (row["pairing"], row["shared_core_change"]) == ("interleaved", None)
    assert not cli.results.exists()
    assert "exited with status 1" in cli("noise", "false", status=1).stderr


def test_noise_allows_for_the_configs_threshold_and_all_of_its_pairs(noise, cli):
    (cli.folder / "campaign.yaml").write_text(
        "name: n\nbuilds: {a: {path: .}, b: {path: .}, c: {path: .}, d: {path: .}}\n"
        f"repeats: {ROUNDS}\nthreshold: 0.1\n"
        "programs: {p: {command: 'true {n}', params: {n: [1, 2]}}}\n"
    )
    rows = noise()
    assert [(row["cell"], row["rounds"]) for row in rows] == [("p n=1", ROUNDS), ("p n=2", ROUNDS)]
    assert [row["smallest_change"] for row in rows] == [found_nine_times_in_ten(0.1, 0.05 / 6)] * 2


@pytest.mark.parametrize(("sharper", "advice"), [(10, "shared-core"), (1, "interleaved")])
def test_noise_advises_a_shared_core_where_it_is_sharper(noise, monkeypatch, sharper, advice):
    changes = iter(CHANGES)

    def together(executors, cpu):
        for each, change in zip(executors, (0, next(changes) / sharper), strict=True):
            each.ending = each.ending._replace(cpu_ns=round(5e7 * math.exp(change)))
            each.stdout.touch()
        return [Outcome(0)] * 2

    monkeypatch.setattr(shared_core.SharedCore, "_try_out", lambda core: None)
    monkeypatch.setattr(Executor, "execute_together", together)
    (row,) = noise("--budget", "600", "true")

    assert row["pairing"] == advice
    assert row["smallest_change"] == found_nine_times_in_ten(0.02, 0.05 / 2)
    assert row["shared_core_change"] - 0.02 == pytest.approx(
        (row["smallest_change"] - 0.02) / sharper, rel=0.2
    )
