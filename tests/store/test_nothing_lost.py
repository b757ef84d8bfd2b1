"""Results go only where the user has asked for that, and are not hidden without a word."""

import json
import re
import shutil

import pytest

from profmatrix.campaign.direct import run_directly
from profmatrix.campaign.request import Request
from profmatrix.config.loader import load_campaign

TIMES = "real 1.00\nuser 1.00\nsys 0.00\n"
BAD_FILES = {
    "failed": "Command exited with non-zero status 127\n" + TIMES,
    "empty": '{"traceEvents": []}',
}


def builds(cli):
    return {row["build"] for row in cli.sql("FROM cells JOIN measurements USING (run_id)")}


def make_old(cli):
    for path in [*cli.results.glob("records/*.json"), *cli.results.glob("runs/*/run.json")]:
        path.write_text(re.sub(r'(_at": ")\d{4}', r"\g<1>2020", path.read_text()))


def measure(project, config, **changes):
    """Returns the record's note."""
    path = project.write(config, json.dumps({**project.config, **changes}))
    record_id = run_directly(Request(campaign=load_campaign(path), results=project.cli.results))
    return project.cli.sql(f"FROM campaigns WHERE record_id = '{record_id}'")[0]["note"]


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_import_never_replaces_a_good_one(project, kind):
    cli, bad = project.cli, project.write("bad", BAD_FILES[kind])
    cli.load("x", bad)
    cli.load("x", bad)
    (good,) = cli.load("x", project.write("good", TIMES))

    assert "x stays as it was" in cli("import", "x", bad, status=1).stderr
    assert [path.name for path in cli.results.glob("runs/*")] == [good.run_id]
    assert builds(cli) == {"x"}


def test_older_than_spares_imports_unless_they_are_named(project):
    cli, times = project.cli, project.write("times.txt", TIMES)
    cli.load("old", times)
    project.add_program("sort")
    measure(project, "campaign.yaml", imports={"listed": "times.txt"})
    make_old(cli)
    cli.load("new", times)

    assert "listed, old" in cli("clean", "--older-than", "30d").stderr
    assert builds(cli) == {"old", "listed", "new"}

    cli("clean", "old", "listed", "new", "--older-than", "30d")
    assert builds(cli) == {"new"}
    assert len(list(cli.results.glob("runs/*"))) == 1


def test_older_than_spares_every_campaign_that_was_found_current(project):
    project.add_program("sort")
    for name, build in dict(project.config["builds"]).items():
        for _ in range(2):
            make_old(project.cli)
            measure(project, f"{name}.yaml", builds={name: build})

    project.cli("clean", "--older-than", "30d")

    assert builds(project.cli) == {"v1", "v2"}


def test_a_config_that_takes_anothers_build_names_says_so(project):
    project.add_program("sort")
    assert measure(project, "first.yaml") is None
    assert measure(project, "first.yaml", repeats=1) is None

    said = project.campaign().stderr
    assert "campaign.yaml has taken the build names v1, v2 from first.yaml" in said

    project.starts()
    assert "from campaign.yaml" in measure(project, "first.yaml", repeats=1)
    assert not project.starts()
    assert "v1 was a build of first.yaml and of campaign.yaml" in project.cli("clean", "v1").stderr


def test_configs_of_one_name_differ_while_both_exist(project):
    project.add_program("sort")
    paths = {name: {"path": f"../out/{name}"} for name in project.config["builds"]}
    measure(project, "a/campaign.yaml", builds=paths)

    assert "from a/campaign.yaml" in measure(project, "b/campaign.yaml", builds=paths, repeats=1)
    shutil.rmtree(project.folder / "b")
    assert measure(project, "moved/campaign.yaml", builds=paths, repeats=3) is None


def test_run_and_import_say_whose_name_they_take(project):
    project.add_program("sort")
    project.measure()

    imported = project.cli("import", "v1", project.write("times.txt", TIMES))
    assert "taken the build name v1 from campaign.yaml" in imported.stderr
    run = project.cli("run", "v1", "--repeats", "1", "true")
    assert "from `profmatrix import`, whose results were removed" in run.stderr
