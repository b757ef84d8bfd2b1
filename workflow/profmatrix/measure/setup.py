"""Runs a config's `setup` lines, and tells what they did to the environment."""

from __future__ import annotations

import hashlib
import os
import re
import resource
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from profmatrix.measure.process import Launcher, described_exit
from profmatrix.store.files import file_tail

_SCRIPT = Path(__file__).with_name("setup.bash")
_SHELLS_OWN = re.compile(r"_|SHLVL|PWD|OLDPWD")
# What modules and conda keep for themselves, in order to unload again. It tells of their past.
_BOOKKEEPING = re.compile(
    r"BASH_FUNC_.*|__(MODULES|LMOD)_.*|_ModuleTable.*|.*_modshare|PS1|CONDA_SHLVL"
)


@dataclass(frozen=True, eq=False)
class Prepared:
    """What `setup` came to."""

    changes: dict[str, str | None] = field(default_factory=dict)  # None unsets a variable
    inherited: dict[str, str] = field(default_factory=dict)  # what those were before
    limits: dict[int, int] = field(default_factory=dict)  # the soft ones that `ulimit` changed
    failure: str | None = None
    output: str = ""  # its end

    def applied_to(self, environment: Mapping[str, str]) -> dict[str, str]:
        merged = {**environment, **self.changes}
        return {name: value for name, value in merged.items() if value is not None}

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        before = dict(os.environ)
        try:
            _become(self.applied_to(before))
            yield
        finally:
            _become(before)

    @cached_property
    def own_values(self) -> dict[str, str]:
        """`/opt/bin:$PATH` as that, since what it inherits differs from shell to shell."""
        values = {}
        for name, value in sorted(self.changes.items()):
            if value is not None and (before := self.inherited.get(name)):
                value = re.sub(rf"(?<![^: ]){re.escape(before)}(?![^: ])", f"${name}", value)
            if not _BOOKKEEPING.fullmatch(name):
                values[name] = "(unset)" if value is None else value
        return values

    def digests(self, *folders: str) -> dict[str, str]:
        """By variable, for keys: a value may be a secret. Where `folders` lie does not count."""
        found = {f"ulimit {number}": str(limit) for number, limit in self.limits.items()}
        for name, value in self.own_values.items():
            for number, folder in enumerate(folders):
                value = value.replace(folder, f"\0{number}")
            found[name] = hashlib.sha256(os.fsencode(value)).hexdigest()[:16]
        return found


NOTHING = Prepared()


class Setups:
    """Runs each sequence of scripts once."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = dict(environment)
        self._done: dict[tuple[str, ...], Prepared] = {}

    def prepared(self, scripts: Sequence[str], folder: Path | str) -> Prepared:
        if not scripts:
            return NOTHING
        key = (str(folder), *scripts)
        if key not in self._done:
            self._done[key] = self._run(scripts, str(folder))
        return self._done[key]

    def _run(self, scripts: Sequence[str], folder: str) -> Prepared:
        bash = shutil.which("bash", path=f"{self.environment.get('PATH', '')}:{os.defpath}")
        if bash is None:
            return Prepared(failure="`setup` needs bash, which was not found")
        with tempfile.TemporaryDirectory(prefix="profmatrix-") as scratch, Launcher() as launcher:
            log, dumps = Path(scratch, "log"), [Path(scratch, name) for name in ("before", "after")]
            argv = [bash, "-c", _SCRIPT.read_text(), "setup", scratch, *scripts]
            env = {**self.environment, "PWD": folder}
            ending = launcher.run(argv, env=env, cwd=folder, stdout=log, stderr=log)
            if ending.exit_code or not all(dump.exists() for dump in dumps):
                cause = described_exit(ending.exit_code) if ending.exit_code else "ended its shell"
                return Prepared(failure=f"`setup` {cause}", output=file_tail(log))
            before, after = map(_variables, dumps)
            limits = [_soft_limits(dump.with_suffix(".limits")) for dump in dumps]
        changed = [n for n in before | after if before.get(n) != after.get(n)]
        changed = [name for name in changed if not _SHELLS_OWN.fullmatch(name)]
        return Prepared(
            {name: after.get(name) for name in changed},
            {name: before[name] for name in changed if name in before},
            dict(limits[1].items() - limits[0].items()),
        )


def _become(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)


def _soft_limits(dump: Path) -> dict[int, int]:
    """The kernel lists them in the order of their numbers."""
    found = re.findall(r"^Max [a-z ]+? +(\d+|unlimited) ", dump.read_text(), re.MULTILINE)
    return {
        n: int(text) if text.isdigit() else resource.RLIM_INFINITY for n, text in enumerate(found)
    }


def _variables(dump: Path) -> dict[str, str]:
    entries = os.fsdecode(dump.read_bytes()).split("\0")[:-1]
    return dict(entry.partition("=")[::2] for entry in entries)
