"""VTune's reports, and its collector against a stand-in."""

import csv
import json
import os
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.profilers import vtune


def own(tables, metric="cpu_ns"):
    return {
        (r["function"], r["module"]): r["self"] for r in tables["costs"] if r["metric"] == metric
    }


def calls(environment):
    return [json.loads(line) for line in Path(environment["STAND_IN_LOG"]).read_text().splitlines()]


def test_rows_of_one_name_add_up_and_parts_of_a_column_do_not(read, sample):
    tables = read("vtune", sample("hotspots.csv"))

    assert own(tables) == {
        ("solve<int, 3>", "app"): 2_675_921_000,
        ("func@0x1800126c0", None): 10_000_000,
    }
    assert own(tables, "instructions")["solve<int, 3>", "app"] == 10**10


def test_the_guis_units_and_indented_callers(read):
    text = (
        "Function / Call Stack\tCPU Time\tClockticks\tRetiring\tModule\n"
        "solve\t2,284.087s\t7,300,896\t45.4%\tapp\n"
        " main\t2,284.087s\t7,300,896\t45.4%\tapp\n"
        "memcpy\t12.5ms\t7,300\t1.0%\tlibc.so.6\n"
    )
    tables = read("vtune", text)

    assert own(tables) == {("solve", "app"): 2_284_087_000_000, ("memcpy", "libc.so.6"): 12_500_000}
    assert list(own(tables, "cycles").values()) == [7_300_896, 7_300]


def test_a_top_down_tree_gives_inclusive_costs(read):
    text = (
        "Function Stack,CPU Time:Total,CPU Time:Self,Module\n"
        "Total,100.0,0.0,[Unknown]\n"
        " main,100.0,1.0,app\n"
        '  "solve<a, b>",75.0,2.0,app\n'
        '"   solve<a, b>",25.0,1.0,app\n'
        "  idle,0.0,0.0,app\n"
    )

    assert {r["function"]: (r["self"], r["inclusive"]) for r in read("vtune", text)["costs"]} == {
        "main": (10**9, 4 * 10**9),
        "solve<a, b>": (3 * 10**9, 3 * 10**9),
        "idle": (0, 0),
    }


def test_another_analysis_has_its_events_as_metrics(read):
    text = "Function,Hardware Event Count:INST_RETIRED.ANY,Module\nsolve,4000000,app\n"

    assert own(read("vtune", text), "INST_RETIRED.ANY") == {("solve", "app"): 4_000_000}


def test_a_spreadsheets_total_is_no_function_and_an_empty_time_is_counted(read):
    tables = read("vtune", "Function;CPU Time;Module\nsolve;1,5;app\nidle;;app\nTotal;1,5;\n")

    assert own(tables) == {("solve", "app"): 1_500_000_000}
    assert [(row["kind"], row["count"]) for row in tables["findings"]] == [("dropped", 1)]


def test_a_bad_time_is_named_with_its_line(read, sample):
    with pytest.raises(InputError, match=":3: CPU Time 'half' is not a number"):
        read("vtune", sample("hotspots.csv").read_text().replace('>",0.5,', '>",half,'))


@pytest.mark.parametrize(
    "name", ["gui-export-tabs", "hotspots-hw-loops", "hotspots-openmp", "hotspots-plain"]
)
def test_the_corpus_keeps_each_functions_time(read, shared, name):
    path = shared(f"corpus/vtune/{name}.csv")
    expected, found = Counter(), Counter()
    rows = csv.reader(path.read_text().splitlines()[1:], delimiter="\t" if "tabs" in name else ",")
    for function, seconds, *_ in rows:
        expected[function] += Decimal(seconds.removesuffix("s")) * 10**9
    for (function, _), value in own(read("vtune", path)).items():
        found[function] += value

    assert found == expected


def test_a_header_alone_is_said_to_hold_no_samples(read, shared):
    tables = read("vtune", shared("corpus/vtune/hotspots-no-rows.csv"))

    assert "no samples" in tables["findings"][0]["message"]


def test_options_reach_vtune_and_the_result_folder_stays(profile, stand_ins):
    options = ["--option", "analysis=uarch-exploration", "--option", "args=-knob sampling-mode=hw"]
    flags = ["--start-paused", "--no-follow-child"]
    run = profile("vtune", *options, *flags, "true", "a b", env={**stand_ins, "LC_ALL": "C.UTF-8"})
    collected, reported = calls(stand_ins)

    assert (collected["collect"], collected["knob"]) == ("uarch-exploration", "sampling-mode=hw")
    assert collected["start_paused"] and collected["no_follow_child"]
    assert collected["program"] == ["true", "a b"]
    assert (collected["locale"], reported["locale"]) == ("C.UTF-8", "C")
    assert (run.raw / "vtune-result/result.vtune").exists()
    assert "solve<int, 3>" in run.by_function()


def test_attaching_passes_the_process_and_whole_seconds(profile, stand_ins):
    profile("vtune", "--pid", os.getpid(), "--duration", 30.5, env=stand_ins)

    assert (calls(stand_ins)[0]["target_pid"], calls(stand_ins)[0]["duration"]) == (os.getpid(), 31)


def test_the_programs_status_is_the_runs(profile, stand_ins):
    run = profile("vtune", "sh", "-c", "exit 7", env=stand_ins, fails=True)

    assert run.rows("runs")[0]["exit_code"] == 7


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("STAND_IN_REFUSES", "kernel.yama.ptrace_scope"), ("STAND_IN_NO_SAMPLES", "never resumed")],
)
def test_an_empty_profile_is_a_failure_with_its_cause(profile, stand_ins, trouble, said):
    run = profile("vtune", "--start-paused", "true", env={**stand_ins, trouble: "1"}, fails=True)

    assert said in run.output


def test_vtune_is_found_where_oneapi_installs_it(tmp_path, monkeypatch):
    installed = tmp_path / "oneapi/vtune/2025.1/bin64/vtune"
    installed.parent.mkdir(parents=True)
    installed.write_text("#!/bin/sh\necho 'Intel(R) VTune(TM) Profiler 2025.1.0'\n")
    installed.chmod(0o755)
    monkeypatch.setattr(vtune, "INSTALL_ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("VTUNE_PROFILER_DIR", raising=False)

    tool = profilers.profiler("vtune").locate()

    assert (tool.path, tool.version) == (str(installed), "2025.1.0")


@pytest.mark.parametrize(
    "text",
    [
        "Function  CPU Time  Module\n--------  --------  ------\nsolve       3.480s  app\n",
        "Package,CPU Time\npackage_0,3.48\n",
    ],
)
def test_other_reports_are_told_how_to_become_readable(read, text):
    with pytest.raises(InputError, match="-group-by function -format csv"):
        read("vtune", text)
