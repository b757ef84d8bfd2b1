"""Which function, kernel or call is named, and when none is."""

import pytest

from support import compile_c, require_profiler

MS = 1e6


@pytest.fixture
def slowed(made, rounds):
    """Interleaved timings of 100 ms, and of `ratio` times that with the rest spent in `spent`."""

    def pair(ratio, spent="user_ns"):
        before = {"wall_ns": 100, "user_ns": 90, "system_ns": 10}
        after = {**before, "wall_ns": 100 * ratio}
        if spent:
            after[spent] += 100 * (ratio - 1)
        sides = ({name: rounds(ms * MS) for name, ms in side.items()} for side in (before, after))
        return made.interleaved(made.timing, *sides)

    return pair


def test_the_largest_absolute_rise_is_named_with_its_share(made, slowed):
    profile = made.counted({"big": 900, "tiny": 1}), made.counted({"big": 1050, "tiny": 51})
    rows = made.campaign(slowed(1.2), profile)
    assert (rows["wall_ns"]["culprit"], rows["wall_ns"]["culprit_share"]) == ("big", 0.75)
    assert (rows["tiny", "Ir"]["scope"], rows["tiny", "Ir"]["ratio"]) == ("function", 51)


def test_names_match_despite_what_compilers_add(made):
    names = {
        "a": "a.constprop.0.isra.0",
        "b.part.1": "b.cold",
        "c.llvm.123": "c.llvm.456",
        "d": "d'2",
        "e(int)": "e(int) [clone .isra.0] [clone .cold]",
        "f::h0123456789abcdef": "f::hfedcba9876543210",
        "g<(lambda at /one/x.cc:3:1)>": "g<(lambda at /other/x.cc:3:1)>",
        "memcpy@@GLIBC_2.14": "memcpy",
        "0x0000000000001130": "0x0000000000001140",
    }
    before, after = (dict.fromkeys(side, 500) for side in (names, names.values()))
    rows = made.campaign(
        (made.counted({**before, "slow": 100}), made.counted({**after, "slow": 400}))
    )
    assert rows["Ir"]["culprit"] == "slow"
    verdicts = [row["verdict"] for row in rows.values() if row["scope"] == "function"]
    assert verdicts == ["regressed"] + ["unchanged"] * len(names)


@pytest.mark.parametrize("has_edges", [True, False])
@pytest.mark.parametrize("is_inlined_later", [True, False])
def test_inlining_makes_no_false_culprit(made, has_edges, is_inlined_later):
    def profile(is_inlined, slow):
        edges = [("main", "host", 1), ("main", "slow", 1)]
        costs = {"main": 5, "host": 1000, "slow": slow}
        if not is_inlined:
            edges += [("host", "helper", 9), ("helper", "inner", 9)]
            costs |= {"host": 100, "helper": 500, "inner": 400}
        return made.counted(costs, edges if has_edges else ())

    row = made.campaign((profile(not is_inlined_later, 100), profile(is_inlined_later, 250)))["Ir"]
    assert row["culprit"] == "slow"


def test_inlined_code_is_named_by_its_host_and_lines_that_an_edit_has_moved(made):
    def profile(folder, lines):
        costs = [("host", f"/{folder}/{file}", line, cost) for file, line, cost in lines]
        return made.counted({"host": sum(cost for *_, cost in lines)}, lines=costs)

    before = [("host.c", 7, 900), ("count.h", 10, 50), ("count.h", 11, 700), ("count.h", 12, 30)]
    added = [("count.h", 11, 200), ("count.h", 12, 200)]
    after = [*before[:2], *added, ("count.h", 13, 700), ("count.h", 14, 30)]
    row = made.campaign((profile("old", before), profile("new", after)))["Ir"]
    assert (row["culprit"], row["culprit_source"]) == ("host", "count.h:11-12")


@pytest.mark.parametrize(
    ("spent", "note"),
    [("user_ns", "the same instructions took more time"), (None, "not spent on a CPU")],
)
def test_a_slowdown_that_no_profile_explains_is_said_to_be_that(made, slowed, spent, note):
    profile = made.counted({"f": 9000, "g": 10}), made.counted({"f": 9000, "g": 60})
    row = made.campaign(slowed(2, spent), profile)["wall_ns"]
    assert (row["verdict"], row["culprit"]) == ("regressed", None)
    assert note in row["note"]


def test_a_stripped_build_has_no_culprit(made, slowed):
    profile = made.counted({"0x1130": 100, "f": 50}), made.counted({"0x1150": 200, "f": 55})
    row = made.campaign(slowed(1.5), profile)["wall_ns"]
    assert row["culprit"] is None
    assert "stripped" in row["note"]


def test_a_difference_in_samples_that_chance_explains_names_nobody(made, slowed):
    profile = made.sampled({"f": 150, "g": 120}), made.sampled({"f": 176, "g": 115, "h": 3})
    rows = made.campaign(slowed(1.08), profile)
    assert (rows["wall_ns"]["verdict"], rows["wall_ns"]["culprit"]) == ("regressed", None)
    assert {rows[name, "clock"]["verdict"] for name in "fgh"} == {"inconclusive"}


def test_a_sampled_run_on_a_slower_machine_does_not_blame_the_largest_function(made, slowed):
    profile = made.sampled({"big": 9000, "slow": 1000}), made.sampled({"big": 11700, "slow": 2600})
    assert made.campaign(slowed(1.1), profile)["wall_ns"]["culprit"] == "slow"


@pytest.mark.parametrize(("spent", "culprit"), [("system_ns", "write"), ("user_ns", None)])
def test_system_calls_are_blamed_only_for_time_outside_the_program(made, slowed, spent, culprit):
    profile = (made.traced_calls({"write": (n, n * 1000), "read": (5, 9000)}) for n in (10, 10**5))
    rows = made.campaign(slowed(2, spent), tuple(profile))
    assert rows["wall_ns"]["culprit"] == culprit
    assert (rows["write", "calls"]["scope"], rows["write", "calls"]["ratio"]) == ("syscall", 10**4)


def test_two_traces_are_compared_by_kernel(made):
    made.build("a", made.trace({"gemm": [1000] * 4, "relu": [50] * 2, "old": [10]}))
    after = {"gemm": [3000] * 4, "relu.kd": [50] * 4, "new": [20]}
    made.build("b", made.trace(after, gpu="Model 2", profiler="another"))
    rows = made.compare()
    total = rows["kernel_ns"]
    assert (total["scope"], total["baseline"], total["candidate"]) == ("program", 4110, 12220)
    assert (total["verdict"], total["culprit"], total["paired"]) == ("regressed", "gemm", False)
    assert "different GPU models" in total["note"]
    metrics = ("total_ns", "mean_ns", "calls")
    assert [rows["gemm", metric]["ratio"] for metric in metrics] == [3, 3, 1]
    assert [rows["relu.kd", metric]["ratio"] for metric in metrics] == [2, 1, 2]
    assert [rows[name, "total_ns"]["verdict"] for name in ("old", "new")] == ["removed", "added"]


def test_many_calls_in_one_trace_are_not_independent_evidence(made):
    made.build("a", made.trace({"gemm": [1000] * 2000}))
    made.build("b", made.trace({"gemm": [1060] * 2000}))
    row = made.compare()["kernel_ns"]
    assert (row["verdict"], row["rounds"], row["culprit"]) == ("inconclusive", 1, None)


def test_kernels_measured_in_rounds_get_intervals(made, rounds):
    sides = ({"steady": rounds(9 * MS), "slow": rounds(ms * MS)} for ms in (4, 4.6))
    rows = made.campaign(made.interleaved(made.kernel_rounds, *sides))
    assert (rows["kernel_ns"]["verdict"], rows["kernel_ns"]["culprit"]) == ("regressed", "slow")
    per_call = rows["slow", "mean_ns"]
    assert (per_call["paired"], per_call["rounds"], per_call["verdict"]) == (True, 20, "regressed")
    assert per_call["ci_low"] < 1.15 < per_call["ci_high"]
    assert rows["steady", "total_ns"]["verdict"] == "unchanged"


def test_a_new_error_is_a_regression_although_there_are_fewer(made):
    def checked(*functions):
        findings = [
            {"kind": "leak", "message": f"lost in {name}", "function": name, "signature": name}
            for name in functions
        ]
        total = {"round": 0, "metric": "errors", "value": len(findings), "exact": True}
        return made.run("memcheck", "errors", {"findings": findings, "measurements": [total]})

    rows = made.campaign((checked("f", "g", "h"), checked("f", "new")))
    assert (rows["errors"]["verdict"], rows["errors"]["culprit"]) == ("regressed", "new")
    assert [rows[name, "leak"]["verdict"] for name in ("new", "g")] == ["added", "removed"]
    assert made.campaign((checked("f", "g"), checked("f")))["errors"]["verdict"] == "improved"


REAL_PROGRAM = """
#include <stdlib.h>
volatile long sink;
void *volatile kept;
static inline INLINING void helper(void) { for (int i = 0; i < 300000; i++) sink += i; }
__attribute__((noinline)) void host(void) { helper(); sink++; }
__attribute__((noinline)) void slow(void) { for (int i = 0; i < 20000 * WORK; i++) sink ^= i; }
__attribute__((noinline)) void hoard(void) { kept = malloc(10000 * WORK); }
int main(void) { host(); slow(); hoard(); if (WORK == 1) free(kept); kept = 0; }
"""


def test_real_profiles_name_the_planted_functions(cli):
    profilers = ("callgrind", "massif", "memcheck")
    for profiler in profilers:
        require_profiler(profiler)
    for name, work, inlining in (("a", 1, "always_inline"), ("b", 5, "noinline")):
        flags = ["-O2", f"-DWORK={work}", f"-DINLINING=__attribute__(({inlining}))"]
        program = compile_c(REAL_PROGRAM, cli.folder / name / "program", *flags)
        cli("run", name, *(f"--profiler={profiler}" for profiler in profilers), "--", program)
    rows = cli.json("compare", "a", "b", "--fail-on-regression", status=3)
    found = {row["metric"]: (row["verdict"], row["culprit"]) for row in rows if row["culprit"]}
    assert found == {
        "Ir": ("regressed", "slow"),
        "peak_heap_bytes": ("regressed", "hoard"),
        "errors": ("regressed", "hoard"),
    }


@pytest.mark.parametrize(("other", "culprit"), [(1150, None), (1001, "gemm")])
def test_a_device_that_drifted_as_a_whole_makes_no_culprit(made, other, culprit):
    made.build("a", made.trace({"gemm": [4000] * 9, "norm": [1000] * 9}))
    made.build("b", made.trace({"gemm": [4600] * 9, "norm": [other] * 9}))
    row = made.compare()["kernel_ns"]
    assert (row["verdict"], row["culprit"]) == ("inconclusive", culprit)


@pytest.mark.parametrize(("calls", "culprit"), [(9000, "getpid"), (1000, None)])
def test_only_more_system_calls_explain_time_that_is_mostly_the_users(made, rounds, calls, culprit):
    before, after = (
        {"wall_ns": rounds(ns), "user_ns": rounds(0.7 * ns), "system_ns": rounds(0.3 * ns)}
        for ns in (1e7, 4e7)
    )
    traced = (made.traced_calls({"getpid": side}) for side in ((1000, 10**7), (calls, 9 * 10**7)))
    rows = made.campaign(made.interleaved(made.timing, before, after), tuple(traced))
    assert rows["wall_ns"]["culprit"] == culprit


@pytest.mark.parametrize(("grown", "culprit"), [(800, "guilty"), (1500, "guilty"), (990, None)])
def test_samples_tell_the_guilty_from_a_host_unless_both_grew_alike(made, grown, culprit):
    before = made.sampled({"helper": 1000, "host": 100, "guilty": 100})
    after = made.sampled({"host": 1110, "guilty": 100 + grown})
    row = made.campaign((before, after))["clock"]
    assert row["culprit"] == culprit
    assert ("guilty or host" in row["note"]) == (culprit is None)
