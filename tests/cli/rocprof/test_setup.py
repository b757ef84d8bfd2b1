"""`setup` with real environments and real git, fed from local files only."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from profmatrix.profilers.rocprof_compute import installation, setting_up


@pytest.fixture
def offline(machine):
    """The only packages to be had are empty ones called pandas, at versions 2 and 3."""
    wheels = machine.cli.folder / "wheels"
    wheels.mkdir()
    for version in ("2.0", "3.0"):
        info = f"pandas-{version}.dist-info"
        with zipfile.ZipFile(wheels / f"pandas-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pandas.py", f"print({version})")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: pandas\nVersion: {version}\n"
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{info}/RECORD", "")
    requirements = machine.tool.parent.parent / "libexec/rocprofiler-compute/requirements.txt"
    requirements.parent.mkdir(parents=True)
    requirements.write_text(f"--no-index\n--find-links {wheels}\npandas\n")
    machine.env |= {"HOME": str(machine.cli.folder / "home"), "GIT_ALLOW_PROTOCOL": "file"}
    return requirements


def test_a_system_install_gets_an_environment_that_later_calls_use(machine, offline):
    assert "3.4.0 is ready" in machine("setup").stdout

    python = machine.cli.folder / ".ck-rocprof-venv" / "bin" / "python"
    assert subprocess.check_output([python, "-c", "import pandas"], text=True) == "2.0\n"
    assert machine.workloads.is_dir()
    assert "up to date" in machine("setup").stderr
    machine("run", "base", "true")
    assert machine.calls[0]["python"] == str(python)


def test_a_failed_install_is_not_taken_for_done(machine, offline):
    offline.write_text(offline.read_text() + "pandas>=3\n")
    assert "installing the requirements failed" in machine("setup", status=2).stderr
    assert not installation.is_set_up(machine.cli.folder / ".ck-rocprof-venv")


def test_the_tool_is_installed_from_git(machine, offline):
    repository = machine.cli.folder / "repository"
    project = repository / "projects" / "rocprofiler-compute"
    (project / "src").mkdir(parents=True)
    shutil.copy(machine.tool, project / "src")
    shutil.copy(offline, project)
    git = ["git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add"], ["tag", "v1"]):
        subprocess.run([*git, *arguments], check=True)
    machine.env["CK_ROCPROF_BIN"] = str(
        Path(machine.env["HOME"]) / ".local/rocprofiler-compute/3.4.0/bin/rocprof-compute"
    )

    assert "fetching" in machine("setup", "--git", repository, "--rev", "v2", status=2).stderr
    assert str(machine.tool) in machine("setup", "--git", repository, "--rev", "v1").stdout
    again = machine("setup", "--git", repository, "--rev", "v1").stderr
    assert "already there" in again
    assert "up to date" in again
    machine("run", "base", "true")
    assert machine.calls[0]["python"] == str(machine.tool.parent.parent / "venv/bin/python")


def test_someone_elses_folder_is_not_made_an_environment(machine, offline):
    machine.env["CK_PROFILE_VENV"] = "wheels"
    assert "holds other things" in machine("setup", status=2).stderr


def test_without_uv_pip_does_it(machine, offline, monkeypatch):
    monkeypatch.setenv("PATH", str(machine.cli.folder))
    venv = machine.cli.folder / "venv"
    setting_up.prepare_environment(machine.tool, offline, venv, print)
    assert b"3.4.0" in subprocess.check_output([venv / "bin" / "rocprof-compute", "--version"])


def test_a_missing_gpu_driver_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "GPU_DEVICE", tmp_path / "kfd")
    assert "no AMD GPU driver" in installation.gpu_access_problem()
    (tmp_path / "kfd").touch()
    assert installation.gpu_access_problem() is None
    monkeypatch.setattr("os.access", lambda *_: False)
    assert "video,render" in installation.gpu_access_problem()
