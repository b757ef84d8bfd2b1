"""CPUs with two kinds of core: perf's split events are put together again."""

import pytest


def stat(*rows, command="./app"):
    lines = "".join(f"  {row}\n" for row in rows)
    return f" Performance counter stats for '{command}':\n\n{lines}\n 1.5 seconds time elapsed\n"


def figures(tables):
    return {row["metric"]: row["value"] for row in tables["measurements"]}


@pytest.mark.parametrize(
    ("core", "atom", "total"),
    [
        ("1,000 cpu_core/cycles/ (10.00%)", "2,000 cpu_atom/cycles/ (90.00%)", 1900),
        ("1,000 cpu_core/cycles/ (5.00%)", "2,000 cpu_atom/cycles/ (45.00%)", 1900),  # multiplexed
        ("1,000 cpu_core/cycles/", "<not counted> cpu_atom/cycles/ (0.00%)", 1000),
        ("1,000 cpu_core/cycles/", "<not supported> cpu_atom/cycles/", 1000),
        ("1,000 cpu_core/cycles/ (60.00%)", "<not supported> cpu_atom/cycles/", None),
        ("1,000 cpu_core/cycles/ (60.00%)", "5 page-faults", None),
    ],
)
def test_the_total_undoes_each_kinds_scaling(read, core, atom, total):
    found = figures(read(stat(core, atom)))

    assert found.get("cycles") == total
    assert found["cpu_core/cycles/"] == 1000


def test_whole_cpus_are_added_as_they_are(read):
    rows = "1,000 cpu_core/cycles/ (40.00%)", "2,000 cpu_atom/cycles/ (30.00%)"

    assert figures(read(stat(*rows, command="system wide")))["cycles"] == 3000


@pytest.mark.parametrize("spelling", ["{}/cycles/u", "{}/cycles:u/"])
def test_intervals_are_unscaled_one_by_one(read, spelling):
    rows = [(1, 100, "core", 100), (1, 900, "atom", 0), (2, 100, "core", 50), (2, 300, "atom", 50)]
    text = "".join(
        f"{time}.000000000,{value},,{spelling.format('cpu_' + kind)},9,{share}.00,,\n"
        for time, value, kind, share in rows
    )

    tables = read(text)

    assert figures(tables)["cycles:u"] == 300
    assert figures(tables)["cpu_atom/time_share/"] == 0.25
    assert any("25% on cpu_atom" in row["message"] for row in tables["findings"])


def test_perf_record_has_one_profile_for_both_kinds(read):
    def sample(kind, period, function):
        return f"app 7 1.000000: {period} {kind}/cycles/Pu:\n\t 1f {function} (/app)\n\n"

    tables = read(
        sample("cpu_core", 30, "solve") * 2
        + sample("cpu_atom", 20, "solve")
        + sample("cpu_atom", 5, "load")
    )

    costs = {(row["metric"], row["function"]): row["self"] for row in tables["costs"]}
    assert costs == {("cycles:u", "solve"): 80, ("cycles:u", "load"): 5}
    assert figures(tables)["cpu_core/time_share/"] == 0.5


def test_another_placement_is_no_regression(cli):
    for name, core, atom, cycles in (("before", 99, 1, 1), ("after", 1, 99, 2)):
        rows = [
            f"{cycles},000.00 msec task-clock",
            f"{50 + 50 * (core > 50)},000,000 cpu_core/instructions/ ({core}.00%)",
            f"{50 + 50 * (atom > 50)},000,000 cpu_atom/instructions/ ({atom}.00%)",
            f"40,000,000 cpu_core/cycles/ ({core}.00%)",
            f"90,000,000 cpu_atom/cycles/ ({atom}.00%)",
        ]
        (cli.folder / name).write_text(stat(*rows))
        cli.load(name, cli.folder / name)

    rows = {row["name"]: row for row in cli.json("compare", "before", "after")}

    assert rows["instructions"]["ratio"] == 1
    assert not {"regressed", "improved"} & {row["verdict"] for row in rows.values()}
    assert "98% of the time moved to another kind of core" in rows["task-clock"]["note"]


@pytest.mark.parametrize(("kind", "verdict"), [("core", "regressed"), ("atom", "inconclusive")])
def test_a_function_is_slower_only_on_the_same_kind_of_core(cli, kind, verdict):
    for name, core, count in (("before", "core", 1000), ("after", kind, 2500)):
        line = f"app 7 1.000000: 100 cpu_{core}/cycles/P:\n\t 1f solve (/app)\n\n"
        (cli.folder / name).write_text(line * count)
        cli.load(name, cli.folder / name)

    rows = {row["name"]: row["verdict"] for row in cli.json("compare", "before", "after")}

    assert rows["cycles"] == rows["solve"] == verdict
