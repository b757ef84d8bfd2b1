"""A request's builds and imports, and the plan that follows from them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from profmatrix.builds.builder import Builder, Built
from profmatrix.campaign.imports import Importer
from profmatrix.campaign.planning import Plan, make_plan
from profmatrix.campaign.reasons import Reasons
from profmatrix.campaign.recording import draft_record
from profmatrix.campaign.request import Request
from profmatrix.keys.files import keep_digests, kept_digests
from profmatrix.keys.reads import Checker, ReadsStore
from profmatrix.keys.states import Present
from profmatrix.keys.stored import Matcher
from profmatrix.measure.setup import Setups
from profmatrix.store.records import Record

# By name, as JSON: the fields of a `Built`, or an import's run id for each format.
Made = Mapping[str, dict[str, Any]]


class Maker:
    def __init__(self, request: Request, environment: Mapping[str, str]) -> None:
        self._request = request
        self._campaign = request.campaign
        self._setups = Setups(environment)
        self._digests = kept_digests(request.folder)
        self._originals: dict[str, str] = {}

    def current(self, name: str) -> dict[str, Any] | None:
        """None where it has to be made."""
        if name in self._campaign.imports:
            return Importer(self._request, name, self._digests).current()
        builder = self._builder(name)
        built = None if self._request.rebuild else builder.current()
        self._originals |= builder.outdated_copies if built else {}
        return vars(built) if built else None

    def refreshed(self, made: Made) -> Made:
        """Bring over the edits that needed no build, before anything is measured."""
        builds = self._campaign.builds
        names = [name for name in builds if builds[name].source and made[name]["folder"]]
        return {**made, **{name: vars(self._builder(name).refreshed()) for name in names}}

    def why_made(self, name: str) -> str:
        if name in self._campaign.imports:
            return "its files are new or changed"
        return self._builder(name).change() or "--rebuild"

    def reasons(self) -> Reasons:
        return Reasons(self._request, self._matcher())

    def make(self, name: str) -> dict[str, Any]:
        if name in self._campaign.imports:
            return Importer(self._request, name, self._digests).make()
        return vars(self._builder(name).make(again=self._request.rebuild))

    def built(self, made: Made) -> dict[str, Built]:
        return {
            name: Built(build.path) if build.path else Built(**made[name])
            for name, build in self._campaign.builds.items()
            if build.path or name in made
        }

    def plan(self, made: Made) -> Plan:
        """Builds that are not in `made` get no runs."""
        built, matcher = self.built(made), self._matcher()
        return make_plan(self._request, built, matcher, self._digests, self._setups)

    def record(self, made: Made, plan: Plan) -> Record:
        imported = {name: made[name] for name in self._campaign.imports}
        record = draft_record(self._campaign, self.built(made), imported, plan)
        record.config = os.path.relpath(self._campaign.config_file, self._request.results)
        return record

    def keep_digests(self) -> None:
        keep_digests(self._request.folder, self._digests)

    def _matcher(self) -> Matcher:
        folder, present = self._request.folder, Present(self._digests, self._originals)
        checker = Checker(ReadsStore(folder.reads), present, self._request.cluster)
        return Matcher(folder, checker, self._setups.environment)

    def _builder(self, name: str) -> Builder:
        return Builder(self._campaign, name, self._request.folder, self._digests, self._setups)
