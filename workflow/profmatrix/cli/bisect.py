"""profmatrix bisect"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import default_config, format_option, note, open_results, results_option
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.store.database import Row

_CULPRIT_FINDERS = ("callgrind", "perf-record")


class _Trials:
    """Small campaigns of two commits each, built as the config's first `git` build is."""

    def __init__(self, config: Path, program: str, results: Path) -> None:
        from profmatrix.campaign.request import Request
        from profmatrix.config.loader import load_campaign

        campaign = load_campaign(config)
        self._request = Request(campaign=campaign, results=results.resolve(), only=[program])
        recipes = [build for build in campaign.builds.values() if build.git]
        if not recipes:
            hint = 'Add one: main: {git: ., command: "make OUT={out}"}'
            raise InputError("bisect needs a git build, to know how to build", config, hint=hint)
        self._recipe = recipes[0]
        self.repository = Path(self._recipe.git or "")
        self._name = program
        self._program = campaign.programs[program]

    def keep_only(self, params: str) -> None:
        values = {name: [value] for name, value in json.loads(params).items()}
        self._program = self._program.model_copy(update={"params": values, "exclude": []})

    def culprit_profilers(self) -> dict[str, dict]:
        """The program's own, and one that knows functions unless those run only once."""
        from profmatrix.config.options import known_profiler
        from profmatrix.measure.session import located
        from profmatrix.profilers.common.base import Tool

        own = self._program.profilers or {}
        if any(not (p := known_profiler(name)).in_rounds or p.uses_gpu for name in own):
            return own
        usable = [n for n in _CULPRIT_FINDERS if isinstance(located(known_profiler(n)), Tool)]
        return {**own, **{name: {} for name in usable[:1]}}

    def wall_times(self, good: str, other: str, profilers: dict | None = None) -> list[Row]:
        """A row for each cell that got a verdict; InputError says why none did."""
        from profmatrix.campaign.direct import run_directly
        from profmatrix.config import git

        builds = {
            f"bisect-{commit[:10]}": self._recipe.model_copy(
                update={"commit": git.resolve(self.repository, commit)}
            )
            for commit in (good, other)
        }
        program = self._program.model_copy(update={"profilers": {"time": {}, **(profilers or {})}})
        settings = {"builds": builds, "baseline": next(iter(builds)), "imports": {}}
        campaign = self._request.campaign.model_copy(
            update={**settings, "name": f"bisect {self._name}", "programs": {self._name: program}}
        )
        values = {"id": run_directly(self._request.model_copy(update={"campaign": campaign}))}
        with open_results(self._request.results) as database:
            for build in database.rows(_FAILED_BUILDS, values):
                raise _NoVerdict(f"{build['commit'][:10]} does not build: {build['message']}")
            rows = database.rows(_WALL_TIMES, values)
        if judged := [row for row in rows if row["verdict"] and row["ratio"]]:
            return judged
        raise _NoVerdict(f"{other[:10]} gets no verdict: {rows[0]['note'] if rows else 'no runs'}")


class _NoVerdict(InputError):
    pass


_FAILED_BUILDS = "FROM builds WHERE record_id = $id AND status <> 'ok'"
_WALL_TIMES = "FROM comparisons WHERE record_id = $id AND is_headline ORDER BY rowid"


@click.command("bisect")
@click.argument("program")
@click.argument("good")
@click.argument("bad")
@click.option("--config", type=click.Path(path_type=Path), help="Default: campaign.yaml.")
@results_option
@format_option
def command(
    program: str, good: str, bad: str, config: Path | None, results: Path, output_format: str
) -> int:
    """Find the commit between GOOD and BAD that made PROGRAM slower, and the function to blame.

    Exits with 1 if BAD is not slower, or if no one step explains it.
    """
    from profmatrix.campaign.bisection import narrow
    from profmatrix.config import git

    trials = _Trials(config or default_config(), program, results)
    commits = git.commits_between(trials.repository, good, bad)
    note(f"{len(commits) - 1} commits: about {math.ceil(math.log2(len(commits))) + 2} builds")
    try:
        ends = trials.wall_times(commits[0], commits[-1])
    except _NoVerdict as reason:
        note(str(reason))
        return 1
    worst = max(ends, key=lambda row: (row["verdict"] == "regressed", row["ratio"]))
    note(f"{bad} against {good}: {_described(worst)}")
    if worst["verdict"] != "regressed":
        note("That is no regression, so there is nothing to find.")
        return 1
    trials.keep_only(worst["params"])

    def is_bad(commit: str) -> bool | None:
        try:
            row = trials.wall_times(commits[0], commit)[0]
        except InputError as reason:
            if reason.path is None and not isinstance(reason, _NoVerdict):
                raise
            note(f"{commit[:10]}: skipped: {reason.cause.partition('. The end')[0]}")
            return None
        # Nearer to which end? That holds even where the threshold cannot be settled.
        is_slow = bool(row["ratio"] > math.sqrt(worst["ratio"]))
        note(f"{commit[:10]}: {'bad' if is_slow else 'good'}, {_described(row)}")
        return is_slow

    last_good, *skipped, first_bad = narrow(commits, is_bad)
    step = trials.wall_times(last_good, first_bad, trials.culprit_profilers())[0]
    subject = git.resolve(trials.repository, first_bad).subject
    found = {"commit": first_bad, "subject": subject, "last_good": last_good}
    _print_result({**step, **found, "skipped": " ".join(skipped)}, output_format)
    if skipped:
        note(f"note: it may also be one that was skipped: {', '.join(c[:10] for c in skipped)}")
    if step["verdict"] != "regressed":
        note("This step alone is no clear regression: the slowdown may be spread over commits.")
        return 1
    return 0


def _described(row: Row) -> str:
    from profmatrix.render.names import params_label
    from profmatrix.render.units import ratio

    return f"{ratio(row['ratio'])} {row['verdict']} {params_label(row['params'])}".rstrip()


def _print_result(row: dict[str, Any], output_format: str) -> None:
    from profmatrix.render.tables import Column, print_table

    extra = "program params last_good skipped ci_low ci_high culprit_share culprit_source"
    columns = [
        Column("commit", data_only=True),
        Column("short_commit", "first slow commit", human_only=True),
        Column("subject"),
        Column("ratio", kind="ratio"),
        Column("verdict"),
        Column("culprit", kind="name"),
        *(Column(key, data_only=True) for key in extra.split()),
    ]
    print_table([{**row, "short_commit": row["commit"][:10]}], columns, output_format)
