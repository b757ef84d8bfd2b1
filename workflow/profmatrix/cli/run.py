"""profmatrix run"""

from __future__ import annotations

import os
import select
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import note, open_results, print_findings, print_takeover, results_option
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.profilers.common.base import Profiler

_SECONDS = click.FloatRange(0, 1e9, min_open=True)
_DEFAULT_DURATION = 10.0


class _ProgramLast(click.Command):
    """Options may stand on either side of NAME, but everything after EXE is the program's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.params if isinstance(each, click.Option))
        with_value = {name for option in options if not option.is_flag for name in option.opts}
        place = plain_words = 0
        while place < len(args) and args[place] != "--":
            plain_words += not args[place].startswith("-")
            if plain_words == 2:
                return super().parse_args(ctx, [*args[:place], "--", *args[place:]])
            place += 2 if args[place] in with_value else 1
        return super().parse_args(ctx, args)


@click.command("run", cls=_ProgramLast)
@click.argument("name")
@click.argument("argv", nargs=-1, metavar="[--] EXE [ARGS]...", type=click.UNPROCESSED)
@click.option("--profiler", "names", multiple=True, help="May be repeated (default: time).")
@click.option(
    "--option",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A profiler's option, as in the config.",
)
@click.option("--start-paused", is_flag=True, help="Profile only the regions the program marks.")
@click.option("--no-follow-child", is_flag=True, help="Leave child processes out.")
@click.option("--pid", type=click.IntRange(1), help="Attach to this running process.")
@click.option("--duration", type=_SECONDS, help="Seconds to stay attached (default: 10).")
@click.option("--repeats", type=click.IntRange(1, 100_000), help="Timing rounds.")
@click.option("--timeout", type=_SECONDS, help="Seconds that one execution may take.")
@click.option(
    "--stdin",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The program's input.",
)
@results_option
def command(
    name: str,
    argv: tuple[str, ...],
    names: tuple[str, ...],
    settings: tuple[str, ...],
    start_paused: bool,
    no_follow_child: bool,
    pid: int | None,
    duration: float | None,
    repeats: int | None,
    timeout: float | None,
    stdin: Path | None,
    results: Path,
) -> int:
    """Profile one command, as a build called NAME.

    A build of that name is replaced only once the new run has succeeded.
    """
    from profmatrix.campaign import single
    from profmatrix.config.options import known_profiler
    from profmatrix.measure.task import Side, Task
    from profmatrix.store.folder import ResultsFolder, checked_name
    from profmatrix.store.locks import writing
    from profmatrix.store.runs import failure_output

    if " " in name and not (argv or pid):
        raise InputError(
            "a name comes first, then the command without quotes",
            hint=f"profmatrix run NAME -- {name}",
        )
    checked_name(name)
    if bool(argv) == (pid is not None):
        raise click.UsageError("Give either a command or --pid.")
    if duration and not pid:
        raise click.UsageError("--duration goes with --pid; to limit a command, use --timeout.")
    default = ["perf-record" if pid else "time"]
    chosen = list(dict.fromkeys(map(known_profiler, names or default)))
    given: dict[str, Any] = dict(setting.partition("=")[::2] for setting in settings)
    given |= {"start_paused": True} if start_paused else {}
    given |= {"follow_children": False} if no_follow_child else {}
    options = _options_by_profiler(chosen, given)
    for profiler in chosen:
        if pid and not profiler.can_attach:
            raise InputError(f"{profiler.name} cannot attach to a running process")
    program = single.process_name(pid) if pid else Path(argv[0]).name

    with _replayable(stdin, wanted=not pid) as source:
        side = Side([], str(Path.cwd())) if pid else single.command_side(argv, source)
        limits: dict[str, Any] = {"repeats": repeats, "timeout": timeout, "pid": pid}
        limits["duration"] = (duration or _DEFAULT_DURATION) if pid else None
        tasks = [Task(each.name, [side], options=options[each], **limits) for each in chosen]
        _name_workload(chosen, name)
        folder = ResultsFolder.create(results)
        with writing(folder):
            runs = single.measure_tasks(folder, tasks)
            for run in runs:
                if run.status != "ok":
                    note(f"{run.profiler}: {run.status}: {run.message}")
                if run.status != "ok" and (errors := failure_output(folder, run.run_id)):
                    note(errors)
            recorded = single.record_build(folder, name, program, runs)
    if not recorded:
        note(f"{name} stays as it was.")
        return 1
    with open_results(results) as database:
        print_findings(database, [run.run_id for run in runs if run.status == "ok"])
        print_takeover(database, build=name)
    if not single.succeeded(runs):
        return 1
    note(f"{name}: stored. See `profmatrix summary {name}`.")
    return 0


def _name_workload(chosen: list[Profiler], name: str) -> None:
    from profmatrix.profilers.rocprof_compute import RocprofCompute, installation

    for profiler in chosen:
        if isinstance(profiler, RocprofCompute):
            profiler.workload_name = name
            note(f"GPU architecture: {installation.gpu_target()}")


def _options_by_profiler(
    chosen: list[Profiler], given: dict[str, Any]
) -> dict[Profiler, dict[str, Any]]:
    """Each profiler gets the options that it knows; one that none knows is an error."""
    from profmatrix.config.options import checked_option, checked_options, option_names

    options = {}
    for profiler in chosen:
        known = option_names(profiler)
        for name in given.keys() - known:
            if not any(name in option_names(other) for other in chosen):
                checked_option(profiler, name, given[name])
            note(f"note: {profiler.name} has no option {name}, and runs without it")
        options[profiler] = checked_options(profiler, {n: given[n] for n in known if n in given})
    return options


@contextmanager
def _replayable(stdin: Path | None, wanted: bool) -> Iterator[Path | None]:
    """The program runs several times, so input that is piped or redirected to us is saved."""
    mode = os.fstat(0).st_mode if sys.stdin else 0
    if stdin or not wanted or not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        yield stdin
    elif not select.select([0], [], [], 0.5)[0]:
        note("note: nothing has come on stdin, so the program gets none; --stdin names a file")
        yield None
    else:
        with tempfile.NamedTemporaryFile(prefix="profmatrix-stdin-") as saved:
            shutil.copyfileobj(sys.stdin.buffer, saved)
            saved.flush()
            yield Path(saved.name) if saved.tell() else None
