"""The gate around a whole campaign: what is measured again, and what is missed."""

import shutil

import pytest

import profmatrix
from profmatrix.campaign.request import Request
from profmatrix.cli.outcome import print_outcome
from profmatrix.config.loader import load_campaign
from profmatrix.errors import InputError
from projects import commit, git, new_repository


@pytest.fixture
def gate(project, capsys):
    """Measures under the gate, without Snakemake: the exit status, stdout and stderr."""

    def run(output_format="table", **asked):
        asked = {"gate": "lenient", **asked}
        project.measure(**asked)
        request = Request(
            campaign=load_campaign(project.save()), results=project.cli.results, **asked
        )
        (last,) = project.cli.sql("SELECT max(record_id) AS id FROM campaigns")
        return print_outcome(request, last["id"], output_format), *capsys.readouterr()

    return run


def printing(project, before, after, **keys):
    """A gate on a printed figure alone, which no clock disturbs. `n` counts a side's starts."""
    for build, value in (("v1", before), ("v2", after)):
        count = f'echo >> "$STARTS.{build}"; n=$(wc -l < "$STARTS.{build}")'
        project.write(f"out/{build}/job", f"#!/bin/sh\n{count}\necho {value}\n", executable=True)
    keys = {"gate": {"cost": "5%"}, "repeats": 6, **keys}
    project.add_program("job", "{build}/job", metrics={"cost": {"regex": "[0-9]+"}}, **keys)


def attempts(project):
    query = """SELECT rounds, alpha, details ->> 'attempt' AS attempt
        FROM cells JOIN runs USING (run_id) WHERE build = 'v2'"""
    return tuple(project.cli.sql(query)[0].values())


def test_an_open_result_is_measured_again_only_under_the_gate(project, gate):
    printing(project, 100, "$((n < 9 ? 80 + n % 2 * 40 : 200))")
    project.measure()
    project.measure()
    assert attempts(project) == (6, 0.05, None)

    assert gate()[0] == 3
    rounds, alpha, attempt = attempts(project)
    assert (rounds >= 12, alpha, attempt) == (True, 0.05 / 4, "2")

    runs = set(project.cli.results.glob("runs/*"))
    assert gate()[0] == 3
    assert set(project.cli.results.glob("runs/*")) == runs


def test_a_stored_run_is_judged_by_todays_gate(project, gate):
    printing(project, 100, "$((103 + n % 2))")
    assert gate()[0] == 0
    runs = set(project.cli.results.glob("runs/*"))

    project.config["programs"]["job"]["gate"] = {"cost": "1%"}

    assert gate()[0] == 3
    assert set(project.cli.results.glob("runs/*")) == runs


def test_too_few_repeats_stay_unjudged_however_often_it_is_asked(project, gate):
    printing(project, 100, 400, repeats=3)
    assert [gate()[0], gate()[0]] == [4, 4]


def test_a_lone_build_cannot_be_judged(project, gate):
    del project.config["builds"]["v2"]
    project.add_program("p")

    status, _, errors = gate()

    assert status == 4
    assert "there is no build to compare with v1" in errors


def test_a_cell_without_rows_cannot_be_judged_unless_it_is_left_out(project, gate):
    if shutil.which("operf"):
        pytest.skip("OProfile is installed")
    printing(project, 100, 100)
    project.add_program("blind", profilers=["oprofile"])

    status, printed, _ = gate("md")

    assert status == 4
    assert "\n- oprofile was skipped" in printed
    assert "\n- not judged: blind in v2: nothing was measured" in printed
    assert gate(only=["job"])[0] == 0
    assert gate(only=["blind"])[0] == 4


def test_a_baseline_that_fails_fails_the_gate_and_the_markdown_says_why(project, gate):
    project.config["builds"]["v1"] = {"source": "out", "command": "echo no compiler; exit 1"}
    project.add_program("p")

    status, printed, _ = gate("md")

    assert status == 1
    assert "no compiler" in printed


def test_a_configs_gate_may_name_what_only_some_programs_have(project):
    printing(project, 100, 100, gate=None)
    project.add_program("plain")
    project.config["gate"] = {"cost": "5%", "wall_ns": None, "typo": 0.1}

    campaign = load_campaign(project.save())

    assert campaign.gate_of("plain") == {"cost": 0.05, "wall_ns": 0.02, "typo": 0.1}
    assert [program.gate_optional for program in campaign.programs.values()] == [(), ("cost",)]


@pytest.mark.parametrize("given", [{}, {"wall_ns": "3"}, {"wall_ns": "fast"}, [{"a": 1}]])
def test_a_bad_gate_is_refused_with_its_line(project, given):
    project.add_program("p", gate=given)
    with pytest.raises(InputError) as refusal:
        load_campaign(project.save())
    assert refusal.value.place > 1


def test_plain_snakemake_gates_a_result_that_it_has_passed_before(project):
    printing(project, 100, 200)
    project.save()
    snakefile = ["--snakefile", profmatrix.SNAKEFILE, "--cores", "1"]
    common = [*snakefile, "--config", "campaign=campaign.yaml"]

    project.cli(*common, executable="snakemake")
    printed = project.cli(*common, "fail_on_regression=True", executable="snakemake", status=1)

    assert "Gate failed: 1 regressed" in printed.stdout


def test_a_pull_request_is_built_from_its_merge_base_and_reads_the_configs_files(project):
    repository = new_repository(project.folder / "repo")
    fork = commit(repository, "First", cost_txt="1")
    commit(repository, "Later on main", cost_txt="5")
    git(repository, "checkout", "-b", "work", fork)
    head = commit(repository, "On the branch", cost_txt="2")
    (repository / "cost.txt").write_text("3")
    project.write("data/zeros", "00\n")
    project.config["builds"] = {"main": {"git": "repo", "rev": "main"}, "work": {"git": "repo"}}
    command, metrics = "cat {build}/cost.txt {config}/data/zeros", {"cost": {"regex": "[0-9]+"}}
    project.add_program("p", command, cwd="{build}", metrics=metrics, gate="cost", repeats=6)

    options = ("--rev", "main=main...HEAD", "--strict", "--format", "md")
    printed = project.campaign(*options, status=3).stdout

    assert [row["commit"] for row in project.cli.sql("FROM builds")] == [fork, head]
    assert "| 100 | 200 |" in printed
    assert "leaves out the uncommitted changes to cost.txt" in printed
    assert "Did you mean main?" in project.campaign("--rev", "mian=HEAD", status=2).stderr


@pytest.mark.parametrize(("baseline", "status"), [("1,200 MB/s", 4), ("no rate yet", 0)])
def test_a_baselines_refused_number_is_not_an_added_metric(project, baseline, status):
    project.write("out/v1/said", baseline)
    project.write("out/v2/said", "900 MB/s")
    metrics = {"rate": {"regex": "([0-9.]+) MB/s", "higher_is_better": True}}
    project.add_program("p", "cat {build}/said", metrics=metrics, repeats=8, threshold=0.9)
    project.measure()

    project.cli("compare", "v1", "v2", "--fail-on-regression", status=status)
