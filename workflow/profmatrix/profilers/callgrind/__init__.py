"""Callgrind: exact instruction counts per function. Cachegrind's files are the same format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common import itt
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, Tool
from profmatrix.profilers.common.metrics import INSTRUCTIONS
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.valgrind import ValgrindTool, per_process
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import Metric

OPENING = re.compile(
    r"\s*(# callgrind format|(?:(?:#.*|[a-z]+:.*)?\n)*?(events: *\S|creator: *callgrind))"
)


class Callgrind(ValgrindTool):
    title = "instruction counts per function (callgrind and cachegrind files)"
    adds_files_up = True
    tool = "callgrind"
    reader_version = 3
    primary_metric = "Ir"
    costs_add_up = True
    metrics = (Metric("Ir", title="instructions", noise=INSTRUCTIONS, role="work"),)
    accepts = ValgrindTool.accepts | {"start_paused"}

    def recognises(self, source: Source) -> bool:
        return OPENING.match(source.head_text) is not None

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        """Also the empty `OUT` that callgrind leaves beside `OUT.PART` and `OUT-THREAD`."""
        profiles = super().claim(sources)
        stems = {re.sub(r"(-\d+)?$", "", str(source.path), count=1) for source in profiles}
        stems |= {re.sub(r"\.\d+$", "", stem) for stem in stems}
        return profiles + [s for s in sources if str(s.path) in stems and not s.head]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.callgrind.parser import parse
        from profmatrix.profilers.callgrind.profile import Profile
        from profmatrix.profilers.callgrind.tables import tables

        profile = Profile()
        for source in sources:
            if source.head:
                parse(source, profile)
        if profile.metrics:
            yield from tables(profile)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        yield from super().read_raw(raw)
        yield from itt.markers(raw)

    def compile_parts(self, tool: Tool | None, options: Options) -> None:
        itt.collector_library(_headers(Path(tool.path)) if tool and options.start_paused else None)

    def command(self, launch: Launch) -> Command:
        flags = [
            f"--callgrind-out-file={per_process(launch.raw, self.tool)}",
            # Otherwise a child starts with a copy of its parent's costs.
            "--dump-before=fork",
            "--dump-before=vfork",
        ]
        headers = None
        if launch.options.start_paused:
            flags.append("--instr-atstart=no")
            headers = _headers(Path(launch.tool.path))
        return self.wrapped(launch, flags, itt.environment(launch, valgrind_headers=headers))

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        return itt.checked(launch, super().finish(launch, outcome))


def _headers(valgrind: Path) -> Path:
    for prefix in (valgrind.resolve().parent.parent, Path("/usr"), Path("/usr/local")):
        if (prefix / "include/valgrind/callgrind.h").exists():
            return prefix / "include"
    raise InputError(
        "start_paused under callgrind needs valgrind/callgrind.h, which was not found",
        hint="Install valgrind's headers (valgrind-devel on Fedora and SUSE).",
    )
