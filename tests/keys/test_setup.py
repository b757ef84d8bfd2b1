"""`setup`: shell lines in whose environment builds and programs run."""

import os
import shutil
import venv

import pytest

from profmatrix.config.loader import load_campaign
from profmatrix.errors import InputError
from profmatrix.measure.setup import Setups


def outputs(project):
    cells = project.cli.sql("FROM cells ORDER BY build, program, params")
    runs = project.cli.results / "runs"
    return [(runs / cell["run_id"] / "stdout").read_text().strip() for cell in cells]


def shell(script):
    return ["sh", "-c", f'{script}; exec "$0" >/dev/null', "{build}/app"]


def test_the_config_a_build_and_a_program_each_add_theirs_once(project, monkeypatch):
    monkeypatch.setenv("GONE", "here")
    project.config["setup"] = ["export A=config", "unset GONE", "ulimit -s 4321"]
    project.config["builds"]["v2"]["setup"] = "export A=$A,v2"
    own = "export A=$A,{word}; echo >>{config}/log/setups; echo noise"
    command = shell("echo $A $GONE $(ulimit -s)")
    project.add_program("p", command, setup=own, params={"word": ["x y"], "n": [1, 2]})
    project.config["programs"]["p"]["setup"] = own.replace("$A,", '"$A",')

    project.measure()

    assert outputs(project) == ["config,x y 4321"] * 2 + ["config,v2,x y 4321"] * 2
    assert (project.folder / "log/setups").read_text() == "\n" * 2


def test_what_it_makes_counts_and_the_shells_own_path_does_not(project, monkeypatch):
    project.write("env.sh", "export MY_SIZE=1 PATH=$PWD/bin:$PATH\n")
    project.add_program("p", setup="source env.sh")
    project.add_program("other")
    project.measure()

    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/nowhere")
    assert not project.measure()

    project.write("env.sh", "export MY_SIZE=2 PATH=$PWD/bin:$PATH\n")
    (row,) = project.cli.json("campaign", "--dry-run")
    assert (row["program"], "its `setup`" in row["why"]) == ("p", True)


@pytest.mark.skipif(not shutil.which("modulecmd"), reason="Environment Modules is not installed")
def test_modules_choose_each_builds_compiler_and_the_programs_tools(project):
    for version in "12":
        project.write(f"opt/{version}/mycc", f"#!/bin/sh\necho made by {version} >$1\n", True)
        project.write(f"opt/{version}/show", f"#!/bin/sh\necho $(cat $1), run by {version}\n", True)
        path = project.folder / "opt" / version
        project.write(f"modules/tools/{version}", f"#%Module\nprepend-path PATH {path}\n")
    project.write("src/main.c", "")
    project.config["setup"] = "module use {config}/modules"
    build = {"source": "src", "command": "mycc {out}/made", "params": {"version": [1, 2]}}
    project.config["builds"] = {"b": {**build, "setup": "module load tools/{version}"}}
    project.add_program("p", "show {build}/made")

    project.campaign()
    assert outputs(project) == ["made by 1, run by 1", "made by 2, run by 2"]
    assert "Nothing has changed" in project.campaign().stderr

    project.write("modules/tools/2", f"#%Module\nprepend-path PATH {project.folder}/opt/1\n")
    project.measure()
    assert outputs(project) == ["made by 1, run by 1"] * 2


def test_a_virtual_environment_of_each_build(project):
    for name in project.config["builds"]:
        venv.create(project.folder / "out" / name / "venv", symlinks=True)
    script = "import sys; print(sys.prefix.split('/')[-2])"
    project.add_program("p", ["python", "-c", script], setup="source {build}/venv/bin/activate")
    project.measure()
    assert outputs(project) == ["v1", "v2"]


def test_a_failure_shows_its_output_and_spares_the_rest(project):
    project.write("src/main.c", "")
    lines = "echo no such compiler >&2\nfalse\ntrue"
    project.config["builds"]["made"] = {"source": "src", "command": "true", "setup": lines}
    project.add_program("broken", "only-after-setup", setup="echo no such tool; exit 3")
    project.add_program("fine")

    ended = project.campaign(status=1)

    assert "its `setup` exited with status 1:\nno such compiler" in ended.stderr.replace("  ", "")
    assert "`setup` exited with status 3" in ended.stderr
    assert "no such tool" in ended.stderr
    assert {program for _, program in project.starts()} == {"fine"}


def test_a_sourced_file_may_fail_along_the_way_but_must_return(tmp_path):
    (tmp_path / "lax.sh").write_text("false\nexport TEXT='a\nb=c'\n")
    setups = Setups(os.environ)
    assert setups.prepared([". ./lax.sh"], tmp_path).changes == {"TEXT": "a\nb=c"}
    assert "status 1" in setups.prepared(["false && export A=1", "true"], tmp_path).failure
    assert "missing.sh" in setups.prepared([". ./missing.sh"], tmp_path).output
    assert "ended its shell" in setups.prepared(["exit 0"], tmp_path).failure


def test_it_may_bring_the_profiler(project, tmp_path):
    if not (strace := shutil.which("strace")):
        pytest.skip("strace is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/strace").symlink_to(strace)
    project.add_program("p", setup="export PATH={config}/bin:$PATH", profilers=["strace"])
    project.measure()
    for run in project.cli.sql("SELECT details ->> 'tool_command' AS command FROM runs"):
        assert run["command"].startswith(f"{tmp_path}/bin/strace ")


def test_an_unknown_placeholder_is_refused(project):
    project.add_program("p", setup="cd {tmp}")
    with pytest.raises(InputError, match=r"campaign.yaml:\d+: .* uses \{tmp\}"):
        load_campaign(project.save())
