"""OProfile. The collector follows the manuals of operf and opreport; it has met only a stand-in."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    Unavailable,
    leave_note,
    run_tool,
)
from profmatrix.profilers.common.sampled import FlatProfile
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

SESSION_FOLDER = "session"
REPORT_FILE = "opreport.xml"
TEXT_REPORT = re.compile(
    r"^(Counted \S+ events|Profiling through timer interrupt"
    r"|(vma +)?samples +(cum|%).*symbol name)",
    re.MULTILINE,
)
XML_REPORT = re.compile(r"<profile\s+schemaversion=")
REFUSALS = {
    r"Permission denied|Operation not permitted|required syscall|paranoid": (
        "kernel.perf_event_paranoid must be 2 or less, and a container must allow perf_event_open"
    ),
    r"not support your processor|obtain cpu_type|No such device": (
        "it needs hardware counters that it knows; perf-record works without"
    ),
}
LOST_SAMPLES = re.compile(r"^(?:\* )*WARNING: (Lost samples|Profiling rate was throttled).*", re.M)


@dataclass(frozen=True)
class OProfileOptions(Options):
    def __post_init__(self) -> None:
        refuse_options(self.args, "-d --session-dir -p --pid -s --system-wide -a --append")


class OProfile(Profiler):
    title = "OProfile's samples per symbol (opreport's text and XML)"
    adds_files_up = True
    executable = "operf"
    install_hint = "install OProfile from your distribution or from its sources"
    options = OProfileOptions
    experimental = True
    can_attach = True
    writes_to_stdout = True

    def recognises(self, source: Source) -> bool:
        return bool(TEXT_REPORT.search(source.head_text) or XML_REPORT.search(source.head_text))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.oprofile import text, xml
        from profmatrix.profilers.oprofile.events import add_samples

        profile, cpu = FlatProfile(), None
        for source in sources:
            report = (xml if XML_REPORT.search(source.head_text) else text).parse(source)
            add_samples(profile, report)
            cpu = report.cpu
            yield from report.findings
        if sources:
            yield RunFacts(cpu=cpu, primary_metric=next(iter(profile.units), None))
            yield from profile.tables()

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        return self.read(self.claim([Source(path) for path in raw.glob(REPORT_FILE)]))

    def locate(self) -> Tool:
        tool = super().locate()
        if _opreport(tool) is None:
            raise Unavailable(f"opreport is not installed: {self.install_hint}")
        return tool

    def command(self, launch: Launch) -> Command:
        session = launch.raw / SESSION_FOLDER
        session.mkdir()
        argv = [launch.tool.path, "-d", str(session), *launch.options.args]
        # operf reports every failure of the program as 1, and a SIGKILL not at all.
        target = [*launch.shim, *launch.argv] if launch.pid is None else ["--pid", str(launch.pid)]
        return Command([*argv, *target], tool_env={"LC_ALL": "C"})

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        if outcome.timed_out or outcome.failure:
            return outcome
        if outcome.exit_code and "Profiler started" not in outcome.stderr:
            for pattern, advice in REFUSALS.items():
                if re.search(pattern, outcome.stderr):
                    return replace(outcome, failure=f"operf cannot profile here: {advice}")
        if found := LOST_SAMPLES.search(outcome.stderr):
            leave_note(launch.raw, "warning", f"operf: {found.group().strip('* ')}")
        report = launch.raw / REPORT_FILE
        session = f"--session-dir={launch.raw / SESSION_FOLDER}"
        opreport = _opreport(launch.tool) or "opreport"
        written = run_tool([opreport, session, "-l", "-f", "-X", "-o", str(report)])
        if written.returncode == 0 and report.exists():
            return outcome
        report.unlink(missing_ok=True)
        if outcome.exit_code:
            return outcome
        said = " ".join(written.stderr.split())[-300:]
        return replace(outcome, failure=f"opreport found no samples; was the run too short? {said}")


def _opreport(operf: Tool) -> str | None:
    return shutil.which("opreport", path=Path(operf.path).parent) or shutil.which("opreport")
