"""A request's builds and imports, and the plan that follows from them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from profmatrix.builds.builder import Builder, Built
from profmatrix.campaign.imports import Importer
from profmatrix.campaign.planning import Plan, make_plan, matcher_for
from profmatrix.campaign.reasons import Reasons
from profmatrix.campaign.recording import draft_record
from profmatrix.campaign.request import Request
from profmatrix.keys.files import keep_digests, kept_digests
from profmatrix.store.records import Record

# By name, as JSON: the fields of a `Built`, or an import's run id for each format.
Made = Mapping[str, dict[str, Any]]


class Maker:
    def __init__(self, request: Request, environment: Mapping[str, str]) -> None:
        self._request = request
        self._campaign = request.campaign
        self._environment = environment
        self._digests = kept_digests(request.folder)

    def current(self, name: str) -> dict[str, Any] | None:
        """None where it has to be made."""
        if name in self._campaign.imports:
            return Importer(self._request, name, self._digests).current()
        built = None if self._request.rebuild else self._builder(name).current()
        return vars(built) if built else None

    def why_made(self, name: str) -> str:
        if name in self._campaign.imports:
            return "its files are new or changed"
        return self._builder(name).change() or "--rebuild"

    def reasons(self) -> Reasons:
        return Reasons(self._request, matcher_for(self._request, self._digests, self._environment))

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
        return make_plan(self._request, self.built(made), self._digests, self._environment)

    def record(self, made: Made, plan: Plan) -> Record:
        imported = {name: made[name] for name in self._campaign.imports}
        record = draft_record(self._campaign, self.built(made), imported, plan)
        record.config = os.path.relpath(self._campaign.config_file, self._request.results)
        return record

    def keep_digests(self) -> None:
        keep_digests(self._request.folder, self._digests)

    def _builder(self, name: str) -> Builder:
        return Builder(self._campaign, name, self._request.folder, self._digests, self._environment)
