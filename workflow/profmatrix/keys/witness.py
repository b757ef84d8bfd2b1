"""Records the reads of a task's sides while they are measured."""

from __future__ import annotations

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from profmatrix.keys.collecting import Collector, matches
from profmatrix.keys.files import digest_of, is_under, keep_digests, kept_digests
from profmatrix.keys.reads import Checker, Place, Reads, ReadsStore, files_digest
from profmatrix.keys.sides import executable_of, place_of
from profmatrix.keys.states import COMMAND, FILE, GPU, UNKNOWN, Present
from profmatrix.measure.task import TMP, Side
from profmatrix.measure.watching import EXECUTED, Watched, identity_of, unwatched_note
from profmatrix.native import cache_folder
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run


class ReadsWitness:
    """The `Witness` of a campaign's measurer."""

    def __init__(self, folder: ResultsFolder, environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._environment = environment
        self._digests = kept_digests(folder)
        self._store = ReadsStore(folder.reads)
        self._ours = [str(folder.work), str(folder.runs), str(cache_folder())]
        self._known: dict[tuple[Place, str], dict[tuple[str, ...], Reads]] = defaultdict(dict)
        self._open: dict[str, tuple[Place, Collector]] = {}  # by run id
        self._written: set[str] = set()  # by the runs whose rounds take turns with the open ones

    def begin(self, run: Run, side: Side, uses_gpu: bool) -> None:
        if not self._open:
            self._written = set()
        place = place_of(side, self._environment)
        outputs = [
            path
            for pattern in side.outputs
            for start in {place.config, side.cwd}
            for path in [os.path.join(start, pattern), *matches(pattern, start)]
        ]
        cwd = "" if is_under(os.path.normpath(side.cwd), place.build) else side.cwd
        collector = Collector(
            place, Present(self._digests), [*self._ours, *outputs], cwd, self._known[place, cwd]
        )
        collector.add_declared(side.inputs, place.config)
        if side.stdin and TMP not in side.stdin and not side.prepare:
            collector.add_tree(side.stdin)
        if uses_gpu:
            collector.add(GPU, "")
        self._open[run.run_id] = place, collector

    def saw(self, run: Run, side: Side, watched: Watched) -> None:
        place, collector = self._open[run.run_id]
        collector.look_again(Present(self._digests))
        collector.add_watched(watched)
        self._written |= collector.may_write
        if side.stdin and TMP not in side.stdin:
            collector.add_tree(side.stdin)
        executable = executable_of(side.argv[0], side.cwd, place.search)
        if side.launcher and run.status == "ok" and not _has_started(watched, executable):
            watched.blind = watched.blind or "its launcher starts it out of sight"
        if watched.blind:
            run.notes.append({"kind": "unwatched", "message": unwatched_note(watched.blind)})
            self._add_all_nearby(collector, side, executable)
        run.reads = self._store.save(collector.reads, place)
        code = digest_of([side.hashes["code"], files_digest(collector.reads)])
        run.hashes = {**side.hashes, "code": code}

    def holds_for(self, run: Run, side: Side) -> bool:
        """Whether `side` would read the same bytes as the run did."""
        checker = Checker(self._store, Present(self._digests))
        return bool(run.reads and not checker.change(run.reads, place_of(side, self._environment)))

    def end(self, runs: Sequence[Run]) -> None:
        """Kept under what an input was before it changed, a run would come back as a wrong one."""
        for run in runs:
            place, collector = self._open.pop(run.run_id)
            for path, identity in collector.identities.items():
                if path not in self._written and identity_of(path) != identity:
                    collector.put(FILE, path, UNKNOWN)
                    run.reads = self._store.save(collector.reads, place)
                    if run.status == "ok" and path in collector.opened:
                        run.status, run.message = "failed", f"{path} changed during the campaign"
                    break

    def close(self) -> None:
        keep_digests(self._folder, self._digests)

    def _add_all_nearby(self, collector: Collector, side: Side, executable: str | None) -> None:
        place, cwd = collector.place, side.cwd
        collector.ignore(side.config_file)
        collector.add(GPU, "")
        words = [*side.launcher, *side.argv, *side.env.values()]
        parts = {part for word in words for part in re.split(r"[\s=:]|^@", word) if part}
        programs = {executable_of(part, cwd, place.search) for part in parts} | {executable}
        named = {os.path.join(cwd, part) for part in {*words, *parts}}
        # Not "/", or the home folder that some option names.
        named = {p for p in named if not is_under(place.config, os.path.normpath(p).rstrip("/"))}
        for path in {place.build, place.config, cwd, *named}:
            if TMP not in path and os.path.exists(path):
                collector.add_tree(path)
        for word in (side.argv[0], *side.launcher[:1]):
            if "/" not in word:
                collector.add(COMMAND, word)
        environment = {**side.prepared.applied_to(self._environment), **side.env}
        for program in filter(None, programs):
            for path in [program, *_libraries(program, cwd, environment)]:
                collector.add_tree(path)


def _has_started(watched: Watched, executable: str | None) -> bool:
    started = {touch.real for touch in watched.touches.values() if EXECUTED in touch.kinds}
    return executable is not None and os.path.realpath(executable) in started


def _libraries(program: str, cwd: str, environment: Mapping[str, str]) -> list[str]:
    """As the loader resolves them in the run's own environment."""
    usable = {name: value for name, value in environment.items() if TMP not in value}
    with suppress(OSError):
        listed = subprocess.run(
            ["ldd", program], env=usable, cwd=None if TMP in cwd else cwd, capture_output=True
        ).stdout
        named = re.findall(r"^\s*(?:.*? => )?(/.+) \(0x[0-9a-f]+\)$", os.fsdecode(listed), re.M)
        return list(map(str, named))
    return []
