"""A stored run: run.json, stdout, stderr, raw/ and tables/."""

from __future__ import annotations

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.store.files import file_tail, from_fields, now, read_json, write_draft_json
from profmatrix.store.folder import ResultsFolder

BUSY_SHARE = 0.25  # of all CPUs: a run's `other_load` above this means a busy machine
# Keys of a run's `details`.
MACHINE = "machine"  # what its host is one of, where that is a cluster's node or a CI runner
MERGED_FROM = "merged_from"  # the results folder in which it was made
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def new_run_id(key: str | None = None) -> str:
    """KEY-TIME: a key's runs are found, oldest first, without opening any."""
    return f"{key or secrets.token_hex(10)}-{time.time_ns() // 1000:013x}{secrets.token_hex(1)}"


def key_of(run_id: str) -> str:
    return run_id.partition("-")[0]


@dataclass
class Run:
    run_id: str
    profiler: str
    status: str = "ok"  # ok, failed, timeout or skipped
    message: str | None = None
    exit_code: int | None = None
    started_at: str = field(default_factory=now)
    ended_at: str | None = None
    host: str | None = None
    cpu: str | None = None
    tool_version: str | None = None
    paired_with: str | None = None  # the run whose rounds were interleaved with this one's
    rounds: int | None = None
    seed: int | None = None  # of the order within rounds
    alpha: float | None = None  # this pair's share of its campaign's false-alarm rate
    primary_metric: str | None = None
    stdout_hash: str | None = None
    command: list[str] = field(default_factory=list)
    cwd: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[dict[str, Any]] = field(default_factory=list)  # findings made while measuring
    reads: dict[str, Any] | None = None  # of a campaign's run, from format 2 on
    profile_runs: list[str] = field(default_factory=list)  # of a suite's benchmarks
    imported: bool = False  # then there are no raw files, and the tables are the only copy


@contextmanager
def draft_run(folder: ResultsFolder, run_id: str) -> Iterator[Path]:
    """A scratch folder that `publish_run` turns into a run, or else is removed."""
    draft = folder.work / "drafts" / run_id
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish_run(folder: ResultsFolder, run: Run, draft: Path) -> None:
    run.ended_at = run.ended_at or now()
    write_draft_json(draft / "run.json", vars(run))
    folder.runs.mkdir(exist_ok=True)
    draft.rename(folder.run_folder(run.run_id))


def read_run(folder: ResultsFolder, run_id: str) -> Run:
    path = f"{folder.run_folder_text(run_id)}/run.json"
    try:
        return from_fields(Run, read_json(path))
    except FileNotFoundError:
        raise InputError("this run's file is missing", path) from None
    except TypeError:
        raise InputError("damaged: not a run's fields", path) from None


def failure_output(folder: ResultsFolder, run_id: str, limit: int = 4000) -> str:
    """The end of stderr or, as some programs and tools complain there, of stdout."""
    streams = (folder.run_folder(run_id) / name for name in ("stderr", "stdout"))
    # A link could put any of the reader's files into a report.
    own = (path for path in streams if path.is_file() and not path.is_symlink())
    return _COLOUR.sub("", next(filter(None, (file_tail(path, limit).strip() for path in own)), ""))
