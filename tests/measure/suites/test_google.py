"""A real Google Benchmark suite. Its times are manual, so that no verdict hangs on the machine."""

import re
import shlex
import subprocess
from collections import Counter

import pytest

from profmatrix.config.loader import load_campaign
from profmatrix.errors import InputError
from projects import commit, new_repository
from support import ROOT, compile_c, require_profiler

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
static bool is_new;
static const char *last;
__attribute__((noinline)) void prepare(int n) { for (volatile int i = 0; i < n; i = i + 1) {} }
__attribute__((noinline)) void parse(int n) { for (volatile int i = 0; i < n; i = i + 1) {} }
static void spend(benchmark::State &state, const char *name, double ms, int steps = 0) {
    last = name;
    for (auto _ : state) {
        parse(steps);
        state.SetIterationTime(ms / 1000);
    }
}
static void slower(benchmark::State &state) {
    prepare(is_new ? 900000 : 1000);
    spend(state, "slower", is_new ? 2 : 1, is_new ? 2000 : 1000);
    state.SetBytesProcessed(state.iterations() * 100);
    state.counters["depth"] = is_new ? 9 : 3;
}
static void steady(benchmark::State &state) {
    FILE *file = fopen("ms", "r");
    spend(state, "steady", fgetc(file) - '0');
    fclose(file);
}
static void noisy(benchmark::State &state) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    srandom(now.tv_nsec);
    spend(state, "noisy", 30 + random() % 15);
}
static void crashes(benchmark::State &state) { if (is_new) abort(); spend(state, "crashes", 1); }
static void errs(benchmark::State &state) { state.SkipWithError("no device"); }
static void other(benchmark::State &state) { spend(state, "other", 1); }
int main(int argc, char **argv) {
    is_new = strstr(argv[0], "new/bench");
    auto add = [](const char *name, void (*f)(benchmark::State &)) {
        benchmark::RegisterBenchmark(name, f)->UseManualTime();
    };
    add("crashes", crashes), add("slower", slower), add("steady(a+b)[", steady);
    add("noisy", noisy), add("errs", errs), add(is_new ? "added" : "removed", other);
    add("unwanted", other);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
    if (FILE *log = last ? fopen(getenv("LOG"), "a") : NULL) fprintf(log, "%s %d\n", last, is_new);
}
"""
SLOWER, STEADY = "slower/manual_time", "steady(a+b)[/manual_time"


@pytest.fixture(scope="module")
def built(suite):
    suite.write("bench.cc", SOURCE)
    old = compile_c(
        suite.folder / "bench.cc", suite.folder / "old/bench", "-lbenchmark", compiler="c++"
    )
    suite.write("new/bench", "")
    (suite.folder / "new/bench").write_bytes(old.read_bytes() + b"\0")
    (suite.folder / "new/bench").chmod(0o755)
    suite.write("ms", "1")
    suite.program |= {"harness": "google-benchmark", "repeats": 10}
    suite.program["command"] = "{build}/bench --benchmark_filter=-unwanted|noisy"
    return suite


@pytest.fixture(scope="module")
def first(built):
    return built.campaign(), built.ran


def test_each_benchmark_has_its_own_outcome(built, first):
    rows, _ = first

    assert {name.partition("/")[0]: v for name, v in built.outcomes(rows).items()} == {
        "slower": "regressed",
        "steady(a+b)[": "unchanged",
        "crashes": "failed",
        "errs": "failed",
        "added": "added",
        "removed": "removed",
    }
    assert {row.scope for row in rows.values()} == {"benchmark"}
    assert "SIGABRT" in rows["crashes/manual_time", "time_ns"].row()["note"]
    time, speed, depth = (rows[SLOWER, m] for m in ("time_ns", "bytes_per_second", "depth"))
    assert (time.baseline, time.ratio, time.rounds) == pytest.approx((1e6, 2, 10))
    assert (speed.verdict, speed.gates, depth.gates) == ("regressed", True, False)


def test_builds_take_turns_and_share_the_alpha(built, first):
    rounds = [line for line in first[1] if line[0] in ("slower", "steady")][4:]

    pairs = [sorted(pair) for pair in zip(rounds[::2], rounds[1::2], strict=True)]
    assert all(a == [b[0], "0"] and b[1] == "1" for a, b in pairs)
    assert len(pairs) == 20
    assert built.sql(f"SELECT DISTINCT alpha FROM benchmarks WHERE name = '{SLOWER}'") == [
        {"alpha": 0.025}
    ]


def test_a_profiler_is_added_for_what_moved_and_leaves_set_up_out(built, first):
    require_profiler("callgrind")
    keys = {"profilers": ["time", "callgrind"]}

    rows = built.campaign(keys=keys)

    assert Counter(name for name, _ in built.ran)["steady"] == 2  # its warm-ups
    assert rows[SLOWER, "time_ns"].culprit == "parse(int)"
    assert rows[SLOWER, "Ir"].ratio == pytest.approx(2, rel=0.02)
    assert {row["name"] for row in built.sql("FROM benchmark_profiles")} == {SLOWER}
    functions = {row["function"] for row in built.sql("FROM costs")}
    assert not [name for name in functions if name.startswith(("prepare", "benchmark::internal"))]
    assert built.campaign(keys=keys).keys() == rows.keys()
    assert built.ran == []


def test_a_gate_on_instructions_profiles_what_did_not_move(built):
    require_profiler("callgrind")
    keys = {"command": "{build}/bench --benchmark_filter=steady", "repeats": 1}

    rows = built.campaign(keys=keys | {"profilers": "callgrind", "gate": {"Ir": "1%"}})

    assert [(r.metric, r.verdict) for r in rows.values() if r.gates] == [("Ir", "unchanged")]


def test_a_file_that_one_benchmark_reads_decides_on_reruns(built, first):
    built.campaign()
    assert built.ran == []

    built.write("ms", "3")

    assert built.campaign()[STEADY, "time_ns"].baseline == pytest.approx(3e6)


def test_settled_benchmarks_stop_and_the_gate_goes_on_with_the_rest(built):
    keys = {"command": "{build}/bench --benchmark_filter=slower|noisy", "repeats": None}
    keys |= {"gate": {"time_ns": 0.0001}, "budget": 1}

    rows = built.campaign(keys=keys)
    assert rows[SLOWER, "time_ns"].rounds <= 10
    assert rows[SLOWER, "time_ns"].verdict == "regressed"

    built.campaign("lenient", keys)
    ran = Counter(name for name, _ in built.ran)
    assert ran["slower"] == 2
    assert ran["noisy"] > 10 or rows["noisy/manual_time", "time_ns"].verdict != "inconclusive"


def test_a_suite_without_the_key_is_recognised(built):
    keys = {"harness": None, "repeats": 1, "command": "{build}/bench --benchmark_filter=steady"}

    rows = built.campaign(keys=keys)

    assert "`harness: google-benchmark`" in rows["wall_ns", "wall_ns"].row()["note"]


def test_a_program_that_is_no_suite_fails(built):
    (row,) = built.campaign(keys={"command": "seq 3"}).values()

    assert row.status == "failed"
    assert "could not be listed" in row.row()["note"]


def test_keys_about_the_whole_output_are_refused(tmp_path):
    config = tmp_path / "campaign.yaml"
    config.write_text(
        "builds: {a: {path: .}}\nprograms:\n p:\n  command: x\n  harness: Go\n  expect: y"
    )

    with pytest.raises(InputError, match=r"yaml:6: expect does not go with harness"):
        load_campaign(config)


TIMED = r"""
#include <benchmark/benchmark.h>
__attribute__((noinline)) void skip_space() { for (volatile int i = 0; i < STEPS; i = i + 1) {} }
static void BM_Parse(benchmark::State &state) { for (auto _ : state) skip_space(); }
BENCHMARK(BM_Parse);
BENCHMARK_MAIN();
"""


def test_the_manuals_commands(cli):
    require_profiler("callgrind")
    manual = (ROOT / "docs/suites.md").read_text()
    cli.folder = new_repository(cli.folder / "project")
    for steps in ("1000", "30000"):
        commit(cli.folder, steps, bench_cc=TIMED.replace("STEPS", steps))
    (cli.folder / "campaign.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    said = {}

    for line in "".join(re.findall(r"```sh\n(.*?)```", manual, re.S)).splitlines():
        program, *words = shlex.split(line)
        if program == "profmatrix":
            said[words[0]] = cli(*words, env={"COLUMNS": "200"}).stdout
        else:
            built = next(cli.results.glob("builds/**/bench"))
            subprocess.run([built, *words], cwd=cli.folder, check=True, capture_output=True)

    assert re.search(r"BM_Parse .* regressed +skip_space\(\)", said["campaign"])
    assert "i < 30000" in said["campaign"]
    assert re.search(r"BM_Parse +time_ns", said["summary"])
    assert "slower" in said["history"]
    assert "1 benchmark: " in said["compare"]
