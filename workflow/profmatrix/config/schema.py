"""The config file's keys and types. config/campaign.schema.json is generated from this."""

from __future__ import annotations

import json
import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from profmatrix.store.records import DEFAULT_THRESHOLD


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _words(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return shlex.split(value.replace("\\\n", ""))
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}") from None


def _lines(value: Any) -> Any:
    is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
    return "\n".join(value) if is_lines else value


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        return float(value[:-1]) / 100
    return value


def _as_map(value: Any) -> Any:
    """`[time, {callgrind: {…}}]` and `{time: , callgrind: {…}}` both become the latter."""
    if not isinstance(value, str | list | dict):
        return value
    result = {}
    for item in _listed(value):
        if not isinstance(item, str | dict):
            raise ValueError("must be a list of names, or a map from names to options")
        for name, options in ({item: None} if isinstance(item, str) else item).items():
            if name.lower() in result:
                raise ValueError(f"names {name} twice")
            result[name.lower()] = options or {}
    return result


def _gate_map(value: Any) -> Any:
    """A list of names leaves their thresholds to `threshold`."""
    names = [value] if isinstance(value, str) else value
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names) if is_list else value


def _valid_regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a valid regex: {error}") from None
    return text


def _one_or_many(item: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [item, {"type": "array", "items": item}]})


_SCALAR = {"type": ["string", "number", "boolean"]}
Text = Annotated[str, WithJsonSchema(_SCALAR)]
Texts = Annotated[list[str], BeforeValidator(_listed), _one_or_many(_SCALAR)]
Words = Annotated[list[str], BeforeValidator(_words), _one_or_many(_SCALAR)]
Script = Annotated[str, BeforeValidator(_lines), _one_or_many(_SCALAR)]
Seconds = Annotated[float, Field(gt=0, le=1e9)]
Threshold = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_fraction)]
Repeats = Annotated[int, Field(ge=1, le=100_000)]
Gate = Annotated[
    dict[str, Threshold | None],
    Field(min_length=1),
    BeforeValidator(_gate_map),
    WithJsonSchema({"type": ["object", "array", "string"]}),
]
Pairing = Literal["interleaved", "shared-core"]
Harness = Annotated[
    Literal["google-benchmark", "pytest-benchmark", "go"],
    BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
]
ExitCodes = Annotated[
    list[Annotated[int, Field(ge=0, le=255)]],
    Field(min_length=1),
    BeforeValidator(_listed),
    _one_or_many({"type": "integer"}),
]
Profilers = Annotated[
    dict[str, dict[str, Any]],
    Field(min_length=1),
    BeforeValidator(_as_map),
    WithJsonSchema({"type": ["array", "object", "string"]}),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_absent(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}


class Matrix(Section):
    params: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
    """A list of values for each parameter; each combination is made."""
    cases: Annotated[
        list[Annotated[dict[str, Text], Field(min_length=1)]], BeforeValidator(_listed)
    ] = []
    """Values that go together, crossed with `params`."""
    exclude: Annotated[list[dict[str, Texts]], BeforeValidator(_listed)] = []
    """Combinations that match all keys of an entry are dropped."""


class Build(Matrix):
    path: Text | None = None
    """A folder that is already built."""
    source: Text | None = None
    """A folder to build from."""
    git: Text | None = None
    """A repository to build from; its checkout is not touched."""
    rev: Text | None = None
    """The commit to build; HEAD if left out. A...B is their merge base."""
    revs: Text | None = None
    """A range such as v1..main: a build for its start and for each commit in it."""
    command: Text | None = None
    """A shell command that builds into {out}."""
    inputs: Texts = []
    """Files, folders or globs that count even if the build does not read them."""
    env: dict[str, Text] = {}
    """Variables for the build command and for this build's runs."""
    setup: Script | None = None
    """Shell lines in whose environment it is built, and its programs run."""


class Metric(Section):
    regex: str
    """Its first group, in its last match in stdout, is the number."""
    unit: Text = ""
    higher_is_better: bool = False


class Resources(Section):
    partition: Text | None = None
    account: Text | None = None
    constraint: Text | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None
    gpu_model: Text | None = None
    cpus: Annotated[int, Field(ge=1)] | None = None
    """CPUs for each task."""
    tasks: Annotated[int, Field(ge=1)] | None = None
    """Ranks that the launcher starts."""
    nodes: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[Text, Field(pattern=r"^(?i:[0-9]+(\.[0-9]+)? ?([MGT]i?B?)?)$")] | None = None
    """Megabytes, or with a unit: 4G."""
    runtime: Annotated[Text, Field(pattern=r"^(?i:[0-9]+(\.[0-9]+)? ?[smhd]?)$")] | None = None
    """The limit for one run: minutes, or with a unit: 2h."""


class Program(Matrix):
    command: Annotated[Words, Field(min_length=1)]
    """Split as a shell would, never run by one."""
    inputs: Texts = []
    """Files, folders or globs that count even if they are not read."""
    outputs: Texts = []
    """What the program writes, which never counts."""
    observe: bool = True
    """Whether to watch what it reads; if not, everything near it counts."""
    env: dict[str, Text] = {}
    same_output: bool = False
    """Builds whose stdout differs get a finding and no verdict."""
    exit_codes: ExitCodes = [0]
    """The exit statuses that count as success."""
    expect: Annotated[Text, AfterValidator(_valid_regex)] | None = None
    """A regex that stdout must match, or the run has failed."""
    terminal: bool = False
    """Whether stdin, stdout and stderr are a pseudo-terminal."""
    stdin: Text | None = None
    cwd: Text | None = None
    timeout: Seconds | None = None
    setup: Script | None = None
    """Shell lines, run once for a job, in whose environment it runs."""
    prepare: Text | None = None
    """A shell command that runs, untimed, before each execution."""
    metrics: dict[str, Metric] = {}
    """Figures that the program prints."""
    harness: Harness | None = None
    """The command is a benchmark suite, and each of its benchmarks is judged."""
    profile_all: bool = False
    """Profile each of a suite's benchmarks, not only those that moved."""
    profilers: Profilers | None = None
    threshold: Threshold | None = None
    gate: Gate | None = None
    repeats: Repeats | None = None
    budget: Seconds | None = None
    pairing: Pairing | None = None
    launcher: Words = []
    """Words before the command: srun, mpirun, taskset."""
    resources: Resources = Resources()
    """What a cluster job asks for."""
    gpu: Annotated[Text, Field(pattern=r"^[\w-]+(,[\w-]+)*$")] | None = None
    """The GPUs that the program may see, by index or UUID."""


class Config(Section):
    """A profmatrix campaign."""

    name: Text | None = None
    builds: dict[str, Build] = {}
    baseline: Text | None = None
    """The first build if left out."""
    programs: dict[str, Program] = {}
    profilers: Profilers = {"time": {}}
    repeats: Repeats | None = None
    """Timing rounds; left out, until the verdict is clear or `budget` is spent."""
    budget: Seconds | None = None
    """Seconds for the rounds of one pair."""
    threshold: Threshold = DEFAULT_THRESHOLD
    """The smallest change worth a verdict."""
    gate: Gate | None = None
    """The metrics that gate, and their thresholds, in place of those that do by default."""
    pairing: Pairing = "interleaved"
    """shared-core runs both sides at once on one core, and compares CPU time."""
    resources: Resources = Resources()
    """Defaults for every program's `resources`."""
    setup: Script | None = None
    """Shell lines, such as `module load`, in whose environment all builds and programs run."""
    imports: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
    """Files that were recorded elsewhere, as builds."""


def json_schema() -> str:
    schema = Config.model_json_schema()
    program, resources = (schema["$defs"][name]["properties"] for name in ("Program", "Resources"))
    for key in (program["timeout"], *resources.values()):
        key.get("anyOf", []).append({"type": "string", "pattern": r"\{.+\}"})  # a parameter
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
