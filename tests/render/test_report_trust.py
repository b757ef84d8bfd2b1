"""What the report says of failures, commits and floors, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

import profmatrix
from profmatrix.render.outputs import render_all
from projects import commit, new_repository

SCRIPT = '#!/bin/sh\n# %s\ncat - "$1" > "$2/copy" && cat "$2/copy" && echo %s\n'


def report_of(project):
    project.measure()
    with profmatrix.open(project.cli.results) as database:
        render_all(database)
        return database.folder.report


def test_failures_are_those_of_the_configs_builds_and_each_is_named(visit, project):
    for name in ("twin", "other-twin", "dropped"):
        project.write(f"out/{name}/app", f"#!/bin/sh\necho {name[-4:]} >&2; exit 7\n", True)
        project.config["builds"][name] = {"path": f"out/{name}"}
    project.config["builds"]["unbuilt"] = {"source": "out/v1", "command": "false"}
    project.add_program("sort")
    first = visit(report_of(project))
    expect(first.locator("#overview .failure h3")).to_have_count(4)

    del project.config["builds"]["unbuilt"], project.config["builds"]["dropped"]
    report = report_of(project)
    assert "unbuilt" not in report.read_text()
    page = visit(report)
    expect(page.locator("h1")).not_to_contain_text("build failed")
    expect(page.locator("#overview table")).not_to_contain_text("dropped")
    failures = page.locator("#overview .failure h3")
    expect(failures).to_have_text([re.compile("^twin · sort"), re.compile("^other-twin · sort")])
    failures.last.get_by_role("link").click()
    expect(page.locator("#view")).to_contain_text("A run of build other-twin.")
    page.go_back()
    page.locator(".card", has_text="other-twin").click()
    expect(page.locator("#view .failure h3")).to_contain_text("other-twin · sort")


def test_to_do_it_again_has_the_measured_commit_and_works_when_pasted(visit, project):
    repository = new_repository(project.folder / "repo")
    first, second, _ = (commit(repository, f"Say {n}", app=SCRIPT % (n, n)) for n in "abc")
    build = {"git": "repo", "command": "install app {out}"}
    project.config["builds"] = {"old": build | {"rev": first}, "new": build | {"rev": second}}
    project.add_program(
        "say",
        "{build}/app '{tmp}/a file' {tmp}",
        setup=". ./settings",
        cwd="{tmp}",
        prepare="echo $WORD $WHEN > {tmp}/'a file'; cd /",
        stdin="typed",
        env={"WORD": "it's ready"},
    )
    project.write("typed", "typed\n")
    project.write("settings", "export WHEN=now\n")
    project.measure()
    # The name `old` passes to another commit, and `new` stays from the earlier campaign.
    project.config["builds"] = {"old": build | {"rev": "HEAD"}, "next": build | {"rev": first}}

    page = visit(report_of(project), "#cells?cells.filter=new")
    page.locator("[data-key=cells]").get_by_role("link").click()
    recipes = page.locator("pre.recipe")
    expect(recipes).to_contain_text([first, second])
    expect(page.locator("#view .failure")).to_have_count(0)
    for text, word in zip(recipes.all_inner_texts(), "ab", strict=True):
        scratch = {"PATH": "/usr/bin:/bin", "TMPDIR": str(project.folder)}
        pasted = subprocess.run(["sh", "-e"], input=text.encode(), capture_output=True, env=scratch)
        assert pasted.stdout.decode() == f"typed\nit's ready now\n{word}\n", pasted.stderr


def stacks_run(results, costs):
    stacks = [{"metric": "Ir", "frames": list(path), "value": v} for path, v in costs.items()]
    total = {"round": 0, "metric": "Ir", "value": sum(costs.values()), "exact": True}
    return results.run(
        "callgrind", {"stacks": stacks, "measurements": [total]}, primary_metric="Ir"
    )


@pytest.mark.parametrize("depth", [120, 3000])
def test_a_deep_flame_graph_keeps_the_caller_that_changed(visit, results, depth):
    outer, inner = ([f"{side}{n}" for n in range(depth)] for side in ("outer", "inner"))

    def side(cost, last):
        callers = {"steady": 1000, "guilty": cost, last: 500}
        return stacks_run(results, {(*outer, f, *inner, "hash"): v for f, v in callers.items()})

    results.campaign([("deep", {}, (side(1000, "retired"), side(3000, "recruit")))])
    page = visit(results.render())
    page.locator(".card").click()
    frames = page.locator(".flame button")
    expect(frames.filter(has_text="guilty")).to_have_text("guilty +200%")
    expect(frames.filter(has_text="hash")).to_have_text(["hash +200%", "hash new", "hash +0%"])
    expect(frames.nth(3)).to_have_text(f"… {depth - 6:,} frames +80%")
    expect(page.get_by_text("they are gone: retired")).to_be_visible()
    assert page.locator(".flame").bounding_box()["height"] < 400


def test_a_wide_flame_graph_keeps_a_light_frame_that_changed(visit, results):
    def side(cost):
        steady = {("main", f"steady{n}"): 1000 for n in range(1600)}
        return stacks_run(results, steady | {("main", "light"): cost})

    results.campaign([("wide", {}, (side(100), side(900)))])
    assert '[2,"light",100.0,900.0]' in results.render().read_text()


def test_history_shows_each_commit_and_those_that_did_not_build(visit, results):
    def entry(number, subject, **more):
        facts = {"commit_order": number, "committed_at": f"2031-05-0{number} 12:00:00"}
        return {"commit": str(number) * 40, "subject": subject, **facts, **more}

    commits = {"c1": entry(1, "Start"), "c2": entry(2, "Tidy"), "c4": entry(4, "Mend the build")}
    commits["c3"] = entry(3, "Use <b>lists</b>", status="failed", message="no")
    for name, time in (("c2", 1e8), ("c4", 1.3e8)):
        pair = results.timed_pair(1e8, time, code=("c1", name))
        results.campaign([("sort", {}, pair)], builds=("c1", name), entries=commits)
    page = visit(results.render(), "#history")

    expect(page.locator("#view .verdict")).to_contain_text(
        re.compile(r"1\.300×Slower from one of.*Use <b>lists</b>.*did not build.*Mend the build")
    )
    expect(page.locator("#view tbody tr")).to_have_text(
        [
            re.compile("c1.*Start2031-05-01"),
            re.compile("c2.*Tidy2031-05-02"),
            re.compile("c3.*did not buildUse <b>lists</b>2031-05-03$"),
            re.compile(r"c4.*slower 1\.300×Mend the build2031-05-041\.300×1\.300–1\.300"),
        ]
    )
    expect(page.locator(".chart svg .hole")).to_have_count(1)


def test_a_floor_that_decided_is_named_and_notes_show_code_as_code(visit, results):
    said = [{"kind": "warning", "message": "raise `budget` for <i>List`1</i> and Set`1"}]
    results.build("noted", results.run("time", {"findings": said}))
    skipped = results.run("perf", {}, status="skipped", message="try `apt install <perf>`")
    results.build("skipped", skipped)
    pairs = {"brief": results.timed_pair(5e5, 5.5e5), "long": results.timed_pair(5e8, 5.5e8)}
    results.campaign([(name, {}, pair) for name, pair in pairs.items()])
    page = visit(results.render())

    expect(page.locator(".note code")).to_have_text("apt install <perf>")
    expect(page.locator(".card", has_text="long")).not_to_contain_text("floor")
    card = page.locator(".card", has_text="brief")
    expect(card).to_contain_text(re.compile("unchanged.*floor decided.* 2%.*under 0.1 ms", re.S))
    card.click()
    expect(page.locator("#view .verdict")).to_contain_text("floor 20.0%")
    expect(page.locator("[data-key=metrics]")).to_contain_text("unchanged by a floor")
    page.evaluate("location.hash = '#build?name=noted'")
    expect(page.locator("#view .note")).to_contain_text("raise budget for <i>List`1</i> and Set`1")
