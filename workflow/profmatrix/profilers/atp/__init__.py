""".atp traces of the Radeon Compute Profiler and CodeXL, OpenCL and HSA."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

_SIGNATURE = re.compile(
    r"^[ \t]*(TraceFileVersion[ \t]*=|=====(CodeXL )?(ocl|hsa) [\w ]+ Output=====)",
    re.IGNORECASE | re.MULTILINE,
)


class Atp(Reader):
    title = "CodeXL and Radeon Compute Profiler .atp"
    primary_metric = "kernel_ns"

    def recognises(self, source: Source) -> bool:
        return _SIGNATURE.search(source.head_text) is not None

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.atp.reading import read_traces

        return read_traces(sources)
