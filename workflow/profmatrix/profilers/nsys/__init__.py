"""NVIDIA Nsight Systems: its SQLite export, the reports of `nsys stats`, and `nsys profile`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Command, Launch, Outcome, Profiler
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import is_sqlite, mentions_table
from profmatrix.profilers.common.unread import is_nvprof_database
from profmatrix.profilers.nsys import collecting
from profmatrix.profilers.nsys.stats_tables import is_stats
from profmatrix.store.batches import Batch, RunFacts, finding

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
        is_export = mentions_table(source, *OWN_TABLES) and not is_nvprof_database(source)
        return is_export or is_report(source) or is_named_so or is_stats(source)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.nsys.reading import read_exports
        from profmatrix.profilers.nsys.stats import read_stats

        stats = [source for source in sources if is_stats(source)]
        if stats and not any(map(is_sqlite, sources)):
            yield from read_stats(stats)
            return
        yield from read_exports([source for source in sources if source not in stats])
        if stats:
            yield finding("ignored", "the reports of `nsys stats` are not read beside an export")

    def command(self, launch: Launch) -> Command:
        return Command(collecting.profile_command(launch))

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        return collecting.finish(launch, outcome)
