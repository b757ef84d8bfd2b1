"""Makes `source` and `git` builds, and knows when one need not be made again."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from profmatrix.builds.incremental import Effort, Kept, can_resume
from profmatrix.builds.moving import file_that_names
from profmatrix.builds.private_copy import Manifest, PrivateCopy
from profmatrix.builds.reading import add_neighbours_reads, add_outside_reads, source_reads
from profmatrix.config import git
from profmatrix.config.model import Campaign
from profmatrix.config.placeholders import filled, filled_for_shell, names_in
from profmatrix.config.setups import build_setup
from profmatrix.errors import InputError
from profmatrix.keys.collecting import Collector, matches
from profmatrix.keys.files import digest_of, is_under
from profmatrix.keys.reads import BUILD, Checker, Place, Reads, ReadsStore
from profmatrix.keys.states import FILE, FOLDER, Present
from profmatrix.measure.digests import Digests
from profmatrix.measure.process import Launcher, described_exit
from profmatrix.measure.setup import Setups
from profmatrix.measure.variables import changed_variable, portable_variables, steering_variables
from profmatrix.measure.watching import DISTURBED, Watched, take_log
from profmatrix.store.files import file_tail, read_json_or_empty, remove_tree, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import locked
from profmatrix.store.sources import has_sources, keep_sources

_LOG_LINES = 20
HEADER_FOLDERS = [
    Path(__file__).parent.parent / "profilers" / name for name in ("common/itt", "warplog")
]


@dataclass(frozen=True)
class Built:
    folder: str | None = None
    failure: str | None = None  # with the end of the log
    unwatched: str | None = None  # why all of its sources count
    sources: str | None = None  # their digest in store/sources.py


class _Failure(InputError):
    pass


class _Disturbed(_Failure):
    """It may work if it is not watched."""


def mark_used(results: ResultsFolder, built: Built) -> None:
    """`clean --older-than` goes by the time of the folder that holds a build."""
    parents = Path(built.folder).parents if built.folder else ()
    for home in (folder for folder in parents if folder.parent == results.builds):
        os.utime(home)


class Builder:
    def __init__(
        self,
        campaign: Campaign,
        name: str,
        results: ResultsFolder,
        digests: Digests,
        setups: Setups,
    ) -> None:
        self._campaign = campaign
        self._build = build = campaign.builds[name]
        self._results = results
        self._digests = digests
        scripts = build_setup(campaign, name, str(campaign.folder)) if build.command else []
        self._prepared = setups.prepared(scripts, campaign.folder)
        self._environment = environment = self._prepared.applied_to(setups.environment)
        self._origin = Path(build.path or build.source or build.git or "")
        recipe = [build.origin, build.commit and build.commit.id, build.command, build.env]
        recipe += [build.values] if build.values else []
        recipe += build_setup(campaign, name, "{config}") if scripts else []
        self._home = results.builds / digest_of(recipe)[:16]
        self._out = self._home / "out"
        self._stamp = self._home / "built.json"
        self._reads = ReadsStore(self._home / "reads")
        search = filled(build.env.get("PATH", ""), {"build": str(self._out)})
        # A commit's sources are not in the user's tree.
        sources = str(self._origin if build.source else self._home)
        self._place = Place(sources, str(campaign.folder), search or environment.get("PATH", ""))
        steering = steering_variables(setups.environment, of_build=True)
        self._variables = portable_variables(steering, self._place.config)
        self._variables |= self._prepared.digests(self._place.config)

    def current(self) -> Built | None:
        """None where it has to be made."""
        if self._build.path:
            return Built(self._build.path)
        return None if self.change() else self._built()

    @property
    def outdated_copies(self) -> dict[str, str]:
        """Originals by their copies: edits that the build did not read, but a program may."""
        if (kept := self._kept()) is None:
            return {}
        names = kept.copy.outdated(kept.manifest, kept.products, Present(self._digests))
        return {f"{kept.copy.path}{name}": f"{self._origin}{name}" for name in names}

    def refreshed(self) -> Built:
        """A build that is made, with its `outdated_copies` copied anew."""
        if self.outdated_copies and (kept := self._kept()):
            kept.manifest = kept.copy.update(kept.manifest, kept.products)
            kept.save()
            sources = keep_sources(self._results, kept.copy.path)
            write_json(self._stamp, read_json_or_empty(self._stamp) | {"sources": sources})
        return self._built()

    def _kept(self) -> Kept | None:
        is_built = self._build.source and self._stamp.exists() and not self._home.is_symlink()
        return Kept.load(self._origin, self._home) if is_built else None

    def change(self) -> str | None:
        """Why it has to be made, in words."""
        if self._prepared.failure:
            return f"its {self._prepared.failure}"
        for pattern in self._build.inputs:
            if not matches(pattern, self._place.config):
                cause = f"no file matches the build input {pattern}"
                raise InputError(cause, self._campaign.shown_config_file)
        stamp = read_json_or_empty(self._stamp)
        return self._change_of_setting(stamp) or self._checker().change(stamp["reads"], self._place)

    def _change_of_setting(self, stamp: dict[str, Any]) -> str | None:
        if "reads" not in stamp or self._home.is_symlink():
            return "it is new, or its command or commit is"
        has_parts = set(stamp["made"]) <= set(self._made())
        if not (has_parts and has_sources(self._results, stamp.get("sources"))):
            return "a part of it is gone"
        if self._build.source and not self._kept():
            return "its copy of the sources is gone"
        if stamp["inputs"] != self._build.inputs:
            return "its `inputs` changed"
        then = stamp["home"], stamp["reads"]["config"]
        now = str(self._home), self._place.config
        left = [old for old, new in zip(then, now, strict=True) if not is_under(new, old)]
        if left and (file := file_that_names(self._out.resolve(), left)):
            return f"it has moved, and {file.name} names its old place"
        return changed_variable(stamp["variables"], self._variables)

    def make(self, again: bool = False) -> Built:
        if failure := self._prepared.failure:
            end = self._prepared.output.splitlines()[-_LOG_LINES:]
            return Built(failure="\n".join([f"its {failure}" + ":" * bool(end), *end]))
        # One at a time for each repository, whose commits share a place to be built in.
        shared = self._results.builds / f"from-{digest_of(self._build.origin)[:16]}"
        with locked(shared / "lock"):
            if not again and (built := self.current()):
                mark_used(self._results, built)
                return built if self._build.path else self.refreshed()
            try:
                if self._build.git:
                    self._from_commit(shared)
                elif again or not self._resume():
                    self._from_source()
            except InputError as error:
                return Built(failure=str(error))
        return self._built()

    def _built(self) -> Built:
        stamp = read_json_or_empty(self._stamp)
        return Built(str(self._out.resolve()), None, stamp["unwatched"], stamp["sources"])

    def _made(self) -> list[str]:
        return sorted(path.name for path in self._out.glob("*"))

    def _checker(self) -> Checker:
        return Checker(self._reads, Present(self._digests))

    def _builds_in_place(self) -> bool:
        """Without {out}, the build is the copy of the sources in which the command has run."""
        return "out" not in names_in(self._build.command or "", shell=True)

    def _clear(self) -> None:
        self._home.unlink() if self._home.is_symlink() else remove_tree(self._home)
        self._home.mkdir(parents=True)

    def _make_out(self, sources: Path) -> None:
        if self._builds_in_place():
            self._out.symlink_to(sources.relative_to(self._home))
        else:
            self._out.mkdir()

    def _from_source(self, watch: bool = True) -> None:
        self._clear()
        copy = PrivateCopy(self._origin, self._home)
        manifest = copy.update()
        self._make_out(copy.path)
        try:
            watched, reads = self._run_in(copy, manifest, watch)
        except _Disturbed:
            self._from_source(watch=False)
            return
        effort, top = Effort.of(watched), str(copy.path)
        sources = {top + name for name in manifest.files.keys() - manifest.compiled}
        # A command that patches the sources cannot run on them twice.
        is_resumable = can_resume(watched) and sources.isdisjoint(effort.written)
        Kept(copy, manifest, effort, self._identity() if is_resumable else None).save()
        self._seal(reads, watched, keep_sources(self._results, copy.path))

    def _resume(self) -> bool:
        """Build in the kept copy, if only files' contents changed. Says whether that sufficed."""
        stamp, kept = read_json_or_empty(self._stamp), self._kept()
        if self._change_of_setting(stamp) or not kept or kept.resumable_at != self._identity():
            return False
        reads, changed, copy = self._reads.whole(stamp["reads"]), [], kept.copy
        present, top = Present(self._digests), str(copy.path)
        for (kind, name), state in (reads or {}).items():
            if (now := self._place.state(present, kind, name)) == state:
                continue
            if kind != FILE or {state, now} & {None, FOLDER}:
                return False
            changed.append((name, name.replace(BUILD, top, 1)))
        if not reads or not changed:
            return False

        self._stamp.unlink()
        before, manifest = kept.effort, copy.update(kept.manifest, kept.products)
        try:
            watched, later = self._run_in(copy, manifest, watch=True)
        except _Failure:
            return False  # it may only have stumbled over its last products
        effort = Effort.of(watched)
        paths = [os.path.realpath(self._place.actual(path)) for _, path in changed]
        is_seen = all((FILE, name) in later for name, _ in changed)
        if watched.blind or not is_seen or not before.is_matched_by(effort, paths):
            return False
        Kept(copy, manifest, before.together_with(effort), self._identity()).save()
        self._seal(reads | later, watched, keep_sources(self._results, copy.path))
        return True

    def _identity(self) -> list[Any]:
        """A copy of the folder has another, and is not built in again."""
        return [str(self._home), str(self._origin), self._home.stat().st_ino]

    def _run_in(self, copy: PrivateCopy, manifest: Manifest, watch: bool) -> tuple[Watched, Reads]:
        collector = self._collector()
        with copy.among_neighbours() as executions:
            executions.append(watched := self._run(copy.path, watch))
        collector.look_again(Present(self._digests))
        add_outside_reads(collector, watched, str(self._results.builds))
        add_neighbours_reads(collector, watched, copy)
        if watched.blind:
            collector.add_tree(self._place.config)
        return watched, collector.reads | source_reads(watched, copy, manifest, self._place)

    def _from_commit(self, shared: Path, watch: bool = True) -> None:
        assert self._build.commit
        self._clear()
        in_place, collector = self._builds_in_place(), self._collector()
        # Compilers write their folder's name into what they make. In one place, the same code
        # gives the same bytes; but a build that stays where it was made needs its own.
        checkout = (self._home if in_place else shared) / "checkout"
        remove_tree(checkout)
        try:
            folder = git.check_out(self._origin, self._build.commit.id, checkout)
            if not folder.is_dir():
                raise _Failure(f"commit {self._build.commit.id[:10]} has no folder {folder.name}")
            self._make_out(folder)
            watched = self._run(folder, watch) if self._build.command else Watched()
            sources = keep_sources(self._results, checkout)
        except _Disturbed:
            self._from_commit(shared, watch=False)
            return
        finally:
            remove_tree(checkout / ".git" if in_place else checkout)
        collector.look_again(Present(self._digests))
        add_outside_reads(collector, watched, str(self._results.builds))
        # The clone borrows the repository's objects, whose files change with every commit.
        reads = {k: state for k, state in collector.reads.items() if "/.git/" not in k[1]}
        self._seal(reads, watched, sources)

    def _collector(self) -> Collector:
        """With the `inputs` as they are before the command runs."""
        ignored = [str(self._results.builds), str(self._campaign.config_file)]
        collector = Collector(self._place, Present(self._digests), ignored, cwd="")
        collector.add_declared(self._build.inputs, self._place.config)
        return collector

    def _seal(self, reads: Reads, watched: Watched, sources: str) -> None:
        remove_tree(self._home / "reads")
        self._reads = ReadsStore(self._home / "reads")
        stamp = {
            "reads": self._reads.save(reads, self._place),
            "variables": self._variables,
            "inputs": self._build.inputs,
            "home": str(self._home),
            "made": self._made(),
            "unwatched": watched.blind,
            "sources": sources,
        }
        write_json(self._stamp, stamp)

    def _run(self, cwd: Path, watch: bool) -> Watched:
        out, log = str(self._out), self._home / "build.log"
        declared = {name: filled(value, {"build": out}) for name, value in self._build.env.items()}
        env = {**self._environment, "PWD": str(cwd), **declared}
        env["CPATH"] = ":".join(filter(None, [env.get("CPATH"), *map(str, HEADER_FOLDERS)]))
        script = filled_for_shell(self._build.command or "", {**self._build.values, "out": out})
        argv = ["/bin/sh", "-ec", script]
        watch_log = self._home / "watched" if watch else None
        with Launcher() as launcher:
            ending = launcher.run(
                argv,
                env=env,
                cwd=cwd,
                stdout=log,
                stderr=log,
                watch_log=watch_log,
                limits=self._prepared.limits,
            )
        watched = take_log(watch_log) if watch_log else Watched(blind=DISTURBED)
        if ending.exit_code == 0:
            return watched
        end = "\n".join(file_tail(log).splitlines()[-_LOG_LINES:])
        cause = f"its command {described_exit(ending.exit_code)}. The end of {log}:\n{end}"
        for name, value in self._build.values.items():
            if " " in value and f"{{{name}}}" in (self._build.command or "").split():
                cause += f"\n{{{name}}} is one word. To split it, write: words={{{name}}}; … $words"
        raise (_Disturbed if watched.disturbed else _Failure)(cause)
