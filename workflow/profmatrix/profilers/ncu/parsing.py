"""Reads the raw and the details page, as CSV or as text, from among a program's own output."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator

from profmatrix.errors import InputError
from profmatrix.profilers.common.delimited import key
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.ncu.layouts import AVERAGED, LAUNCH, MESSAGE, csv_header
from profmatrix.profilers.ncu.metrics import measure_of
from profmatrix.profilers.ncu.page import KernelLaunch, Page

_PROCESS = re.compile(r"\[(\d{1,18})\] .*@")
_RULE = re.compile(r" {2,8}(OPT|INF|WRN|ERR) {2,}(\S.*)")
_DASHES = re.compile(r"[- ]+")
_CHOSEN = "command line profiler metrics"
_MODEL = "device__attribute_display_name"
_WHOLE = re.compile(r"\d{1,18}")


def read_page(source: Source) -> Page:
    page = Page(source.path)
    text = _TextPage(page)
    with source.open_text() as file:
        for number, line in enumerate(file, 1):
            if csv_header(line):
                _CsvPage(page, itertools.chain([line], file), number).read()
                break
            text.take(line.rstrip(), number)
    text.close()
    return page


def _is_message(page: Page, line: str) -> bool:
    found = MESSAGE.match(line)
    if found and found[1] == "ERROR":
        page.errors.append(found[2].strip())
    return found is not None


def _averaged(page: Page, line: int) -> InputError:
    return InputError(
        "this is --print-summary's table, which has no single launches",
        page.path,
        line,
        hint="Export them with: ncu -i REPORT.ncu-rep --csv --page raw --print-units base",
    )


def _whole(text: str | None) -> int | None:
    digits = re.sub(r"[,.]0$|[,. ](?=\d{3})", "", text or "")
    return int(digits) if _WHOLE.fullmatch(digits) else None


class _TextPage:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._pid: int | None = None
        self._section = ""
        self._columns: list[tuple[int, int]] = []  # of the table that is open
        self._has_rows = False
        self._rule: list[str] = []  # its type, and its lines so far
        self._line = 0

    def take(self, line: str, number: int) -> None:
        self._line, content = number, line.strip()
        if self._rule and line.startswith(" " * 8) and not _DASHES.fullmatch(line):
            self._rule.append(content)
            return
        self._end_rule()
        if not content or _is_message(self._page, line):
            return
        if found := LAUNCH.search(line):
            self._begin(line[: found.start()].strip(), found)
        elif AVERAGED.search(line):
            raise _averaged(self._page, number)
        elif found := _PROCESS.match(line):
            self._pid = int(found[1])
        elif self._page.launches:
            self._take_below_launch(line, content)

    def close(self) -> None:
        self._end_rule()
        if self._columns:
            raise InputError("the file is cut off in this table", self._page.path, self._line)

    def _take_below_launch(self, line: str, content: str) -> None:
        if _DASHES.fullmatch(line):
            runs = [run.span() for run in re.finditer("-+", line)]
            self._columns = runs if len(runs) == 3 and not self._has_rows else []
            self._has_rows = False
        elif content.startswith("Section: "):
            self._section, self._columns = content.removeprefix("Section: "), []
            self._has_rows = False
            self._page.are_chosen |= self._section.lower() == _CHOSEN
        elif found := _RULE.match(line):
            self._rule = [found[1], found[2]]
        elif self._columns:
            (_, first), (_, second), _ = self._columns
            label, unit, value = line[:first].strip(), line[first:second].strip(), line[second:]
            if label == "Metric Name":
                self._columns = []  # the dashes below open the table again
                return
            self._has_rows = True
            if label == _MODEL:
                self._page.launches[-1].model = value.strip()
            measure = self._page.id_of(measure_of(self._section, label, unit), self._line)
            self._page.add(len(self._page.launches) - 1, self._line, [measure], [value])

    def _begin(self, name: str, found: re.Match[str]) -> None:
        sizes = [_whole(size) or 0 for size in found.groups()[:6] if size]
        self._page.launches.append(
            KernelLaunch(
                name or "[unknown]",
                len(self._page.launches),
                self._pid,
                found["context"],
                _whole(found["stream"]),
                _whole(found["device"]) or 0,
                found["cc"],
                blocks=sizes[:3],
                threads=sizes[3:],
            )
        )
        self._section, self._columns, self._has_rows = "", [], False

    def _end_rule(self) -> None:
        if self._rule:
            self._page.launches[-1].rules.append((self._rule[0], " ".join(self._rule[1:])))
        self._rule = []


class _CsvPage:
    def __init__(self, page: Page, lines: Iterator[str], first_line: int) -> None:
        self._page = page
        self._lines = lines
        self._line = first_line - 1
        self._keys: list[str] = []
        self._identity = 0, 0  # where the kernel's name and the launch's number are
        self._known: dict[tuple[str, str], int] = {}
        self._places: list[int] = []  # of the raw page's metrics
        self._measures: list[int] | None = None

    def read(self) -> None:
        rows = self._rows()
        self._start_table(list(map(key, next(rows))))
        for fields in rows:
            name, number = (fields[at] if at < len(fields) else None for at in self._identity)
            if _whole(number) is not None and len(fields) > 1:
                self._take_launch(fields)
            elif "kernel_name" in (keys := list(map(key, fields))):
                self._start_table(keys)
            elif name == "" and any(fields) and self._measures is None:
                self._take_units(fields)
            elif name and len(fields) == len(self._keys):
                raise InputError(f"the ID {number!r} is not a number", self._page.path, self._line)

    def _rows(self) -> Iterator[list[str]]:
        def lines() -> Iterator[str]:
            for line in itertools.chain([header], self._lines):
                self._line += 1
                if not _is_message(self._page, line):
                    yield line

        header = next(self._lines)
        _, separator = csv_header(header) or ([], ",")
        try:
            for fields in csv.reader(
                lines(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                yield [field.strip() for field in fields]
        except csv.Error as error:
            cause = f"the row is cut off or damaged ({error})"
            raise InputError(cause, self._page.path, self._line) from None

    def _start_table(self, keys: list[str]) -> None:
        if "invocations" in keys:
            raise _averaged(self._page, self._line)
        has_metrics = "metric_name" in keys or any("__" in name for name in keys)
        if not (has_metrics and {"id", "process_id"} & set(keys)):
            raise InputError("this header is cut off or damaged", self._page.path, self._line)
        self._keys, self._known = keys, {}
        self._identity = (
            keys.index("kernel_name"),
            keys.index("id" if "id" in keys else "process_id"),
        )
        self._places = [place for place, name in enumerate(keys) if "__" in name]
        self._measures = [] if "metric_name" in keys else None
        if "metric_name" in keys and "metric_value" not in keys:
            raise InputError("the column Metric Value is missing", self._page.path, self._line)

    def _take_units(self, fields: list[str]) -> None:
        self._require(fields, self._places[-1] + 1 if self._places else 0)
        measures = (measure_of("", self._keys[place], fields[place]) for place in self._places)
        self._measures = [self._page.id_of(measure, self._line) for measure in measures]

    def _take_launch(self, fields: list[str]) -> None:
        if self._measures is None:
            raise InputError("the row of units is missing above", self._page.path, self._line)
        is_details = "metric_name" in self._keys
        needed = (
            map(self._keys.index, ("metric_name", "metric_value")) if is_details else self._places
        )
        self._require(fields, 1 + max(*needed, *self._identity))
        row = dict(zip(self._keys, fields, strict=False))
        position = self._position(row)
        launch = self._page.launches[position]
        if not is_details:
            launch.model = row.get(_MODEL)
            if not launch.capability and (
                major := row.get("device__attribute_compute_capability_major")
            ):
                launch.capability = (
                    f"{major}.{row.get('device__attribute_compute_capability_minor', 0)}"
                )
            texts = (fields[place] for place in self._places)
            self._page.add(position, self._line, self._measures, texts)
        elif label := row["metric_name"]:
            section = row.get("section_name", "")
            self._page.are_chosen |= section.lower() == _CHOSEN
            launch.model = row["metric_value"] if label == _MODEL else launch.model
            measure = measure_of(section, label, row.get("metric_unit", ""))
            ids = [self._page.id_of(measure, self._line)]
            self._page.add(position, self._line, ids, [row["metric_value"]])
        elif text := row.get("rule_description"):
            speedup = row.get("estimated_speedup")
            gain = f"Est. Speedup: {speedup}% " if speedup else ""
            launch.rules.append((row.get("rule_type", "").upper(), gain + text))

    def _position(self, row: dict[str, str]) -> int:
        identity = row.get("process_id", ""), row.get("id", "")
        if identity not in self._known or "metric_name" not in row:
            self._known[identity] = len(self._page.launches)
            blocks, threads = (
                [int(size) for size in _WHOLE.findall(row.get(name, ""))][:3]
                for name in ("grid_size", "block_size")
            )
            number = _whole(identity[1])
            self._page.launches.append(
                KernelLaunch(
                    row["kernel_name"] or "[unknown]",
                    len(self._page.launches) if number is None else number,
                    _whole(identity[0]),
                    row.get("context") or None,
                    _whole(row.get("stream")),
                    _whole(row.get("device")) or 0,
                    row.get("cc") or None,
                    blocks=blocks,
                    threads=threads,
                )
            )
        return self._known[identity]

    def _require(self, fields: list[str], count: int) -> None:
        if len(fields) < count or any(fields[len(self._keys) :]):
            cause = f"the row has {len(fields)} fields, but the header has {len(self._keys)}"
            raise InputError(cause, self._page.path, self._line)
