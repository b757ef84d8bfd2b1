"""profmatrix campaign"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from profmatrix.cli.common import (
    Gate,
    default_config,
    format_option,
    gate_options,
    note,
    results_option,
)

if TYPE_CHECKING:
    from profmatrix.campaign.request import Request
    from profmatrix.dag.folder import DagFolder
    from profmatrix.dag.survey import Survey

_EXTRA = "snakemake_args"


class _SnakemakeArgsLast(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_EXTRA] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- SNAKEMAKE_ARGS]"]


def _revs(_context: click.Context, _option: object, given: Sequence[str]) -> dict[str, str]:
    revs = dict(text.partition("=")[::2] for text in given)
    if not all([*revs, *revs.values()]):
        raise click.BadParameter("write BUILD=REV, such as main=origin/main...HEAD")
    return revs


@click.command("campaign", cls=_SnakemakeArgsLast)
@click.argument("config", required=False, type=click.Path(path_type=Path))
@click.option("--cores", type=click.IntRange(1), help="Jobs side by side (default: all CPUs).")
@click.option(
    "--only", multiple=True, metavar="PROGRAM", help="Only this program; may be repeated."
)
@click.option(
    "--profiler", "profilers", multiple=True, help="Add this to the config's; may be repeated."
)
@click.option("--dry-run", "-n", is_flag=True, help="Say what would run, and why.")
@click.option("--remeasure", is_flag=True, help="Measure again what is stored already.")
@click.option("--rebuild", is_flag=True, help="Run the builds' commands again.")
@click.option(
    "--rev",
    "revs",
    multiple=True,
    metavar="BUILD=REV",
    callback=_revs,
    help="Make this git build from another commit; may be repeated.",
)
@gate_options
@click.option("--executor", help="Run on a cluster: slurm, or another Snakemake executor.")
@results_option
@format_option
@click.pass_context
def command(
    context: click.Context,
    config: Path | None,
    cores: int | None,
    only: tuple[str, ...],
    profilers: tuple[str, ...],
    dry_run: bool,
    remeasure: bool,
    rebuild: bool,
    revs: dict[str, str],
    gate: Gate | None,
    executor: str | None,
    results: Path,
    output_format: str,
) -> int:
    """Build, measure and compare everything in CONFIG (default: campaign.yaml).

    Runs that are stored already are not made again.
    """
    from profmatrix.campaign.request import Request
    from profmatrix.config.loader import load_campaign
    from profmatrix.config.options import known_profiler
    from profmatrix.dag.finished import is_rendered
    from profmatrix.dag.folder import DagFolder
    from profmatrix.dag.survey import started, survey

    executor = None if executor == "local" else executor
    request = Request(
        campaign=load_campaign(config or default_config(), revs),
        results=results.resolve(),
        only=list(only),
        remeasure=remeasure,
        rebuild=rebuild,
        cluster=executor is not None,
        cores=cores or len(os.sched_getaffinity(0)),
        gate=gate,
    )
    for name, program in request.campaign.programs.items():
        added: dict[str, dict] = {known_profiler(each).name: {} for each in profilers}
        if added and request.includes(name):
            own = request.campaign.profilers_of(name)
            profiled = program.model_copy(update={"profilers": own | added | own})
            request.campaign.programs[name] = profiled
    if dry_run:
        for text in request.campaign.notes:
            note(f"note: {text}")
        _print_survey(survey(request), output_format)
        return 0
    dag, extra = DagFolder(request.folder), context.meta[_EXTRA]
    with started(request) as found:
        if not is_rendered(dag):
            dag.path("rendered").unlink(missing_ok=True)
        targets = [dag.path("rendered"), dag.results.database, *dag.results.table_files.values()]
        if found.is_current and not extra and all(map(Path.exists, targets)):
            note("Nothing has changed, so nothing was run.")
        elif (status := _run(dag, request, found, executor, extra)) is not None:
            return status

        from profmatrix.cli.outcome import print_outcome

        return print_outcome(request, dag.read("loaded")["record_id"], output_format)


def _run(
    dag: DagFolder, request: Request, found: Survey, executor: str | None, extra: Sequence[str]
) -> int | None:
    """An exit status, unless the campaign ran to its end."""
    from profmatrix.cli.progress import shown_progress
    from profmatrix.dag.engine import executors_reasons, log_file, run_snakemake, usage_error
    from profmatrix.store.files import file_tail

    pending = found.plan.pending
    if count := pending and found.maker.reasons().count_without_reads(pending):
        cause = "they did not record what they read"
        note(f"note: {count:,} runs of an earlier release are measured again, once: {cause}")
    with shown_progress(dag, found.to_build):
        status, printed = run_snakemake(dag, request.cores, executor, extra)
    if status == 0:
        click.echo(printed, nl=False)
        if dag.has("loaded") and not printed:
            return None
        if request.gate:
            note("Gate could not judge: Snakemake's arguments kept the campaign from its end.")
        return 4 if request.gate else 0
    if message := file_tail(dag.error_file) or usage_error(dag):
        note(message)
        return 2
    reasons = executors_reasons(dag)
    for reason in reasons:
        note(reason)
    logs = [*([] if reasons else [log_file(dag)]), *dag.root.glob("logs/*.log")]
    for log in logs:
        if end := file_tail(log).strip().splitlines()[-15:]:
            note("\n".join([f"The end of {log}:", *end]))
    note("The campaign stopped early. Finished runs are kept; run it again to do the rest.")
    return 1


def _print_survey(found: Survey, output_format: str) -> None:
    from profmatrix.render.tables import Column, print_table

    reasons = found.maker.reasons()
    rows = [
        {"step": "build", "builds": name, "why": found.maker.why_made(name)}
        for name in found.to_build
    ]
    rows += [
        {
            "step": each.task.profiler,
            "builds": ", ".join(each.builds),
            "program": each.cell.program,
            "params": each.cell.params_json,
            "why": reasons.of(each),
        }
        for each in found.pending
    ]
    columns = [Column("step"), Column("builds"), Column("program"), Column("params", kind="params")]
    if rows or output_format in ("json", "csv"):
        print_table(rows, [*columns, Column("why")], output_format)
    if found.to_build:
        note("Which runs a build needs is known only once it has been made.")
    if found.plan.to_convert:
        note(f"{len(found.plan.to_convert)} runs would be converted again, without running.")
    if not rows:
        note("Nothing would run.")
