"""Where the commits that a config builds may not be what its user has in mind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from profmatrix.config import git
from profmatrix.config.model import ResolvedBuild

_MOST_NAMED = 3


def commit_notes(builds: Mapping[str, ResolvedBuild], baseline: str, config: Path) -> Iterator[str]:
    by_repository: dict[str, dict[str, str]] = defaultdict(dict)
    for name, build in builds.items():
        if build.git and build.commit:
            by_repository[build.git][build.commit.id] = name
    for repository, names in by_repository.items():
        changed = git.uncommitted_files(Path(repository), names)
        if files := [path.name for path in changed if path != config.resolve()]:
            more = f" and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
            yield (
                f"build {names[git.commit_id(Path(repository), 'HEAD')]} is made from HEAD, and "
                f"leaves out the uncommitted changes to {', '.join(files[:_MOST_NAMED])}{more}: "
                "commit them, or build with `source` in place of `git`"
            )
    first = builds.get(baseline)
    for name, build in builds.items():
        if first and build.commit and name != baseline and _recipe(build) == _recipe(first):
            yield f"builds {baseline} and {name} are the same commit, {build.commit.id[:10]}"


def _recipe(build: ResolvedBuild) -> dict[str, object]:
    return build.model_dump(exclude={"rev", "revs", "series", "entry"})
