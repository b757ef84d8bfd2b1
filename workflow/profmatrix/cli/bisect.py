"""profmatrix bisect"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import default_config, format_option, note, results_option
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.cli.bisect_trials import Times, Trials
    from profmatrix.store.database import Row

_CHANGES = ("regressed", "improved")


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
    """Find the commit between GOOD and BAD that made PROGRAM slower or faster, and the function.

    Exits with 1 if the two do not differ, or if no one step explains it.
    """
    from profmatrix.campaign.bisection import narrow
    from profmatrix.cli.bisect_trials import WALL, NoVerdict, Trials
    from profmatrix.config import git

    trials = Trials(config or default_config(), program, results)
    commits = git.commits_between(trials.repository, good, bad)
    note(f"{len(commits) - 1} commits: about {math.ceil(math.log2(len(commits))) + 2} builds")
    try:
        ends = _change(trials, commits[0], commits[-1])
    except NoVerdict as reason:
        note(str(reason))
        return 1
    whole = next(iter(ends.values()))
    note(f"{bad} against {good}: {_described(whole)}")
    if whole["verdict"] not in _CHANGES:
        is_open = whole["verdict"] == "inconclusive"
        note(f"note: {whole['note']}" if is_open else "There is no change to find.")
        return 1
    trials.keep_only(whole)

    def is_bad(commit: str) -> bool | None:
        try:
            is_past, row = _is_past_the_step(trials, commits[0], commit, ends)
        except InputError as reason:
            if reason.path is None and not isinstance(reason, NoVerdict):
                raise
            note(f"{commit[:10]}: skipped: {reason.cause.partition('. The end')[0]}")
            return None
        note(f"{commit[:10]}: like {bad if is_past else good}, {_described(row, False)}")
        return is_past

    last_good, *skipped, first_bad = narrow(commits, is_bad)
    step = next(iter(_change(trials, last_good, first_bad, trials.culprit_profilers()).values()))
    subject = git.resolve(trials.repository, first_bad).subject
    found = {"commit": first_bad, "subject": subject, "last_good": last_good}
    _print_result({**step, **found, "skipped": " ".join(skipped)}, whole, output_format)
    if step["role"] == "user":
        note(f"note: {WALL} was too noisy for a verdict, so the ratio is of {step['title']}")
    if skipped:
        names = ", ".join(commit[:10] for commit in skipped)
        note(f"note: it may be any of {last_good[:10]}..{first_bad[:10]}, as {names} was skipped")
    if step["verdict"] != whole["verdict"]:
        note("This step alone is no clear change: the change may be spread over commits.")
        return 1
    return 0


def _change(trials: Trials, first: str, second: str, profilers: dict | None = None) -> Times:
    """The times that clearly moved, in the cell where they moved most; else its wall time.

    Other work on the machine blurs wall time far more than CPU time, which then speaks for it.
    """
    from profmatrix.cli.bisect_trials import WALL

    def moved(times: Times) -> Times:
        wall = times[WALL]
        way = "regressed" if wall["ratio"] > 1 else "improved"
        clear = {name: row for name, row in times.items() if row["verdict"] == way}
        return clear if clear and wall["verdict"] != "unchanged" else {WALL: wall}

    def rank(times: Times) -> tuple[bool, bool, float]:
        row = next(iter(times.values()))
        is_clear = row["verdict"] in _CHANGES
        return row["verdict"] == "regressed", is_clear, abs(math.log(row["ratio"]))

    for cells in trials.attempts(first, second, {WALL: trials.threshold}, profilers):
        best = max(map(moved, cells), key=rank)
        if rank(best)[1] or all(times[WALL]["verdict"] != "inconclusive" for times in cells):
            break
    return best


def _is_past_the_step(trials: Trials, good: str, commit: str, ends: Times) -> tuple[bool, Row]:
    """Whether the commit is nearer to the last than to the first. Rounds go on until that shows."""
    middles = {name: math.sqrt(row["ratio"]) for name, row in ends.items()}
    main = next(iter(middles))
    for (times,) in trials.attempts(good, commit, {main: abs(middles[main] - 1)}):
        rows = {name: times[name] for name in middles if name in times} or times
        for name, row in rows.items():
            middle = middles.get(name, middles[main])
            if not (row["ci_low"] or 0) <= middle <= (row["ci_high"] or math.inf):
                return (row["ratio"] > middle) == (middle > 1), row
    return (row["ratio"] > middle) == (middle > 1), row


def _described(row: Row, with_verdict: bool = True) -> str:
    from profmatrix.render.names import params_label
    from profmatrix.render.units import ratio

    benchmark = f"in {row['name']}" if row["scope"] == "benchmark" else ""
    words = [ratio(row["ratio"]), row["title"], row["verdict"] if with_verdict else ""]
    return " ".join(filter(None, [*words, params_label(row["params"]), benchmark]))


def _print_result(row: dict[str, Any], whole: Row, output_format: str) -> None:
    from profmatrix.render.tables import Column, print_table

    extra = "program params last_good skipped ci_low ci_high culprit_share culprit_source metric"
    columns = [
        Column("commit", data_only=True),
        Column(
            "short_commit",
            f"first {'slow' if whole['ratio'] > 1 else 'fast'} commit",
            human_only=True,
        ),
        Column("subject"),
        Column("ratio", kind="ratio"),
        Column("verdict"),
        Column("culprit", kind="name"),
        *(Column(key, data_only=True) for key in extra.split()),
    ]
    print_table([{**row, "short_commit": row["commit"][:10]}], columns, output_format)
