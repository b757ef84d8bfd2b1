"""NVIDIA Nsight Compute: its CSV and text pages, its reports, and `ncu`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, Profiler, Tool
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.ncu import collecting, layouts, reports
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import KERNEL_TIME


@dataclass(frozen=True)
class NcuOptions(Options):
    kernel: str = ""  # a regular expression for the kernels to profile
    launch_count: int = 0  # of those that match; 0 for all
    launch_skip: int = 0

    def __post_init__(self) -> None:
        if min(self.launch_count, self.launch_skip) < 0:
            raise ValueError("launch_count and launch_skip cannot be negative")
        refuse_options(self.args, "-o --export -i --import -f --force-overwrite --log-file --mode")
        for is_set, names in (
            (self.kernel, "-k --kernel-name"),
            (self.launch_count, "-c --launch-count"),
            (self.launch_skip, "-s --launch-skip"),
            (self.start_paused, "--profile-from-start"),
        ):
            refuse_options(self.args, names if is_set else "")


class Ncu(Profiler):
    title = "NVIDIA Nsight Compute"
    primary_metric = "kernel_ns"
    metrics = (replace(KERNEL_TIME, method="replayed alone, by default at base clocks"),)
    executable = "ncu"
    install_hint = reports.INSTALL_HINT
    options = NcuOptions
    accepts = frozenset({"args", "start_paused"})
    experimental = True
    uses_gpu = True

    def recognises(self, source: Source) -> bool:
        return reports.is_report(source) or layouts.is_output(source)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.ncu.reading import read_run

        return read_run(sources)

    def locate(self) -> Tool:
        return reports.find_ncu()

    def command(self, launch: Launch) -> Command:
        return Command(collecting.profile_command(launch))

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        return collecting.finish(launch, outcome)
