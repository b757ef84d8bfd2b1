"""A home folder that cannot be written costs nothing."""

import os

import pytest


@pytest.fixture
def homeless(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "tmp").mkdir()
    unset = {"XDG_CACHE_HOME": "", "PROFMATRIX_CACHE": ""}
    return {**unset, "HOME": str(tmp_path / "file/home"), "TMPDIR": str(tmp_path / "tmp")}


def test_all_processes_share_one_stand_in_that_programs_do_not_see(project, homeless):
    project.add_program("caches", 'sh -c "echo [$XDG_CACHE_HOME] [$PROFMATRIX_CACHE]"')

    assert "caches" in project.campaign(env=homeless).stdout
    made = (project.cli.results / "results.duckdb").stat().st_mtime_ns
    project.cli("list", env=homeless)

    assert (project.cli.results / "results.duckdb").stat().st_mtime_ns == made
    assert {path.read_text() for path in project.cli.results.glob("runs/*/stdout")} == {"[] []\n"}
    assert [path.name for path in project.folder.glob("tmp/*")] == [f"profmatrix-{os.geteuid()}"]


def test_a_stand_in_that_others_can_write_is_refused(cli, homeless):
    stand_in = cli.folder / "tmp" / f"profmatrix-{os.geteuid()}"
    stand_in.mkdir()
    stand_in.chmod(0o777)

    assert "not yours alone" in cli("run", "x", "true", env=homeless, status=2).stderr
    assert not list(stand_in.iterdir())
