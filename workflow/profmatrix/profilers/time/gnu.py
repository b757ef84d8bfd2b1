"""GNU time's default, -p and -v reports. Each report in a file is one round."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

_SECONDS = r"\d{1,9}(?:[.,]\d{1,9})?"
_CLOCK = re.compile(rf"(?:\d{{1,6}}[:m]){{0,2}}{_SECONDS}s?")
_DEFAULT = re.compile(
    rf"(?P<user_ns>{_SECONDS})user (?P<system_ns>{_SECONDS})system (?P<wall_ns>\S+)elapsed"
    r"(?:.* (?P<max_rss_bytes>\d+)maxresident)?"
)
_CPU_SHARE = re.compile(r"elapsed (\d{1,6})%CPU")
_DEFAULT_SECOND_LINE = re.compile(
    r"(?P<file_inputs>\d+)inputs\+(?P<file_outputs>\d+)outputs "
    r"\((?P<major_faults>\d+)major\+(?P<minor_faults>\d+)minor\)"
)
_PORTABLE = re.compile(r"(real|user|sys)\s+(\d\S*)")
_PORTABLE_REPORT = re.compile(r"^\s*real[ \t]+\d\S*\s+user[ \t]+\d", re.MULTILINE)
_PORTABLE_METRICS = {"real": "wall_ns", "user": "user_ns", "sys": "system_ns"}
_COMMAND_LABEL = "Command being timed: "
_VERBOSE_METRICS = {
    "User time (seconds)": "user_ns",
    "System time (seconds)": "system_ns",
    "Elapsed (wall clock) time (h:mm:ss or m:ss)": "wall_ns",
    "Maximum resident set size (kbytes)": "max_rss_bytes",
    "Major (requiring I/O) page faults": "major_faults",
    "Minor (reclaiming a frame) page faults": "minor_faults",
    "Voluntary context switches": "voluntary_switches",
    "Involuntary context switches": "involuntary_switches",
    "File system inputs": "file_inputs",
    "File system outputs": "file_outputs",
}
_ENDING = re.compile(r"Command (exited with non-zero status|terminated by signal) (\d{1,3})")
_UNITS = {"ns": "ns", "bytes": "bytes"}  # by the metric's last word


@dataclass
class _Report:
    line: int
    exit_code: int | None = None
    command: str | None = None
    figures: dict[str, int] = field(default_factory=dict)
    whole: bool = False


def recognises(head: str) -> bool:
    if "elapsed" in head and _DEFAULT.search(head):
        return True
    if _COMMAND_LABEL + '"' in head:
        return True
    return "real" in head and _PORTABLE_REPORT.search(head) is not None


def read(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    reports = []
    for source in sources:
        found = _reports(source)
        if not any("wall_ns" in report.figures for report in found):
            line = found[-1].line if found else 1
            raise InputError("the report is cut off before its elapsed time", source.path, line)
        for report in found:
            if not report.whole:
                yield finding("truncated", f"{source.name}:{report.line}: this report is cut off")
        reports += [report for report in found if "wall_ns" in report.figures]

    yield from batches_of(
        "measurements",
        (
            {"round": number, "metric": metric, "unit": _unit(metric), "value": float(value)}
            for number, report in enumerate(reports)
            for metric, value in report.figures.items()
        ),
    )
    commands = list(dict.fromkeys(report.command for report in reports if report.command))
    if len(commands) > 1:
        yield finding(
            "warning", f"{len(commands)} different commands were read as rounds of one run"
        )
    if any(report.figures["wall_ns"] == 0 for report in reports):
        yield finding("note", "an elapsed time is 0: GNU time cannot tell times under 10 ms")
    exit_code = next((r.exit_code for r in reports if r.exit_code), reports[0].exit_code)
    yield RunFacts(
        command=commands[0].split() if commands else None,
        exit_code=exit_code,
        failure=_failure(exit_code),
    )


def _reports(source: Source) -> list[_Report]:
    reports: list[_Report] = []
    announced_exit = None  # printed before the report that it belongs to
    with source.open_text() as file:
        for number, raw_line in enumerate(file, 1):
            line = raw_line.strip()
            if ending := _ENDING.search(line):
                announced_exit = int(ending[2]) * (-1 if "signal" in ending[1] else 1)
                continue
            fields = _fields(line)
            is_default = fields.keys() >= {"wall_ns", "user_ns"}
            is_real = bool(fields) and line.startswith("real")
            if is_default or is_real or _COMMAND_LABEL in line:
                reports.append(_Report(number, announced_exit))
                announced_exit = None
            if not reports:
                continue
            report = reports[-1]
            if _COMMAND_LABEL in line:
                report.command = line.partition(_COMMAND_LABEL)[2].strip('"')
            elif line.startswith("Exit status: ") and line[13:].isdecimal():
                # After a signal this line still says 0.
                report.exit_code, report.whole = report.exit_code or int(line[13:16]), True
            elif is_default:
                report.exit_code = report.exit_code or 0
                report.whole = "max_rss_bytes" in fields
            elif report.command is not None and not raw_line.endswith("\n"):
                break  # cut inside a figure
            elif fields and line.startswith("sys"):
                report.whole = True
            for metric, text in fields.items():
                value = _value(metric, text)
                if value is None:
                    raise InputError(f"{text!r} is no {metric}", source.path, number, excerpt=line)
                report.figures.setdefault(metric, value)
            if is_default and _exceeds_cpu_share(report.figures, line):
                raise InputError(
                    "the user time does not fit %CPU; did the program's output run into it?",
                    source.path,
                    number,
                    excerpt=line,
                    hint="Remove that output, or record with time -o FILE.",
                )
    return reports


def _exceeds_cpu_share(figures: dict[str, int], line: str) -> bool:
    """On stderr, a progress counter without a newline becomes the user time's first digits."""
    share = _CPU_SHARE.search(line)
    if share is None:
        return False
    return figures["user_ns"] > 2 * figures["wall_ns"] * (int(share[1]) + 1) / 100 + 10**9


def _fields(line: str) -> dict[str, str]:
    label, _, value = line.rpartition(": ")
    if label in _VERBOSE_METRICS:
        return {_VERBOSE_METRICS[label]: value.strip()}
    if found := _PORTABLE.fullmatch(line):
        return {_PORTABLE_METRICS[found[1]]: found[2]}
    if found := _DEFAULT_SECOND_LINE.match(line) or _DEFAULT.search(line):
        return {metric: text for metric, text in found.groupdict().items() if text}
    return {}


def _value(metric: str, text: str) -> int | None:
    if _unit(metric) != "ns":
        if not (text.isdecimal() and len(text) < 20):
            return None
        return int(text) * (1024 if _unit(metric) == "bytes" else 1)
    if not _CLOCK.fullmatch(text):
        return None
    seconds = Decimal(0)
    for part in re.split("[:m]", text.removesuffix("s").replace(",", ".")):
        seconds = seconds * 60 + Decimal(part)
    return int(seconds * 10**9)


def _unit(metric: str) -> str:
    return _UNITS.get(metric.rpartition("_")[2], "count")


def _failure(exit_code: int | None) -> str | None:
    if not exit_code:
        return None
    if exit_code < 0:
        return f"the timed command was killed by signal {-exit_code}"
    return f"the timed command exited with status {exit_code}"
