"""Chrome's trace event JSON, as the PyTorch and JAX profilers write it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch

_BARE_ARRAY = re.compile(r'\[\s*\{.*?"ph"\s*:', re.DOTALL)


class ChromeTrace(Reader):
    title = "Chrome trace JSON (PyTorch, JAX)"
    reader_version = 2
    primary_metric = "kernel_ns"

    def recognises(self, source: Source) -> bool:
        head = source.head_text.lstrip()
        if not source.named and '"BeginNs"' in head:
            return False  # rocprof's results.json repeats the files beside it
        if not head.startswith("{"):
            return _BARE_ARRAY.match(head) is not None
        # On a large job, what PyTorch writes before the events can fill the head.
        has_preamble = '"deviceProperties"' in head or '"distributedInfo"' in head
        return '"traceEvents"' in head or (has_preamble and '"schemaVersion"' in head)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch]:
        from profmatrix.profilers.chrome_trace.reading import read_traces

        return read_traces(sources)
