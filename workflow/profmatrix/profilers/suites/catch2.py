"""The benchmarks in Catch2's XML."""

from __future__ import annotations

import re
from collections import Counter
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites.results import (
    FAILED,
    TIME,
    Result,
    Suite,
    SuiteReader,
    Totals,
    number,
)
from profmatrix.store.batches import RunFacts
from profmatrix.store.metrics import ITERATION_TIME

_ROOT = re.compile(r"\s*(<\?[^>]*>\s*){0,2}<(Catch2TestRun|Catch)[\s>]")


class Catch2(SuiteReader):
    title = "Catch2's XML"
    metrics = (ITERATION_TIME,)

    def recognises(self, source: Source) -> bool:
        return _ROOT.match(source.head_text) is not None

    def parse(self, source: Source) -> Suite:
        """A name that is not unique gets its test case and sections before it."""
        suite = Suite()
        parser: XMLPullParser = XMLPullParser(("start", "end"))
        opened: list[Element] = []
        try:
            with source.open_text() as lines:
                parser.feed(next(line for line in lines if line.strip()).lstrip())
                for line in lines:
                    parser.feed(line)
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if event == "start":
                    opened.append(element)
                elif opened.pop().tag == "BenchmarkResults":
                    suite.results.append(_result(element, opened))
                if version := element.get("catch2-version"):
                    suite.facts = RunFacts(version)
        except ParseError as error:
            raise InputError(f"not XML: {error}", source.path, error.position[0]) from None
        suite.is_cut = bool(opened)
        uses = Counter(result.name for result in suite.results)
        for result in suite.results:
            if uses[result.name] > 1:
                result.name = result.alias or result.name
        return suite


def _result(element: Element, around: list[Element]) -> Result:
    name = element.attrib["name"]
    places = [each.get("name", "") for each in around if each.tag in ("TestCase", "Section")]
    result = Result(name, "/".join([*places, name]))
    mean, deviation = (
        None if (found := element.find(tag)) is None else number(float(found.attrib["value"]))
        for tag in ("mean", "standardDeviation")
    )
    if mean is None:
        failure = element.find("failed")
        return result.end(FAILED, None if failure is None else failure.get("message"))
    samples = int(element.attrib["samples"])
    result.iterations = samples * int(element.get("iterations", 1))
    result.summarise(TIME, "ns", Totals(samples, mean, stddev=deviation))
    return result
