"""The manual's links lead somewhere, and its commands do what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from projects import commit, git, new_repository
from support import ROOT, require_profiler

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MAKEFILE = "$(OUT)/sort: sort.c\n\t$(CC) -O1 -g -o $@ sort.c\n"
PROGRAM = r"""
#include <stdio.h>
__attribute__((noinline)) static void compare_keys(void) {
    for (volatile int i = 0; i < %d; i++);
}
int main(void) { compare_keys(); puts("sorted"); }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def shell(command, folder, **env):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    inherited = {k: v for k, v in os.environ.items() if k != "PROFMATRIX_RESULTS"}
    return subprocess.run(
        ["sh", "-ec", command],
        cwd=folder,
        env={**inherited, "PATH": path, **env},
        capture_output=True,
        text=True,
    )


def test_every_link_leads_to_a_file_and_a_heading():
    broken, reached = [], {PAGES[0]}
    for page in PAGES:
        for target in re.findall(r"\]\(((?!https?:)[^)\s]+)\)", prose(page)):
            name, _, anchor = target.partition("#")
            reached.add(file := (page.parent / name).resolve() if name else page)
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {target}")
    assert not broken
    assert not set(PAGES) - reached


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_readmes_first_command_names_a_slower_side(tmp_path):
    require_profiler("callgrind")
    (tmp_path / "data").write_text("".join(f"{n * n % 9973:b}\n" for n in range(5000)))

    ended = shell(blocks("README.md", "sh")[0], tmp_path)

    assert ended.returncode == 0, ended.stderr
    assert "regressed" in ended.stdout


def test_the_worked_example_follows_from_its_rounds():
    from profmatrix.stats.paired import paired_estimate

    text = (ROOT / "docs/verdicts.md").read_text()
    before, after = (
        [float(cell) for cell in re.search(rf"\| {side}, ms \|(.*)\|", text)[1].split("|")]
        for side in ("v1", "v2")
    )
    found = paired_estimate(before, after, 0.05)

    assert f"{found.ratio:.3f}×  {found.low:.3f}–{found.high:.3f}" in text


@pytest.mark.parametrize(("steps", "status"), [(1_000_000, 0), (8_000_000, 3)])
def test_the_ci_job_passes_a_harmless_branch_and_fails_a_slow_one(tmp_path, steps, status):
    require_profiler("callgrind")
    config, job = blocks("docs/gate.md", "yaml")[:2]
    origin, clone, summary = new_repository(tmp_path / "origin"), tmp_path / "ci", tmp_path / "md"
    files = {"Makefile": MAKEFILE, "sort_c": PROGRAM % 1_000_000, "perf_yaml": config}
    commit(origin, "Start", **files)
    git(tmp_path, "clone", origin, clone)
    commit(origin, "Someone else's speed-up", sort_c=PROGRAM % 10)
    git(clone, "fetch")
    commit(clone, "The branch", sort_c=PROGRAM % steps, notes_txt="")
    runs = [step.get("run", "") for step in YAML().load(job)["performance"]["steps"]]
    campaign, clean = (run for run in runs if run.startswith("profmatrix"))

    ended = shell(campaign, clone, GITHUB_BASE_REF="main", GITHUB_STEP_SUMMARY=str(summary))

    assert ended.returncode == status, ended.stderr
    assert ("compare_keys" in summary.read_text().replace("\\", "")) == bool(status)
    assert shell(clean, clone).returncode == 0
    assert (clone / "results/report.html").exists()
