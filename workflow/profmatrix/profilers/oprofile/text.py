"""The text of `opreport -l`, with or without a call graph and source lines."""

from __future__ import annotations

import re

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.oprofile.events import TIMER, Event, Report
from profmatrix.store.batches import finding

COUNTED = re.compile(r"Counted (\S+) events(?:.* unit mask of (\S+))?.* count (\d{1,18})")
TITLES = re.compile(r"vma|cum\. samples|samples|cum\. %|diff %|%|linenr info|\w+ name")
FIELDS = {
    "vma": r"[0-9a-f]+",
    "samples": r"([0-9]{1,18})",
    "cum. samples": r"\d+",
    "%": r"(\d+(?:[.,]\d*)?(?:e[-+]\d+)?|-?nan)",
    "cum. %": r"[-+.,\de]+",
    "linenr info": r"(?:\(no location information\)|.+?:\d+)",
}
# Columns are padded to 25 characters. Only a longer name, which pushes the rest to the right, ends
# at its first space. Anonymous memory is `anon (tgid:1 range:0x1-0x2)`.
IMAGE = r"(?P<{}>\S+ \(tgid:[^)]*\)|\S(?:\S| (?=\S)){{0,22}}(?=  )|\S+)"


def parse(source: Source) -> Report:
    report = Report(source.path)
    row: re.Pattern[str] | None = None
    columns: list[Event] = []
    percent = 0.0
    with source.open_text() as file:
        for number, whole_line in enumerate(file, 1):
            line = whole_line.rstrip()
            if row is None:
                if re.match(r"(vma +)?samples .*% .*symbol name", line):
                    row, columns = _layout(report, line, number)
                else:
                    _add_header(report, line, number)
            elif line and line[0] not in " -":  # indented rows are callers, callees and details
                if (found := row.fullmatch(line)) is None:
                    cause = "expected samples, a share and a symbol" + (
                        "" if whole_line.endswith("\n") else "; the file is cut off"
                    )
                    raise InputError(cause, source.path, number, excerpt=line)
                names = found.groupdict()
                image = names.get("image") or names.get("app")
                for event, samples in zip(columns, found.groups()[::2], strict=False):
                    report.add(found["symbol"], image, event, int(samples))
                percent += float(found[2].replace(",", "."))
    if row is None:
        raise InputError(
            "this report lists no symbols", source.path, number, hint="Make it with opreport -l."
        )
    if report.samples and percent < 99:
        message = (
            f"{source.path.name}:{number}: the rows hold {percent:.0f}% of the samples; the "
            "report is cut off, or was made with a threshold"
        )
        report.findings.append(finding("truncated", message))
    return report


def _add_header(report: Report, line: str, number: int) -> None:
    if line.startswith("CPU:"):
        report.cpu = line.removeprefix("CPU:").partition(", speed")[0].strip()
    elif found := COUNTED.match(line):
        report.add_event(found[1], int(found[3]), found[2] or "")
    elif "Counted" in line:
        raise InputError("expected `Counted EVENT events … count N`", report.path, number)


def _layout(report: Report, header: str, number: int) -> tuple[re.Pattern[str], list[Event]]:
    """The pattern of a row, and the event of each of its `samples` columns."""
    titles = TITLES.findall(header)
    fields = FIELDS | {
        "image name": IMAGE.format("image"),
        "app name": IMAGE.format("app"),
        "symbol name": "(?P<symbol>.+)",
    }
    events = report.events or [TIMER]
    count = titles.count("samples")
    names = [title for title in titles if title.endswith("name")]
    is_known = set(titles) <= set(fields) and len(set(names)) == len(names)
    if not is_known or titles.count("%") != count or len(events) not in (1, count):
        raise InputError(
            "these columns are not those of one profile",
            report.path,
            number,
            excerpt=header,
            hint="Make the report with opreport -l --merge all.",
        )
    # Several columns of one event are its threads or CPUs.
    columns = events if len(events) == count else events * count
    return re.compile(r"\s+".join(fields[title] for title in titles)), columns
