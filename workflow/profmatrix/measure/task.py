"""What is to be measured: plain data, since it travels to other nodes as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from profmatrix.measure.setup import NOTHING, Prepared
from profmatrix.profilers.common.base import Options, Profiler
from profmatrix.store.records import DEFAULT_THRESHOLD

# Stands for {tmp} until an execution has its folder. No argument can hold a NUL.
TMP = "\0tmp\0"
INTERLEAVED, SHARED_CORE = "interleaved", "shared-core"
HEAT = "heat"  # in a run's details: with which others its rounds took turns, and when


@dataclass
class Side:
    """One build's way to run a cell."""

    argv: list[str]
    cwd: str
    key: str | None = None
    env: dict[str, str] = field(default_factory=dict)  # declared; the rest is inherited
    stdin: str | None = None
    prepare: str | None = None  # a shell command, run before each execution
    launcher: list[str] = field(default_factory=list)
    exit_codes: list[int] = field(default_factory=lambda: [0])
    expect: str | None = None  # a regex that stdout must match
    terminal: bool = False
    build_folder: str | None = None
    hashes: dict[str, str] = field(default_factory=dict)
    # The rest is a campaign's, for telling what the run reads.
    slot: str = ""  # stands for the run in the plan
    config_file: str = ""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    observe: bool = True
    setup: list[str] = field(default_factory=list)  # shell scripts
    prepared: Prepared = NOTHING  # what they came to here; it does not travel

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prepared"}

    earlier: list[str] = field(default_factory=list)  # a suite's runs, to go on from


@dataclass
class Task:
    """One profiler on one side, or on a baseline and a candidate in interleaved rounds."""

    profiler: str
    sides: list[Side]
    others: list[Side] = field(default_factory=list)  # each may need to take the last side's place
    label: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    repeats: int | None = None
    budget: float | None = None
    timeout: float | None = None
    threshold: float = DEFAULT_THRESHOLD
    gate: dict[str, float] = field(default_factory=dict)  # empty: as the metrics are declared
    gated: bool = False  # whether the exit status hangs on its verdicts
    alpha: float | None = None
    attempt: int = 1  # at a result that was open
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in the config
    same_output: bool = False
    pairing: str = INTERLEAVED
    harness: str | None = None
    profilers: dict[str, dict[str, Any]] = field(default_factory=dict)  # for a suite's benchmarks
    profile_all: bool = False
    gpu: str | None = None
    pid: int | None = None
    duration: float | None = None
    # The runs or slots that paired each side with the baseline: it is needed only if they differ.
    after: list[str] = field(default_factory=list)
    sweep: str = ""  # tasks of one name take turns
    races: bool = False  # as one of the sweep's points, whose rounds end once it is beaten
    again: str = ""  # the first run of a stored point, which is timed again beside new ones
    group: int = 0  # of stored points whose heats are linked

    def attempts_alpha(self) -> float:
        from profmatrix.stats.stopping import alpha_for, alpha_of_attempt

        return alpha_of_attempt(self.alpha or alpha_for(1), self.attempt)

    def to_json(self) -> dict[str, Any]:
        sides = {name: [s.to_json() for s in getattr(self, name)] for name in ("sides", "others")}
        return vars(self) | sides

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Task:
        sides = {name: [Side(**side) for side in content[name]] for name in ("sides", "others")}
        fields: dict[str, Any] = content | sides
        return cls(**fields)


def options_from_json(profiler: Profiler, values: dict[str, Any]) -> Options:
    fields: dict[str, Any] = {n: tuple(v) if isinstance(v, list) else v for n, v in values.items()}
    return profiler.options(**fields)
