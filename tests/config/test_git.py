"""Merge bases, advice on a missing commit, and uncommitted changes."""

import pytest

from profmatrix.config.git import commit_id, uncommitted_files
from profmatrix.errors import InputError
from projects import commit, git, new_repository


@pytest.fixture
def forked(tmp_path):
    """A clone whose branch left main one commit ago, and the commit where it left."""
    origin = new_repository(tmp_path / "origin")
    fork = commit(origin, "First", a_c="1")
    commit(origin, "Later on main")
    git(tmp_path, "clone", origin, "clone")
    git(tmp_path / "clone", "checkout", "-b", "work", fork)
    git(tmp_path / "clone", "branch", "-D", "main")
    commit(tmp_path / "clone", "On the branch")
    return tmp_path / "clone", fork


def test_three_dots_are_the_merge_base(forked):
    clone, fork = forked
    assert commit_id(clone, "origin/main...HEAD") == commit_id(clone, "origin/main...") == fork


@pytest.mark.parametrize(
    ("rev", "advice"),
    [
        ("main", "Did you mean origin/main?"),
        ("main~1...HEAD", "Did you mean origin/main~1?"),
        ("origin/dev", "git fetch origin dev:refs/remotes/origin/dev"),
        ("origin/main..HEAD", "three dots"),
    ],
)
def test_advice_on_a_missing_commit_can_be_followed(forked, rev, advice):
    with pytest.raises(InputError) as refusal:
        commit_id(forked[0], rev)
    assert advice in refusal.value.hint
    assert "origin/origin" not in str(refusal.value)


def test_uncommitted_changes_matter_only_where_head_is_built(forked):
    clone, fork = forked
    head = commit_id(clone, "HEAD")
    (clone / "untracked").touch()
    assert uncommitted_files(clone, [head]) == []

    (clone / "a.c").write_text("2")

    assert uncommitted_files(clone, [head]) == [clone / "a.c"]
    assert uncommitted_files(clone, [fork]) == []
