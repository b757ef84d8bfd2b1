"""Where things are in a results folder, and its format version."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.files import read_json, write_json

FORMAT_VERSION = 2
FORMAT_FILE = "profmatrix.json"
TABLE_FILES = ("builds", "cells", "runs", "measurements", "comparisons")
NAME_RULE = "letters, digits, '.', '-' and '_', at most 128, not starting with '.' or '-'"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}")
_RUN_ID = re.compile(r"[0-9a-f]{20}-[0-9a-f]{15}")
_OUR_ENTRIES = ("runs", "records", "builds", "work", "timelines", "results.duckdb", "report.html")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def checked_name(text: str) -> str:
    if not is_name(text):
        raise InputError(f"{text!r} cannot be a name", hint=f"Names are {NAME_RULE}.")
    return text


@dataclass(frozen=True)
class ResultsFolder:
    root: Path

    @classmethod
    def existing(cls, root: Path) -> ResultsFolder:
        folder = cls(root.absolute())
        if not folder.exists():
            raise InputError(
                "no results here",
                root,
                hint="Make some with `profmatrix campaign`, `run` or `import`, or give --results.",
            )
        folder._check_format()
        return folder

    @classmethod
    def create(cls, root: Path) -> ResultsFolder:
        """Open the folder, making it if need be. Other files in it are left alone."""
        folder = cls(root.absolute())
        if folder.exists():
            # Runs of every format lie side by side; the file names the latest among them.
            if folder._check_format() < FORMAT_VERSION:
                write_json(folder._format_file, {"format": FORMAT_VERSION})
            return folder
        for name in _OUR_ENTRIES:
            if (root / name).exists() and not folder.exists():
                raise InputError(
                    f"not a profmatrix results folder, and it already holds {name}",
                    root,
                    hint="Name another folder with --results.",
                )
        write_json(folder._format_file, {"format": FORMAT_VERSION})
        return folder

    def exists(self) -> bool:
        return self._format_file.is_file()

    def _check_format(self) -> int:
        content = read_json(self._format_file)
        version = content.get("format") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise InputError("damaged: it names no format version", self._format_file)
        if version > FORMAT_VERSION:
            raise InputError(
                f"results format {version} is newer than this profmatrix reads ({FORMAT_VERSION})",
                self._format_file,
                hint="Upgrade profmatrix.",
            )
        return version

    @property
    def _format_file(self) -> Path:
        return self.root / FORMAT_FILE

    @cached_property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def reads(self) -> Path:
        """Sets of the files that runs have read, each stored once."""
        return self.root / "reads"

    @property
    def sources(self) -> Path:
        return self.root / "sources"

    @property
    def records(self) -> Path:
        return self.root / "records"

    @property
    def builds(self) -> Path:
        return self.root / "builds"

    @cached_property
    def work(self) -> Path:
        """Plans, logs, locks and unfinished runs: nothing that a result depends on."""
        return self.root / "work"

    @property
    def database(self) -> Path:
        return self.root / "results.duckdb"

    @property
    def table_files(self) -> dict[str, Path]:
        """Copies of the database's tables that other workflows' rules can depend on."""
        return {table: self.root / "tables" / f"{table}.parquet" for table in TABLE_FILES}

    @property
    def timelines(self) -> Path:
        return self.root / "timelines"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    def run_folder(self, run_id: str) -> Path:
        return self.runs / checked_name(run_id)

    def run_folder_text(self, run_id: str) -> str:
        """For loops over every run, where a `Path` costs as much as reading the file."""
        return f"{self.runs}/{checked_name(run_id)}"

    def run_ids(self) -> list[str]:
        """Sorted, which puts the runs of one key in the order they were made."""
        if not self.runs.is_dir():
            return []
        return sorted(filter(_RUN_ID.fullmatch, os.listdir(self.runs)))  # noqa: PTH208
