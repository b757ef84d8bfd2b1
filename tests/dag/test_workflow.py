"""The Snakefile under plain Snakemake, alone and as a module of a user's workflow."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import profmatrix
from projects import programs_in
from support import ROOT

MODULE = """
import profmatrix

rule all:
    input: "copy.parquet"

module profiling:
    snakefile: profmatrix.SNAKEFILE
    config: %s

use rule * from profiling as profiling_*

rule copy:
    input: "results/tables/comparisons.parquet"
    output: "copy.parquet"
    shell: "cp {input} {output}; echo 'user/x copy' >> log/starts"
"""
CONFIG = '{"campaign": "campaign.yaml", "results": "results"}'


def snakemake(project, *args, status=0):
    project.save()
    command = [Path(sys.executable).with_name("snakemake"), *args, "--cores", "2"]
    ended = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended.stdout + ended.stderr


def alone(project, *args):
    return snakemake(project, *args, "--configfile", "campaign.yaml", "-s", ROOT / "Snakefile")


def test_plain_snakemake_does_the_same_job(project):
    project.add_program("sort")

    assert "checkpoint plan" in alone(project, "-n")
    assert "digraph" in alone(project, "--dag")
    assert not project.cli.results.exists()

    assert "Report: " in alone(project)
    assert programs_in(project.starts()) == {"sort"}
    assert "Nothing to be done" in alone(project, "-n")
    assert "Nothing has changed" in project.campaign().stderr

    alone(project, "--report", "snakemake.html")
    assert "campaign.svg" in (project.folder / "snakemake.html").read_text()

    for name in ("tables/runs.parquet", "report.html"):
        (project.cli.results / name).unlink()
        alone(project)
        assert (project.cli.results / name).exists()
    assert not project.starts()


def test_a_users_rule_runs_again_when_a_build_changes_and_only_then(project):
    for name in ("v1", "v2"):
        project.config["builds"][name] = {"source": f"out/{name}", "command": "cp app {out}"}
    project.add_program("sort")
    project.write("Snakefile", MODULE % CONFIG)

    def run(*args):
        return snakemake(project, *args)

    run()
    assert programs_in(project.starts()) == {"sort", "copy"}
    assert "Nothing to be done" in run()

    project.write_app("out/v2/app", 3)
    planned = run("-n")
    assert "rule copy" in planned
    assert re.findall(r"wildcards: build=(\w+)", planned) == ["v2"]
    project.write_app("out/v2/app", 2)
    assert "Nothing to be done" in run("-n")

    project.write_app("out/v2/app", 3)
    run()
    assert programs_in(project.starts()) == {"sort", "copy"}

    # As in a restored cache, where Snakemake has only the files' times to go by.
    shutil.rmtree(project.folder / ".snakemake")
    project.write_app("out/v2/app", 4)
    run("--rerun-triggers", "mtime")
    assert programs_in(project.starts()) == {"sort", "copy"}


def test_a_module_without_a_campaign_is_refused(project):
    project.write("Snakefile", MODULE % "{}")

    assert "names no campaign" in snakemake(project, "-n", status=2)


def test_the_manuals_example_plots_from_the_tables(project):
    project.add_program("sort", repeats=8)
    manual = (ROOT / "docs/workflows.md").read_text()
    project.write("Snakefile", re.search(r"```snakemake\n(.*?)```", manual, re.DOTALL)[1])

    snakemake(project)

    assert "sort {}" in (project.folder / "ratios.svg").read_text()
    with profmatrix.open(project.cli.results) as database:
        for table, path in database.folder.table_files.items():
            assert database.rows(f"FROM '{path}'") == database.rows(f"FROM {table}") != []


def test_snakemakes_own_refusal_is_bad_usage(project):
    project.add_program("sort")

    errors = project.campaign("--", "--no-such-flag", status=2).stderr

    assert errors.endswith("Snakemake: unrecognized arguments: --no-such-flag\n")
