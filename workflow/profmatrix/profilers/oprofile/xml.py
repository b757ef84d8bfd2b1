"""The XML of `opreport -l -X`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.oprofile.events import TIMER, Event, Report

CONTAINERS = ("binary", "process", "thread", "module")


def parse(source: Source) -> Report:
    with source.open_text() as file:
        text = file.read()
    document = text.lstrip()
    try:
        root = ElementTree.fromstring(document)
    except ElementTree.ParseError as error:
        raise InputError(
            f"the XML is cut off or damaged: {ErrorString(error.code)}",
            source.path,
            error.position[0] + text.count("\n", 0, len(text) - len(document)),
        ) from None
    try:
        return _report(source, root)
    except ValueError as error:
        raise InputError(str(error), source.path) from None


def _report(source: Source, root: Element) -> Report:
    report = Report(source.path, cpu=root.get("processor"))
    for setup in root.iterfind("setup/eventsetup"):
        period = _number(setup.get("setupcount", ""), "setupcount")
        report.add_event(setup.get("eventname", "events"), period, setup.get("unitmask", ""))
    events = report.events or [TIMER]
    event_of: dict[str | None, Event] = {None: events[0]}
    for kind in root.iterfind("classes/class"):
        index = _number(kind.get("event", "0"), "a class's event")
        if index >= len(events):
            raise ValueError(f"the class {kind.get('name')} counts an event that is not set up")
        event_of[kind.get("name")] = events[index]

    names = {data.get("id"): data.get("name") for data in root.iterfind("symboltable/symboldata")}
    for image, symbol in _symbols(root):
        if (name := names.get(symbol.get("idref"))) is None:
            raise ValueError(f"the symbol {symbol.get('idref')} is not in the symbol table")
        for count in symbol.iterfind("count"):
            if count.get("class") not in event_of:
                raise ValueError(f"the class {count.get('class')} is not defined")
            per_cpu = (count.text or "").split(",")
            samples = sum(_number(part, f"a count of {name}") for part in per_cpu if part.strip())
            report.add(name, image, event_of[count.get("class")], samples)
    if not report.samples and root.find("binary") is not None:
        raise ValueError("this report lists no symbols; make it with opreport -l -X")
    return report


def _symbols(root: Element) -> Iterator[tuple[str | None, Element]]:
    """Each symbol with its image; not the callers and callees inside it."""
    pending: list[tuple[str | None, Element]] = [(None, root)]
    while pending:
        image, parent = pending.pop()
        yield from ((image, symbol) for symbol in parent.iterfind("symbol"))
        pending += [(part.get("name", image), part) for part in parent if part.tag in CONTAINERS]


def _number(text: str, what: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text):
        raise ValueError(f"{what} is not a whole number: {text.strip()[:40]!r}")
    return int(text)
