from profilers.amd.conftest import traces
from profilers.traces.conftest import trace, verb

__all__ = ["trace", "traces", "verb"]
