"""rocprof v1 and v2: results.csv, and v1's results.db."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.rocprof_legacy.files import holds_events, is_statistics
from profmatrix.store.batches import Batch, RunFacts


class RocprofLegacy(Reader):
    title = "rocprof v1 and v2 results"
    primary_metric = "kernel_ns"

    def recognises(self, source: Source) -> bool:
        return holds_events(source)

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        traces = [source for source in sources if holds_events(source)]
        # v1 writes the same events again as a Chrome trace.
        companions = {f"{trace.stem}{end}" for trace in traces for end in (".json", ".sysinfo.txt")}
        return traces + [
            source
            for source in sources
            if str(source.path.with_name(source.name)) in companions
            or ((traces or source.named) and is_statistics(source))
        ]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.rocprof_legacy.reading import read_run

        return read_run(sources)
