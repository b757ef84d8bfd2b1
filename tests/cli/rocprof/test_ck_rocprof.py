"""The verbs of ck-rocprof, against a stand-in for rocprof-compute."""

import json
import sys

import pytest

from profmatrix.profilers.rocprof_compute import installation


def test_run_leaves_a_workload_and_a_failed_run_keeps_it(cli, machine):
    result = machine("run", "base", "true", "--help", "-n", "a b")

    folder = machine.workloads / "base"
    assert "gfx950" in result.stderr
    assert machine.calls[0]["argv"] == [
        *("profile", "--no-roof", "--path", str(folder), "--name", "base"),
        *("--", "true", "--help", "-n", "a b"),
    ]
    analysis = machine("analyze", "base", "12.2.9", "--format", "json")
    assert json.loads(analysis.stdout)[0]["mean"] == 1.25
    assert "importing" not in analysis.stderr

    failure = machine("run", "base", "false", status=1).stderr
    assert "the tool, or the program under it, exited with status 1" in failure
    assert [path.name for path in machine.workloads.iterdir()] == ["base"]
    assert (folder / "pmc_perf.csv").is_file()


def test_run_checks_name_tool_and_executable_first(machine):
    assert "cannot be a name" in machine("run", "../up", "true", status=2).stderr
    assert "./absent" in machine("run", "base", "./absent", status=2).stderr
    machine.tool.unlink()
    assert "CK_ROCPROF_BIN" in machine("run", "base", "true", status=2).stderr
    assert not machine.workloads.exists()


def test_run_never_replaces_a_folder_that_is_no_workload(machine):
    (machine.workloads / "src").mkdir(parents=True)
    (machine.workloads / "src" / "main.c").touch()
    assert "no workload" in machine("run", "src", "true", status=2).stderr
    assert (machine.workloads / "src" / "main.c").exists()


def test_a_campaign_collects_counters(cli, machine, rows):
    (cli.folder / "campaign.yaml").write_text(
        "builds: {a: {path: rocm}}\n"
        "programs: {p: {command: 'true {n}', params: {n: [1, 2]}}}\n"
        "profilers: [rocprof-compute]\n"
    )
    machine("campaign", executable="profmatrix")
    found = [(json.loads(row["params"]), row["mean"]) for row in rows("analyze", "a", "12.2.9")]
    assert found == [({"n": "1"}, 1.25), ({"n": "2"}, 1.25)]
    assert not machine.workloads.exists()


def test_existing_workloads_are_listed_imported_on_first_use_and_cleaned(machine, workload):
    folder = workload("build/workloads/old/MI350")
    (machine.workloads / "empty").mkdir()

    listed = {row["build"]: row for row in json.loads(machine("list", "--format", "json").stdout)}
    assert list(listed) == ["empty", "old"]
    assert "no data" in listed["empty"].values()
    assert "empty, old" in machine("analyze", "typo", status=2).stderr
    assert "no data" in machine("analyze", "empty", status=2).stderr

    def conflicts():
        return json.loads(machine("analyze", "old", "12.2.12", "--format", "json").stdout)[0]["max"]

    assert conflicts() == 20000
    counters = folder / "pmc_perf.csv"
    counters.write_text(counters.read_text().replace(",20000,", ",5,"))
    assert conflicts() == 5

    machine("clean", "--all", input="\n", status=None)
    machine("clean", "typo", status=2)
    machine("clean", "old")
    assert [path.name for path in machine.workloads.iterdir()] == ["empty"]
    machine("clean", "--all", "--yes")
    assert list(machine.workloads.iterdir()) == []


def test_ck_workload_dir_brings_the_workloads_to_the_ordinary_command(cli, workload):
    named = {"CK_WORKLOAD_DIR": str(workload("kept/old").parent)}

    assert cli.json("list") == []
    assert [row["build"] for row in cli.json("list", env=named)] == ["old"]
    as_module = ("-m", "profmatrix", "summary", "old")
    assert "importing" in cli(*as_module, env=named, executable="python").stderr
    assert "CK_WORKLOAD_DIR" not in cli("help", env=named).stdout


def test_help_and_status_name_the_variables_and_folders(machine):
    assert {"CK_WORKLOAD_DIR", "LDS"} <= set(machine().stdout.split())
    machine.env["CK_WORKLOAD_DIR"] = "elsewhere"
    status = machine("status", executable="profmatrix").stdout
    assert str(machine.tool) in status
    assert str(machine.cli.folder / "elsewhere") in status


def test_the_newest_rocm_is_found_last(tmp_path, monkeypatch):
    monkeypatch.delenv("CK_ROCPROF_BIN")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(installation, "SYSTEM_FOLDER", tmp_path)
    assert installation.find_tool() is None
    for prefix in ("rocm-6.9.0", "rocm-6.10.0", "rocm", installation.user_prefix(), "."):
        tool = tmp_path / prefix / "bin" / "rocprof-compute"
        tool.parent.mkdir(parents=True)
        tool.touch(0o755)
        assert installation.find_tool() == tool


@pytest.mark.parametrize(
    ("report", "folder", "expected"),
    [
        ("  Name: gfx942\n  Marketing Name: AMD Instinct MI300X", "a", "MI300X"),
        ("  Marketing Name: AMD EPYC\n  Name: gfx90a", "a", "gfx90a"),
        ("", "a/MI350", "MI350"),
        ("", "a", "unknown"),
    ],
)
def test_the_gpu_is_never_guessed(tmp_path, monkeypatch, report, folder, expected):
    (tmp_path / "workloads" / folder).mkdir(parents=True)
    (tmp_path / "rocminfo").write_text(f"#!{sys.executable}\nprint({report!r})")
    (tmp_path / "rocminfo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CK_WORKLOAD_DIR", str(tmp_path / "workloads"))
    assert installation.gpu_target() == expected


def test_arguments_are_quoted_for_a_release_that_splits_them_again(machine):
    source = machine.tool.parent.parent / "libexec/rocprofiler-compute/rocprof_compute_profile"
    source.mkdir(parents=True)
    (source / "profiler_base.py").write_text('" ".join(self.__args.remaining)')
    assert installation.program_arguments(machine.tool, ["./a", "b c"]) == ["./a", "'b c'"]
    assert installation.program_arguments(machine.tool, ["./a b"]) == ["env", "'./a b'"]


@pytest.mark.parametrize(
    ("version", "source"),
    [
        ("3.0.0", 'os.path.isfile(self.__args.remaining[0]); " ".join(self.__args.remaining)'),
        ("3.5.0", 'args.remaining = " ".join(args.remaining)'),
        ("3.7.0", "args.remaining = shlex.join(args.remaining)"),
    ],
)
def test_each_release_gets_its_options_and_the_program_its_arguments(cli, machine, version, source):
    folder = machine.tool.parent.parent / "libexec/rocprofiler-compute/rocprof_compute_profile"
    folder.mkdir(parents=True)
    (folder / "profiler_base.py").write_text(source)
    machine.env["STAND_IN_VERSION"] = version
    name = "tiled-16.by-16-with-a-name-of-many-letters"
    script = 'printf "%s|" "$@" > seen'

    machine(
        "run", name, "--option", "measure_roofs=true", "--", "sh", "-c", script, "sh", "a b", "'"
    )

    assert (cli.folder / "seen").read_text() == "a b|'|"
    assert (machine.workloads / name / "pmc_perf.csv").is_file()
    assert "--no-roof" not in machine.calls[0]["argv"]


def test_a_results_folder_may_be_named_through_a_parent(machine):
    options = ("--profiler", "rocprof-compute", "--results", ".git/../results")
    machine("run", "a", *options, "--", "true", executable="profmatrix")
    assert ".." not in " ".join(machine.calls[0]["argv"])
