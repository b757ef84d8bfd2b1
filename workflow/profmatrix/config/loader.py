"""From a config file to a checked campaign. Every refusal names its line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from profmatrix.config import git, matrix, placeholders, varying
from profmatrix.config.commit_notes import commit_notes
from profmatrix.config.model import Campaign, Cell, ResolvedBuild, ResolvedProgram
from profmatrix.config.options import checked_option, checked_options, known_profiler
from profmatrix.config.schema import Build, Config, Metric, Program, Resources
from profmatrix.config.suites import check_suites, suite_metrics
from profmatrix.config.yaml_source import Where, YamlSource
from profmatrix.errors import InputError, choices
from profmatrix.store.folder import NAME_RULE, is_name

MOST_CELLS = 100_000
MOST_BUILDS = 1000  # from one entry's parameters
_PATHS = ("path", "source", "git", "rev", "revs")
_EXPECTED = {
    "string_type": "one value",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number, with a decimal point if any",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}
_SHELL_SYNTAX = {"|", "||", "&&", ">", ">>", "<", "2>", "2>&1", ">/dev/null", "2>/dev/null"}


def load_campaign(path: Path, revs: Mapping[str, str] | None = None) -> Campaign:
    """`revs` replace the `rev` or `revs` of the builds that they name."""
    source = YamlSource.read(path)
    templates = varying.take_templates(source.content)
    try:
        config = Config.model_validate(source.content)
    except ValidationError as error:
        # A misspelt key explains the missing one, so it comes first.
        problems = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explained(source, problems[0]) from None
    for name, rev in (revs or {}).items():
        _replace_rev(config, name, rev)
    return _Loader(source, config, templates).campaign()


def _replace_rev(config: Config, name: str, rev: str) -> None:
    known = [each for each, build in config.builds.items() if build.git]
    if name not in known:
        raise InputError(f"--rev names {name}, which is no git build", hint=choices(name, known))
    build = config.builds[name]
    is_range = ".." in rev and "..." not in rev
    build.rev, build.revs = (None, rev) if is_range else (rev, None)


def _explained(source: YamlSource, problem: Mapping[str, Any]) -> InputError:
    where, kind, given = problem["loc"], problem["type"], problem["input"]
    key = next((part for part in reversed(where) if isinstance(part, str)), "the config")
    if kind == "extra_forbidden":
        return source.error(where, f"unknown key {key!r}", choices(key, _keys_beside(where)))
    if kind == "missing":
        return source.error(where, f"{where[-2]} needs the key {key!r}")
    if isinstance(given, dict) and len(given) == 1 and None in given.values():
        hint = "Put quotes around a value that starts with {."
        return source.error(where, f"{key} must be text, but YAML reads a map here", hint)
    shown = {dict: "a map", list: "a list", type(None): "nothing"}.get(type(given), repr(given))
    if kind in _EXPECTED:
        return source.error(where, f"{key} must be {_EXPECTED[kind]}, not {shown}")
    if kind == "too_short":
        return source.error(where, f"{key} is empty")
    if kind == "value_error":
        return source.error(where, f"{key} {problem['msg'].removeprefix('Value error, ')}")
    advice = (
        "It is a fraction: write 0.02 or 2%."
        if {key, *where[-2:-1]} & {"threshold", "gate"}
        else None
    )
    cause = "docs/config.md gives its form" if "pattern" in kind else problem["msg"].lower()
    return source.error(where, f"{key} cannot be {shown}: {cause}", advice)


def _keys_beside(where: Where) -> list[str]:
    if len(where) == 1:
        return list(Config.model_fields)
    if len(where) == 3:
        return list((Build if where[0] == "builds" else Program).model_fields)
    return list((Metric if len(where) == 5 else Resources).model_fields)


class _Loader:
    def __init__(
        self, source: YamlSource, config: Config, templates: dict[str | None, varying.Templates]
    ) -> None:
        self._varying = templates
        self._source = source
        self._config = config
        self._folder = source.path.absolute().parent.resolve()

    @contextmanager
    def _at(self, *where: str | int) -> Iterator[None]:
        """Errors that have no place yet get this one."""
        try:
            yield
        except InputError as error:
            if error.path is not None:
                raise
            raise self._source.error(where, error.cause, error.hint) from None

    def campaign(self) -> Campaign:
        config = self._config
        self._check_outline()
        with self._at("setup"):
            placeholders.check(config.setup or "", ["config"], "setup", shell=True)
        builds: dict[str, ResolvedBuild] = {}
        for name, build in config.builds.items():
            with self._at("builds", name):
                for each, resolved in self._builds_of_entry(name, build):
                    if each in builds or each in config.imports:
                        raise InputError(f"two builds are called {each}")
                    builds[each] = resolved
        names = [*builds, *config.imports]
        if config.baseline not in (None, *names):
            cause = f"the baseline {config.baseline!r} is not one of the builds"
            raise self._source.error(["baseline"], cause, choices(config.baseline or "", names))
        default_profilers = self._profilers(config.profilers, "profilers")
        campaign = Campaign(
            name=config.name or self._source.path.stem,
            config_file=self._folder / self._source.path.name,
            shown_config_file=str(self._source.path),
            builds=builds,
            baseline=config.baseline or names[0],
            programs={name: self._program(name, default_profilers) for name in config.programs},
            imports={name: self._import_paths(name) for name in config.imports},
            threshold=config.threshold,
            setup=config.setup,
            gate={n: config.threshold if t is None else t for n, t in (config.gate or {}).items()},
            notes=list(commit_notes(builds, config.baseline or names[0], self._source.path)),
        )
        check_suites(campaign)
        _excuse_others_metrics(campaign, [n for n, own in config.programs.items() if not own.gate])
        for name in campaign.programs:
            if next(campaign.cells(name), None) is None:
                raise campaign.error(name, "exclude", f"exclude leaves {name} no cell")
        return campaign

    def _check_outline(self) -> None:
        config, error = self._config, self._source.error
        if not config.builds and (config.programs or not config.imports):
            raise error(["builds"], "the config has no builds", "Add one: builds: {v1: {path: .}}")
        if config.builds and not config.programs:
            raise error(["programs"], "the config has no programs")
        for section in ("builds", "programs", "imports"):
            for name in getattr(config, section):
                if not is_name(name):
                    cause = f"{name!r} cannot be a name"
                    raise error([section, name], cause, f"Names are {NAME_RULE}.")
        cells = 0
        for name, program in config.programs.items():
            cells += matrix.size_of(program)
            if cells > MOST_CELLS:
                cause = f"the matrix has {cells:,} cells or more; the limit is {MOST_CELLS:,}"
                raise error(["programs", name, "params"], cause, "Split it into campaigns.")

    def _existing(self, text: str, *where: str | int) -> Path:
        path = self._folder / Path(text).expanduser()
        if not path.exists():
            raise self._source.error(where, f"{text} does not exist (looked for {path})")
        return path.resolve()

    def _import_paths(self, name: str) -> list[Path]:
        return [self._existing(text, "imports", name) for text in self._config.imports[name]]

    def _builds_of_entry(self, name: str, build: Build) -> Iterator[tuple[str, ResolvedBuild]]:
        where, error = ("builds", name), self._source.error
        matrix.check_matrix(self._source, where, build, ["build", "out"])
        if (size := matrix.size_of(build)) > MOST_BUILDS:
            cause = f"{name} makes {size:,} builds; the limit is {MOST_BUILDS:,}"
            raise error([*where, "params"], cause, "Split it into campaigns.")
        if not (points := matrix.named_points(name, build)):
            raise error([*where, "exclude"], f"exclude leaves {name} no build")
        own, owner = matrix.names_of(build), f"build {name}"
        with self._at(*where, "command"):
            placeholders.check(build.command or "", ["out", *own], owner, shell=True)
        with self._at(*where, "setup"):
            placeholders.check(build.setup or "", ["config", *own], owner, shell=True)
        self._check_env(build.env, ["build", *own], owner, *where)
        for each, values in points.items():
            texts = {key: text for key in _PATHS if (text := getattr(build, key))}
            settings = {
                **{key: placeholders.filled_path(text, values) for key, text in texts.items()},
                "inputs": [placeholders.filled_path(text, values) for text in build.inputs],
                "env": {k: placeholders.partly_filled(v, values) for k, v in build.env.items()},
                **{"params": {}, "cases": [], "exclude": []},
            }
            yield from self._builds(name, build.model_copy(update=settings), each, values).items()

    def _builds(
        self, name: str, build: Build, own_name: str, params: dict[str, str]
    ) -> dict[str, ResolvedBuild]:
        """One point of the entry `name`: a build, or one for each of its `revs`."""
        kinds = [kind for kind in ("path", "source", "git") if getattr(build, kind)]
        if len(kinds) != 1:
            raise InputError(f"build {name} needs exactly one of path, source and git")
        kind = kinds[0]
        needs = {"rev": ["git"], "revs": ["git"], "command": ["source", "git"]}
        for key, allowed in {**needs, "inputs": needs["command"]}.items():
            if getattr(build, key) and kind not in allowed:
                cause = f"{key} goes with {' or '.join(allowed)}, not with {kind}"
                raise self._source.error(["builds", name, key], cause)
        if kind == "source" and not build.command:
            raise InputError(f"build {name} has a source, and so needs a command")
        if build.rev and build.revs:
            raise InputError("give rev or revs, not both")
        folder = self._existing(getattr(build, kind), "builds", name, kind)
        if not folder.is_dir():
            hint = "Name the folder here, and the file in the program's command: {build}/FILE."
            raise self._source.error(["builds", name, kind], f"{folder} is not a folder", hint)
        values = {**build.model_dump(), kind: str(folder), "origin": getattr(build, kind)}
        values |= {"entry": name, "values": params}
        if kind != "git":
            return {own_name: ResolvedBuild(**values)}
        with self._at("builds", name, "revs" if build.revs else "rev"):
            revs, series = _revs(own_name, build, folder), build.revs and own_name
            return {
                each: ResolvedBuild(**values, commit=git.resolve(folder, rev), series=series)
                for each, rev in revs.items()
            }

    def _check_env(self, env: dict[str, str], known: list[str], owner: str, *where: str) -> None:
        for variable, value in env.items():
            with self._at(*where, "env", variable):
                if not variable or "=" in variable:
                    raise InputError(f"{variable!r} cannot be a variable's name")
                placeholders.check(value, known, owner)

    def _profilers(self, given: dict[str, dict], *where: str) -> dict[str, dict[str, Any]]:
        checked = {}
        for index, (name, options) in enumerate(given.items()):
            own: Where = (*where, index) if (*where, index) in self._source.lines else where
            with self._at(*own, name):
                profiler = known_profiler(name)
                for option, value in options.items():
                    with self._at(*own, name, option):
                        checked_option(profiler, option, value)
                checked[name] = checked_options(profiler, options)
        return checked

    def _program(self, name: str, default_profilers: dict[str, dict]) -> ResolvedProgram:
        config, program, where = self._config, self._config.programs[name], ("programs", name)
        matrix.check_matrix(self._source, where, program, ["build", "tmp"])
        known, owner = ["build", "tmp", "config", *matrix.names_of(program)], f'program "{name}"'
        for key in ("command", "inputs", "outputs", "stdin", "cwd", "launcher", "prepare"):
            value = getattr(program, key)
            with self._at(*where, key):
                # Together, since splitting into words takes {n * 2} apart.
                text = " ".join(value) if isinstance(value, list) else value or ""
                placeholders.check(text, known, owner, shell=key == "prepare")
        with self._at(*where, "setup"):
            lasting = [each for each in known if each != "tmp"]
            placeholders.check(program.setup or "", lasting, owner, shell=True)
        self._check_env(program.env, known, owner, *where)
        with self._at(*where, "command"):
            _check_no_shell_syntax(self._source.content["programs"][name]["command"], program)
        profilers = default_profilers
        if program.profilers:
            profilers = self._profilers(program.profilers, *where, "profilers")
        for metric, settings in program.metrics.items():
            with self._at(*where, "metrics", metric):
                _check_metric(metric, settings, profilers)
        resources = {
            **config.resources.model_dump(exclude_none=True),
            **program.resources.model_dump(exclude_none=True),
        }
        own_pace = program.repeats or program.budget
        return ResolvedProgram.model_construct(
            **{
                **dict(program),
                "profilers": profilers,
                "threshold": config.threshold if program.threshold is None else program.threshold,
                "repeats": program.repeats if own_pace else config.repeats,
                "budget": program.budget or config.budget,
                "gate": program.gate or config.gate,
                "pairing": program.pairing or config.pairing,
                "resources": Resources(**resources),
                "varying": self._templates(name, program),
                "lines": {key: self._source.line_of([*where, key]) for key in ["", *dict(program)]},
            }
        )

    def _templates(self, name: str, program: Program) -> varying.Templates:
        """Each is tried with every cell's values."""
        own, known = self._varying.get(name, {}), matrix.names_of(program)
        shared = self._varying[None].items()
        templates = {k: text for k, text in shared if getattr(program.resources, k) is None} | own
        for key, text in templates.items():
            section = ("programs", name) if key in own else ()
            with self._at(*section, *([] if key == "timeout" else ["resources"]), key):
                placeholders.check(text, known, f'program "{name}"')
                for params in matrix.points_of(program):
                    try:
                        varying.settings_for({key: text}, params)
                    except ValidationError as error:
                        cause = _explained(self._source, error.errors()[0]).cause
                        cell = Cell(name, params).label
                        raise InputError(f"for {cell}, {cause}") from None
        return templates


def _excuse_others_metrics(campaign: Campaign, programs: list[str]) -> None:
    """Of the config's own `gate`, a program need not have what only others declare."""
    if not campaign.gate:
        return
    declared = {
        name: suite_metrics(campaign, name)
        or {*program.metrics}
        | {m.name for each in program.profilers or () for m in known_profiler(each).metrics}
        for name, program in campaign.programs.items()
    }
    anywhere = set().union(*(declared[name] for name in programs))
    for name in programs:
        lacking = anywhere - declared[name]
        campaign.programs[name].gate_optional = tuple(n for n in campaign.gate if n in lacking)


def _revs(name: str, build: Build, repository: Path) -> dict[str, str]:
    if not build.revs:
        return {name: build.rev or "HEAD"}
    start, dots, end = build.revs.partition("..")
    if not (start and dots) or end.startswith("."):
        raise InputError(f"revs must be a range such as v1..main, not {build.revs!r}")
    commits = git.commits_between(repository, start, end or "HEAD")
    if len(commits) > git.MOST_COMMITS:
        raise InputError(f"{len(commits):,} commits are past the limit of {git.MOST_COMMITS:,}")
    return {f"{name}-{commit[:10]}": commit for commit in commits}


def _check_no_shell_syntax(typed: Any, program: Program) -> None:
    """A `>` that reached the program as an argument would measure something else than meant."""
    bare = (
        set(re.sub(r"""'[^']*'|"[^"]*\"""", "x", typed).split()) if isinstance(typed, str) else ()
    )
    for word in _SHELL_SYNTAX.intersection(program.command).intersection(bare):
        raise InputError(
            f"the command holds {word}, but no shell runs it",
            hint="Use `stdin:`, or sh -c '…'. To pass it as an argument, put quotes around it.",
        )


def _check_metric(name: str, metric: Metric, profilers: dict[str, dict]) -> None:
    if not any(known_profiler(each).keeps_launcher_figures for each in profilers):
        raise InputError("metrics are read during the timing rounds, so profilers must hold time")
    if name in ("wall_ns", "user_ns", "system_ns", "max_rss_bytes"):
        raise InputError(f"{name} is measured already; give this metric another name")
    try:
        re.compile(metric.regex)
    except re.error as error:
        raise InputError(f"the regex of {name} is not valid: {error}") from None
