"""Options and helpers that several verbs share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

if TYPE_CHECKING:
    from profmatrix.store.database import Database

Gate = Literal["lenient", "strict"]
FORMATS = ("table", "csv", "json", "md")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_NOTES = 20

results_option = click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    envvar="PROFMATRIX_RESULTS",
    help="The results folder (default: results, or PROFMATRIX_RESULTS).",
)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="table",
    help="How to print the table.",
)
program_option = click.option("--program", help="Only this program's runs.")
profiler_option = click.option("--profiler", help="Only this profiler's runs.")


def run_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that choose among a build's runs: --program, --profiler and --results."""
    return program_option(profiler_option(results_option(command)))


def gate_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """--fail-on-regression and --strict, which arrive as one argument: `gate`, or None."""

    @click.option(
        "--fail-on-regression",
        is_flag=True,
        help="Exit with 3 if a figure that gates has regressed, or 4 if it cannot be judged.",
    )
    @click.option(
        "--strict",
        is_flag=True,
        help="As --fail-on-regression; `inconclusive` and differing output exit with 4 too.",
    )
    @functools.wraps(command)
    def gated(*args: Any, fail_on_regression: bool, strict: bool, **options: Any) -> Any:
        gate = "strict" if strict else "lenient" if fail_on_regression else None
        return command(*args, gate=gate, **options)

    return gated


def note(message: str) -> None:
    """To stderr. Control characters in users' text must not reach the terminal."""
    click.echo(_CONTROL.sub(lambda found: f"\\x{ord(found.group()):02x}", message), err=True)


def default_config() -> Path:
    """campaign.yaml or, as in a Snakemake workflow, config/campaign.yaml."""
    here, below = Path("campaign.yaml"), Path("config/campaign.yaml")
    return below if below.exists() and not here.exists() else here


def open_results(results: Path) -> Database:
    from profmatrix.analysis.load import open_database
    from profmatrix.store.folder import ResultsFolder

    return open_database(ResultsFolder.existing(results))


def print_findings(database: Database, run_ids: Iterable[str], advice: bool = True) -> None:
    """Failures and findings of these runs, as notes. A tool's `advice` can be long."""
    rows = database.rows(
        """WITH wanted AS (SELECT unnest(from_json($runs, '["VARCHAR"]')) AS run_id)
        SELECT profiler || ' run ' || status || ': ' || coalesce(message, '') AS message
        FROM runs SEMI JOIN wanted USING (run_id) WHERE status <> 'ok'
        UNION ALL
        SELECT if($advice OR kind <> 'advice', message, $pointer)
        FROM findings SEMI JOIN wanted USING (run_id)""",
        {
            "runs": "[" + ",".join(f'"{run_id}"' for run_id in run_ids) + "]",
            "advice": advice,
            "pointer": "the tool's own advice is in `profmatrix summary` and in the report",
        },
    )
    messages = list(dict.fromkeys(row["message"] for row in rows))
    for message in messages[:_MOST_NOTES]:
        note(f"note: {message}")
    if len(messages) > _MOST_NOTES:
        note(f"note: {len(messages) - _MOST_NOTES} more are in the table `findings`")


def print_takeover(database: Database, *, build: str = "", record_id: str = "") -> None:
    """Whose build names were taken by this record, or by the one that this build is now of."""
    for row in database.rows(
        """SELECT DISTINCT note FROM campaigns JOIN builds USING (record_id)
        WHERE note IS NOT NULL AND (record_id = $record OR is_current AND build = $build)""",
        {"record": record_id, "build": build},
    ):
        for line in row["note"].splitlines():
            note(f"note: {line}")


def say_which_round(database: Database, run_ids: Collection[str]) -> None:
    """Of a profiler that ran in rounds, only the last one's spans and costs are kept."""
    runs = database.rows("SELECT run_id, rounds FROM runs WHERE rounds > 1")
    if counts := sorted({run["rounds"] for run in runs if run["run_id"] in run_ids}):
        rounds = " to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1])))
        note(
            f"note: calls and their times are those of the last of {rounds} rounds; "
            "`summary --kind measurement` covers all rounds"
        )
