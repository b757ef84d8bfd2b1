"""The part of a collector that strace and ltrace have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from profmatrix.profilers.common.base import Outcome, Profiler, Tool, Unavailable, run_tool
from profmatrix.profilers.common.calls import tool_behind
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

TRACE = "calls.txt"
_REFUSED = re.compile(r"(?i)(ptrace|attach).*(not permitted|not implemented|denied)")
_PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")


class Tracer(Profiler):
    accepts = frozenset({"args", "follow_children"})
    can_attach = True

    def locate(self) -> Tool:
        tool = super().locate()
        probe = run_tool([tool.path, "-f", tool.path, "-V"], timeout=60)
        if "+++ exited" not in probe.stderr or _REFUSED.search(probe.stderr):
            raise Unavailable(self.why_failed(Outcome(probe.returncode, stderr=probe.stderr)))
        return tool

    def why_failed(self, outcome: Outcome) -> str:
        """The cause, for an execution that left no trace."""
        if not _REFUSED.search(outcome.stderr):
            said = " ".join(outcome.stderr.strip().splitlines()[-2:])
            return f"{self.executable} traced nothing" + (f": {said}" if said else "")
        scope = _PTRACE_SCOPE.read_text().strip() if _PTRACE_SCOPE.exists() else "not set"
        return (
            "ptrace is forbidden here. It needs kernel.yama.ptrace_scope at most 1, or 0 to attach "
            f"(it is {scope}); in a container, --cap-add SYS_PTRACE or a seccomp profile that "
            "allows the call; and a process of your own that has no other tracer"
        )

    def recognises(self, source: Source) -> bool:
        return tool_behind(source.head_text) == self.executable

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.calls import reading

        return reading.read(sources, self.executable)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        trace = Source(raw / TRACE)
        return self.read([trace]) if trace.path.exists() and trace.head else iter(())


def was_refused(outcome: Outcome) -> bool:
    return _REFUSED.search(outcome.stderr) is not None
