"""Memcheck's XML report of one process."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.symbols import UNKNOWN
from profmatrix.store.clones import CLONE_SUFFIX

# Valgrind copies arguments and names into the XML as they are.
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
RUNTIME = re.compile(r"(vgpreload_|ld-|lib(c|m|dl|pthread|stdc\+\+|c\+\+(abi)?|gcc_s)[-.])")
CLONE_SUFFIXES = re.compile(f"({CLONE_SUFFIX})+$")
FRAMES_IN_SIGNATURE = 2
HIDES_LEAKS = ("--xtree-leak=yes", "--show-leak-kinds=none")


@dataclass(frozen=True)
class Frame:
    address: str
    function: str
    module: str | None
    place: str | None

    def __str__(self) -> str:
        return f"{self.function} ({self.place or self.module or self.address})"


@dataclass
class Error:
    kind: str
    message: str
    frames: list[Frame]
    detail: str
    leaked_bytes: int | None
    count: int = 1

    @property
    def own_frames(self) -> list[Frame]:
        """From the first one outside valgrind's malloc and the C and C++ runtimes."""
        own = [f for f in self.frames if not RUNTIME.match(PurePath(f.module or "").name)]
        return own or self.frames or [Frame("", UNKNOWN, None, None)]

    @property
    def signature(self) -> str:
        """Without addresses, lines, sizes, paths and clone names, which change with each build."""
        names = [CLONE_SUFFIXES.sub("", frame.function) for frame in self.own_frames]
        names = names[: names.index("main") + 1] if "main" in names else names
        return f"{self.kind.rstrip('0123456789')}: {' < '.join(names[:FRAMES_IN_SIGNATURE])}"


@dataclass
class Report:
    path: Path
    command: list[str] = field(default_factory=list)
    version: str | None = None
    errors: dict[str, Error] = field(default_factory=dict)  # by memcheck's own id
    fatal_signal: int | None = None
    cut_at: int | None = None
    leaks_hidden_by: str | None = None


def parse(source: Source) -> Report:
    report = Report(source.path)
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["end"])
    is_whole = False
    number = blank_lines = 0
    with source.open_text() as file:
        for number, line in enumerate(file, 1):
            if number == blank_lines + 1 and line.isspace():
                blank_lines += 1
                continue
            try:
                parser.feed(NOT_IN_XML.sub("\ufffd", line))
                for event in parser.read_events():
                    element = event[-1]
                    assert isinstance(element, Element)
                    _add(report, element)
                    is_whole = element.tag == "valgrindoutput"
            except ElementTree.ParseError as error:
                raise _broken(source, number, line, ErrorString(error.code), is_whole) from None
            except ValueError as error:
                raise InputError(str(error), source.path, number) from None
    if not is_whole:
        if not report.command:
            raise InputError("the file is cut off in its header", source.path, number)
        report.cut_at = number
    return report


def _broken(
    source: Source, number: int, line: str, cause: str | None, has_ended: bool
) -> InputError:
    hint = None
    if "<?xml" in line or has_ended:
        hint = "Several processes wrote to this file. Record with --child-silent-after-fork=yes."
    return InputError(f"the XML is damaged: {cause}", source.path, number, excerpt=line, hint=hint)


def _add(report: Report, element: Element) -> None:
    if element.tag == "error":
        report.errors[_text(element, "unique") or str(len(report.errors))] = _error(element)
        element.clear()
    elif element.tag == "errorcounts":
        for pair in element:
            if error := report.errors.get(_text(pair, "unique")):
                error.count = _number(pair, "count")
    elif element.tag == "argv":
        report.command = [word.text or "" for word in element]
    elif element.tag == "vargv":
        report.leaks_hidden_by = next((w.text for w in element if w.text in HIDES_LEAKS), None)
    elif element.tag == "preamble":
        found = re.search(r"Valgrind-(\d+(\.\d+)+)", "".join(element.itertext()))
        report.version = found.group(1) if found else None
    elif element.tag == "fatal_signal":
        report.fatal_signal = _number(element, "signo")


def _error(element: Element) -> Error:
    detail = []
    for part in element:
        if part.tag == "stack":
            detail += [f"  {frame}" for frame in _frames(part)]
        elif part.tag in ("auxwhat", "xauxwhat"):
            detail.append(_text(part, "text") or (part.text or "").strip())
    kind = _text(element, "kind")
    message = _text(element, "what") or _text(element, "xwhat/text") or kind
    stack = element.find("stack")
    return Error(
        kind,
        re.sub(r" in loss record [\d,]+ of [\d,]+", "", message),
        [] if stack is None else _frames(stack),
        "\n".join(detail),
        _number(element, "xwhat/leakedbytes") if kind.startswith("Leak_") else None,
    )


def _frames(stack: Element) -> list[Frame]:
    return [
        Frame(
            _text(frame, "ip"),
            _text(frame, "fn") or UNKNOWN,
            _text(frame, "obj") or None,
            f"{file}:{_text(frame, 'line')}" if (file := _text(frame, "file")) else None,
        )
        for frame in stack.iter("frame")
    ]


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _number(element: Element, path: str) -> int:
    text = _text(element, path)
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise ValueError(f"<{path}> in this <{element.tag}> is not a whole number: {text[:40]!r}")
    return int(text)
