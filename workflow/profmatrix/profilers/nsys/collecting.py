"""The `nsys profile` command line, and what becomes of its report."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Launch, Outcome, run_tool
from profmatrix.profilers.common.nvidia_machine import gpu_problem
from profmatrix.profilers.nsys import tables

DEFAULTS = {
    "--trace": "cuda,nvtx",
    "--sample": "none",
    "--cpuctxsw": "none",
    "--cuda-graph-trace": "node",  # or a graph's kernels are missing
}
# Unlike the default, `stop` lets the program run to its end.
PAUSED = {"--capture-range": "cudaProfilerApi", "--capture-range-end": "stop"}
OURS = ("--output", "--force-overwrite", "--export", "--stats")
LONG_NAMES = {
    "-t": "--trace",
    "-s": "--sample",
    "-c": "--capture-range",
    "-o": "--output",
    "-f": "--force-overwrite",
}


def profile_command(launch: Launch) -> list[str]:
    args = launch.options.args
    given = {LONG_NAMES.get(arg[:2], arg.partition("=")[0]) for arg in args}
    if taken := sorted(given.intersection(OURS)):
        raise InputError(f"profmatrix handles nsys's files itself: remove {taken[0]} from args")
    settings = {**DEFAULTS, **(PAUSED if launch.options.start_paused else {})}
    # nsys refuses an option that is given twice, and 2022 releases refuse `--`.
    kept = [f"{name}={value}" for name, value in settings.items() if name not in given]
    output = str(launch.raw / "report").replace("%", "%%")
    files = ["--force-overwrite=true", f"--output={output}"]
    return [launch.tool.path, "profile", *kept, *args, *files, *launch.argv]


def finish(launch: Launch, outcome: Outcome) -> Outcome:
    """Leaves only cut-down exports: nsys's own files hold the environment, secrets included."""
    own_files = sorted(path for path in launch.raw.glob("report*") if path.is_file())
    reports = [path for path in own_files if path.suffix in (".nsys-rep", ".qdrep")]
    try:
        has_gpu_work = [_export(launch.tool.path, report) for report in reports]
    finally:
        for path in own_files:
            path.unlink()
    if any(has_gpu_work) or outcome.timed_out or outcome.failure:
        return outcome

    problem = gpu_problem(launch.env)
    if reports:
        message = f"nsys recorded no GPU work: {problem}" if problem else None
    elif own_files:
        message = "nsys could not turn its recording into a report: its QdstrmImporter does not run"
    elif launch.options.start_paused and outcome.exit_code == 0:
        message = f"nsys wrote no report: {problem or 'the program never called cudaProfilerStart'}"
    else:
        causes = filter(None, [_complaint(outcome.stderr), problem])
        message = f"nsys wrote no report: {'; '.join(causes) or 'see its output'}"
    if message and reports and outcome.exit_code:
        message = f"the program exited with status {outcome.exit_code}, and {message}"
    return replace(outcome, failure=message)


def _complaint(stderr: str) -> str:
    lines = (line.strip() for line in stderr.splitlines())
    telling = [line for line in lines if line and not line.startswith(("usage:", "Try 'nsys"))]
    return telling[-1][:300] if telling else ""


def _export(nsys: str, report: Path) -> bool:
    """Whether the report has any work of a GPU."""
    whole = report.with_suffix(".whole")
    command = [nsys, "export", "--type=sqlite", "--force-overwrite=true", f"--output={whole}"]
    try:
        result = run_tool([*command, str(report)])
        if result.returncode != 0 or not whole.is_file():
            raise InputError(f"nsys export failed: {_complaint(result.stderr)}")
        return _copy_what_is_read(whole, report.with_suffix(".sqlite"))
    except sqlite3.Error as error:
        raise InputError(f"nsys export left no usable database: {error}") from None
    finally:
        whole.unlink(missing_ok=True)


def _copy_what_is_read(whole: Path, target: Path) -> bool:
    with closing(sqlite3.connect(target, isolation_level=None)) as copy:
        copy.execute("PRAGMA synchronous = OFF")
        copy.execute("ATTACH ? AS whole", [str(whole)])
        present = {name for (name,) in copy.execute("SELECT name FROM whole.sqlite_master")}
        copy.execute(f"CREATE TABLE {tables.STRINGS} (id INTEGER PRIMARY KEY, value TEXT)")
        for table in sorted(present.intersection([*tables.EVENTS, *tables.DESCRIPTIONS])):
            copy.execute(f"CREATE TABLE main.{table} AS SELECT * FROM whole.{table}")
            columns = {row[1] for row in copy.execute(f"PRAGMA main.table_info({table})")}
            for column in columns.intersection(tables.STRING_COLUMNS.get(table, ())):
                copy.execute(
                    f"INSERT OR IGNORE INTO main.{tables.STRINGS} SELECT id, value "
                    f"FROM whole.{tables.STRINGS} WHERE id IN (SELECT {column} FROM main.{table})"
                )
        return any(
            copy.execute(f"SELECT 1 FROM main.{table} LIMIT 1").fetchone()
            for table in present.intersection(tables.GPU_WORK)
        )
