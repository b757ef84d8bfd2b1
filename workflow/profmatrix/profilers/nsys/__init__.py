"""NVIDIA Nsight Systems: its SQLite export, and `nsys profile`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Command, Launch, Outcome, Profiler
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import mentions_table
from profmatrix.profilers.nsys import collecting
from profmatrix.store.batches import Batch, RunFacts

OWN_TABLES = ("CUPTI_ACTIVITY_KIND_", "NVTX_EVENTS", "TARGET_INFO_", "StringIds")


def is_report(source: Source) -> bool:
    """A .nsys-rep, .qdrep or .qdstrm file, which only nsys can read."""
    head = source.head
    is_stream = head[:32].partition(b"[END]")[2].startswith(b"NVIDIA")
    return head.startswith(b"NVIDIA Tegra Profiler Report") or is_stream


class Nsys(Profiler):
    title = "NVIDIA Nsight Systems"
    primary_metric = "kernel_ns"
    executable = "nsys"
    install_hint = "it comes with the CUDA toolkit, or as the package nsight-systems"
    accepts = frozenset({"args", "start_paused"})
    experimental = True
    uses_gpu = True
    in_rounds = True
    writes_to_stdout = True

    def recognises(self, source: Source) -> bool:
        is_named_so = source.name.endswith((".nsys-rep", ".qdrep")) and bool(source.head)
        return mentions_table(source, *OWN_TABLES) or is_report(source) or is_named_so

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.nsys.reading import read_exports

        return read_exports(sources)

    def command(self, launch: Launch) -> Command:
        return Command(collecting.profile_command(launch))

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        return collecting.finish(launch, outcome)
