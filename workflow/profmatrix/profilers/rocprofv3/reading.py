"""Reads all files of an import as one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.amd.events import Events
from profmatrix.profilers.common.amd.origins import Origin, mark_other_counter_runs, place_origins
from profmatrix.profilers.common.delimited import Header
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import is_sqlite, open_sqlite
from profmatrix.profilers.rocprofv3.agents import Agent, AgentNames, agents_of_csv, label_agents
from profmatrix.profilers.rocprofv3.csv_traces import ProcessFiles, first_counters
from profmatrix.profilers.rocprofv3.files import content_of, header_of, prefix_of
from profmatrix.profilers.rocprofv3.json_traces import KINDS, JsonTrace
from profmatrix.profilers.rocprofv3.rocpd import RocpdProcess, processes_in
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

Group = tuple[Path, str]
# The order of reading. A database says more than a CSV file, so its events are the ones kept.
_CSV_KINDS = {
    "api": {"api", "marker"},
    "kernel": {"kernel"},
    "copy": {"copy"},
    "alloc": {"alloc"},
    "counters": {"kernel"},
}


@dataclass(frozen=True)
class _CsvFile:
    origin: Origin
    content: str
    header: Header


def read_run(sources: Sequence[Source], *, may_be_empty: bool) -> Iterator[Batch | RunFacts]:
    with ExitStack() as stack:
        trace = _Trace()
        for source in sources:
            if content_of(source) == "database":
                trace.add_database(source, processes_in(stack.enter_context(open_sqlite(source))))
            elif content_of(source) != "json":
                trace.add_csv(source)
        for source in sources:
            if content_of(source) == "json":
                trace.add_json(source)
        rows = 0
        if trace.origins:
            events = Events(trace.placed_origins())
            yield from trace.read(events)
            rows = events.rows
    if rows:
        return
    if not may_be_empty:
        raise _no_events(trace.origins[0].source if trace.origins else sources[0])
    yield finding("warning", "rocprofv3 recorded no kernel, copy or call")


class _Trace:
    def __init__(self) -> None:
        self._databases: dict[Origin, RocpdProcess] = {}
        self._json: dict[Origin, JsonTrace] = {}
        self._files: list[_CsvFile] = []
        self._agents: dict[Group, list[Agent]] = defaultdict(list)

    @property
    def origins(self) -> list[Origin]:
        return [*self._databases, *(file.origin for file in self._files), *self._json]

    def add_database(self, source: Source, processes: Sequence[RocpdProcess]) -> None:
        for process in processes:
            with _naming_the_version(process):
                guid = process.metadata.get("guid")
                kinds, host = process.kinds, process.host
                origin = Origin(source, prefix_of(source), "database", kinds, host, guid)
                origin.counters = process.first_counters
                self._agents[origin.group] += process.agents.values()
            self._databases[origin] = process

    def add_csv(self, source: Source) -> None:
        content, header = content_of(source), header_of(source)
        if content is None or header is None:
            if is_sqlite(source):
                with open_sqlite(source):  # says how much is missing
                    pass
            cause = "the file is cut off" if source.head else "the file is empty"
            raise InputError(cause, source.path, 1)
        if content == "agents":
            self._agents[source.path.absolute().parent, prefix_of(source)] += agents_of_csv(header)
        elif content in _CSV_KINDS:
            form = "counters" if content == "counters" else "trace"
            origin = Origin(source, prefix_of(source), form, frozenset(_CSV_KINDS[content]))
            if content == "counters":
                origin.counters = first_counters(header)
            self._files.append(_CsvFile(origin, content, header))

    def add_json(self, source: Source) -> None:
        """Only where the process's kernels are in no other form, which is quicker to read."""
        origin = Origin(source, prefix_of(source), "json", KINDS)
        if any(other.group == origin.group and "kernel" in other.kinds for other in self.origins):
            return
        self._json[origin] = trace = JsonTrace(source)
        origin.counters = trace.first_counters
        self._agents[origin.group] += trace.agents.values()

    def placed_origins(self) -> list[Origin]:
        origins = self.origins
        place_origins(origins)
        timed = [o for o in origins if "kernel" in o.kinds and not o.is_extra_pass]
        if any(origin.form != "counters" for origin in timed):
            for origin in timed:
                origin.is_extra_pass = origin.form == "counters"
        _mark_other_executions(origins)
        # Of an event in two files the first is kept, so that must be the one with times.
        self._databases = dict(sorted(self._databases.items(), key=lambda o: o[0].is_extra_pass))
        self._files.sort(key=lambda f: (list(_CSV_KINDS).index(f.content), f.origin.is_extra_pass))
        return self.origins

    def read(self, events: Events) -> Iterator[Batch | RunFacts]:
        agents = [agent for listed in self._agents.values() for agent in listed]
        label_agents(agents)
        devices = {agent.label: agent.device_row() for agent in agents[::-1]}
        yield from batches_of("devices", (devices[label] for label in sorted(devices)))
        yield RunFacts(cpu=next((d["name"] for d in devices.values() if d["type"] == "CPU"), None))

        for index, (origin, process) in enumerate(self._databases.items()):
            with _naming_the_version(process):
                if index == 0:
                    command = (process.command or "").split() or None
                    yield RunFacts(host=origin.host, command=command)
                yield from process.read(origin, events)

        groups: dict[Group, list[_CsvFile]] = defaultdict(list)
        for file in self._files:
            groups[file.origin.group].append(file)
        readers = {}
        for group, files in groups.items():
            has_counters = any(file.content == "counters" for file in files)
            readers[group] = ProcessFiles(events, AgentNames(self._agents_of(group)), has_counters)
            yield from readers[group].settle_numbering([(f.content, f.header) for f in files])
        for file in self._files:
            yield from readers[file.origin.group].read(file.origin, file.content, file.header)
        for origin, trace in self._json.items():
            yield from trace.read(origin, events)
        yield from events.findings()

    def _agents_of(self, group: Group) -> list[Agent]:
        """The process's own list, or else a neighbour's."""
        beside = (agents for other, agents in self._agents.items() if other[0] == group[0])
        return self._agents.get(group) or next(beside, [])


def _mark_other_executions(origins: Sequence[Origin]) -> None:
    """A trace has the counters of the file beside it, and its calls and copies go with it."""
    timed = [origin for origin in origins if "kernel" in origin.kinds and not origin.is_extra_pass]
    beside = {origin.group: origin.counters for origin in origins if origin.counters}
    for origin in timed:
        origin.counters = origin.counters or beside.get(origin.group, frozenset())
    mark_other_counter_runs(timed)
    others = {origin.group for origin in timed} - {o.group for o in timed if not o.is_extra_pass}
    for origin in origins:
        origin.is_extra_pass |= origin.group in others


@contextmanager
def _naming_the_version(process: RocpdProcess) -> Iterator[None]:
    unknown_version = process.unknown_version
    try:
        yield
    except InputError as error:
        if unknown_version:
            error.cause = f"{unknown_version}, and this file {error.cause}"
        raise


def _no_events(source: Source) -> InputError:
    if content_of(source) == "json":
        return InputError("the trace holds no events", source.path, "buffer_records")
    header = header_of(source)
    if header is None:
        return InputError("the trace holds no events", source.path, "table rocpd_kernel_dispatch")
    cause = {
        "stats": "this is the tool's summary of a trace, and holds no events",
        "agents": "this lists a trace's devices, and holds no events",
    }.get(content_of(source) or "")
    hint = cause and "Import the folder, or the kernel_trace.csv beside this file."
    return InputError(cause or "the trace holds no events", source.path, header.line, hint=hint)
