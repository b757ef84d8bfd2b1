"""Drives a Google Benchmark executable. Of two flags, it takes the later."""

from __future__ import annotations

import re
from typing import Any

from profmatrix import profilers
from profmatrix.measure.suites.harness import (
    Call,
    Harness,
    Output,
    Unlisted,
    Work,
    flag_value,
    text_in,
)
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites.google import GoogleBenchmark
from profmatrix.profilers.suites.results import Result, numbered

_SPECIAL = re.compile(r"[.[\\()*+?{|^$]")  # a POSIX regex refuses a backslash before any other
_PASS = re.compile(r"LOG\(2\): Running .* for (\d+)$", re.MULTILINE)
_AT_ONCE = 1e-9


class Google(Harness):
    seconds = 0.02

    def listed(self) -> dict[str, Any]:
        output = self.run(Call([*self.side.argv, "--benchmark_list_tests=true"]))
        if output.failure:
            raise Unlisted(output.failure)
        names = [line for line in text_in(output.stdout).splitlines() if line.strip()]
        # A count of iterations is understood since release 1.8.
        usage = self.run(Call([*self.side.argv, "--help"]))
        self.can_fix_iterations = "<integer>" in text_in(usage.stdout).partition("min_time")[2][:20]
        return {each: (name, each) for name, each in zip(names, numbered(names), strict=True)}

    def call(self, selection: Any, work: Work) -> Call:
        pattern = _SPECIAL.sub(r"\\\g<0>", selection[0])
        flags = [f"filter=^{pattern}$", f"out={self.report}", "out_format=json"]
        has_own = flag_value(self.side.argv, "benchmark_min_time") or self.env.get(
            "BENCHMARK_MIN_TIME"
        )
        if work.iterations and self.can_fix_iterations:
            flags.append(f"min_time={work.iterations}x")
        elif work.is_profiled or not has_own:
            seconds = _AT_ONCE if work.is_profiled and work.iterations == 1 else work.seconds
            flags.append(f"min_time={seconds or self.seconds}{'s' * self.can_fix_iterations}")
        words = [f"--benchmark_{flag}" for flag in flags]
        if work.is_profiled:
            words += ["--benchmark_repetitions=1", "--v=2"]
        return Call([*self.side.argv, *words])

    def result(self, selection: Any, output: Output) -> Result | None:
        reader = profilers.reader("google-benchmark")
        assert isinstance(reader, GoogleBenchmark)
        results = reader.suite(Source(self.report)).results if self.report.exists() else []
        return next((each for each in results if each.name == selection[1]), None)

    def passes(self, result: Result, output: Output) -> list[int]:
        """It sets the benchmark up again for each try at the number of iterations."""
        logged = _PASS.findall(text_in(output.stderr) + text_in(output.stdout))
        return list(map(int, logged)) or super().passes(result, output)
