from profilers.traces.conftest import rows, trace, verb

__all__ = ["rows", "trace", "verb"]
