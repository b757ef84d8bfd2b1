"""The `ncu` command line, and what becomes of its report."""

from __future__ import annotations

import re
from dataclasses import replace

from profmatrix.profilers.common.arguments import find_option
from profmatrix.profilers.common.base import Launch, Outcome
from profmatrix.profilers.common.nvidia_machine import gpu_problem
from profmatrix.profilers.ncu.reports import NOT_PERMITTED, errors_in, export_pages

_LOG = ".ncu.log"  # hidden, so that it is not read as a page
_PROGRAM_FAILED = re.compile(r"The application returned an error code \((-?\d+)\)")


def profile_command(launch: Launch) -> list[str]:
    options, folder = launch.options, str(launch.raw).replace("%", "%%")
    chosen = {
        "--set=full": not find_option(options.args, "--set --section --metrics"),
        "--target-processes=all": not find_option(options.args, "--target-processes"),
        f"--kernel-name=regex:{options.kernel}": options.kernel,
        f"--launch-count={options.launch_count}": options.launch_count,
        f"--launch-skip={options.launch_skip}": options.launch_skip,
        "--profile-from-start=off": options.start_paused,
    }
    # With a log file, stdout is the program's alone.
    files = ["--force-overwrite", f"--export={folder}/report", f"--log-file={folder}/{_LOG}"]
    wanted = [option for option, is_wanted in chosen.items() if is_wanted]
    return [launch.tool.path, *wanted, *options.args, *files, *launch.argv]


def finish(launch: Launch, outcome: Outcome) -> Outcome:
    """Leaves only CSV pages: a report can hold the GPU's code, source files and the environment."""
    log = launch.raw / _LOG
    errors = errors_in(
        f"{log.read_text(errors='replace') if log.exists() else ''}\n{outcome.stderr}"
    )
    own_files = sorted(launch.raw.glob("report*.ncu-rep*"))
    try:
        for report in [] if outcome.timed_out else own_files:
            export_pages(launch.tool.path, report, launch.raw)
    finally:
        for report in own_files:
            report.unlink()
    if outcome.timed_out or outcome.failure:
        return outcome
    complaints = [error for error in errors if not _PROGRAM_FAILED.match(error)]
    if any("ERR_NVGPUCTRPERM" in error for error in errors):
        return replace(outcome, failure=NOT_PERMITTED)
    if own_files:
        return replace(outcome, failure=f"ncu failed: {complaints[0]}") if complaints else outcome
    causes = [*complaints[:1], *filter(None, [gpu_problem(launch.env)])]
    if not causes and outcome.exit_code and not errors:
        causes = ["see its output"]
    if not causes and outcome.exit_code:
        return outcome
    return replace(outcome, failure=f"ncu profiled no kernel: {'; '.join(causes) or _hint(launch)}")


def _hint(launch: Launch) -> str:
    if launch.options.kernel or launch.options.launch_skip:
        return "check `kernel` and `launch_skip`"
    if launch.options.start_paused:
        return "the program launched none after cudaProfilerStart"
    return "the program launched none"
