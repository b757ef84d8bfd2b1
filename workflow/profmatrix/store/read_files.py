"""The files that a stored run has read, for those who compare runs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from profmatrix.errors import InputError
from profmatrix.store.files import read_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import read_run


@dataclass
class ReadFiles:
    """Empty for a run that was not watched, such as an import."""

    build: str | None = None  # its folder at the time
    digests: dict[str, str] = field(default_factory=dict)  # by path


def read_files(folder: ResultsFolder, run_id: str) -> ReadFiles:
    found = ReadFiles()
    with suppress(OSError, InputError):
        if reads := read_run(folder, run_id).reads:
            found.build = reads["build"] or None
            for set_id in reads["sets"]:
                for kind, name, state in read_json(folder.reads / f"{set_id}.json"):
                    if kind == "file" and state:
                        root, _, rest = name.partition("/")
                        found.digests[f"{reads.get(root.strip('{}'), root)}/{rest}"] = state
    return found
