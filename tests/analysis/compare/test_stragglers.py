"""A wall time beside profiles of ranks, as a campaign with a launcher has them."""

import pytest

UNSEEN = {
    "details": {"launcher": ["srun"]},
    "notes": [{"kind": "unwatched", "message": "its launcher starts it out of sight"}],
}


def ranked(made, works, waits):
    """Instructions in `relax` and in MPI, whose barrier calls the C library."""
    libmpi, libc, common = "/usr/lib/libmpi.so.40", "/usr/lib/libc.so.6", {"metric": "Ir"}
    own = {
        ("main", "/app"): [10] * len(works),
        ("relax", "/app"): works,
        ("0x1f00", libmpi): [wait // 2 for wait in waits],
        ("clock_gettime", libc): [wait // 2 for wait in waits],
        ("PMPI_Barrier", libmpi): [0] * len(works),
    }
    whole = own | {("PMPI_Barrier", libmpi): waits, ("0x1f00", libmpi): waits}
    calls = [("main", "relax"), ("main", "PMPI_Barrier")]
    calls += [("PMPI_Barrier", "0x1f00"), ("0x1f00", "clock_gettime")]
    spent = {name: sum(costs) for (name, _), costs in whole.items()}
    tables = {"costs": [], "rank_costs": []}
    for (name, module), costs in own.items():
        row = {**common, "function": name, "module": module}
        tables["costs"].append({**row, "self": sum(costs), "inclusive": spent[name]})
        tables["rank_costs"] += [
            {**row, "rank": rank, "self": cost, "inclusive": whole[name, module][rank]}
            for rank, cost in enumerate(costs)
        ]
    tables["call_edges"] = [
        {**common, "caller": a, "callee": b, "calls": 4, "inclusive": spent[b]} for a, b in calls
    ]
    return made.run("callgrind", "Ir", tables)


@pytest.fixture
def wall(made, rounds):
    def row(*profiles, **facts):
        times = (
            {"wall_ns": rounds(ns), "user_ns": rounds(5e6), "system_ns": rounds(5e6)}
            for ns in (1e9, 4e9)
        )
        return made.campaign(made.interleaved(made.timing, *times, **facts), *profiles)["wall_ns"]

    return row


@pytest.mark.parametrize("facts", [{}, UNSEEN])
def test_a_slow_rank_is_named_whatever_the_launchers_cpu_time(made, wall, facts):
    before = ranked(made, [10**6] * 4, [1000] * 4)
    after = ranked(made, [10**6] * 3 + [5 * 10**6], [9 * 10**6] * 3 + [1000])
    row = wall((before, after), **facts)
    assert (row["culprit"], row["culprit_rank"], row["cause"]) == ("relax", 3, "more_work")
    assert "rank 3 holds the others up" in row["note"]


def test_a_rank_that_is_off_its_cpu_is_named_without_a_culprit(made, wall):
    before = ranked(made, [10**6] * 4, [1000] * 4)
    row = wall((before, ranked(made, [10**6] * 4, [9 * 10**6, 1000, *[9 * 10**6] * 2])), **UNSEEN)
    assert (row["culprit"], row["cause"]) == (None, None)
    assert "the others wait longer for rank 1" in row["note"]


@pytest.mark.parametrize(("work", "culprit"), [(250, "relax"), (10, None)])
def test_sampled_work_must_be_a_fair_part_of_the_added_time(made, wall, work, culprit):
    """Wall time goes from 1 to 4 s, and ranks that share cores need more of it than they use."""

    def sampled(milliseconds):
        row = {"metric": "clock", "function": "relax"}
        own = [{**row, "rank": rank, "self": ms * 10**6} for rank, ms in enumerate(milliseconds)]
        whole = {**row, "self": sum(milliseconds) * 10**6, "samples": sum(milliseconds) * 50}
        return made.run("sampler", "clock", {"costs": [whole | {"unit": "ns"}], "rank_costs": own})

    profiles = sampled([work] * 4), sampled([work] * 3 + [work * 2])
    assert wall(profiles, **UNSEEN)["culprit"] == culprit


def test_the_cpu_time_of_srun_gives_no_cause(wall):
    assert wall()["cause"] == "waiting"
    row = wall(**UNSEEN)
    assert row["cause"] is None
    assert "CPU time and memory leave out the ranks" in row["note"]
