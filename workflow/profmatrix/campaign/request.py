"""A campaign together with how the user asked for it to be run."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from profmatrix.config.model import Campaign
from profmatrix.errors import InputError, choices
from profmatrix.store.folder import ResultsFolder


class Request(BaseModel):
    campaign: Campaign
    results: Path  # absolute
    only: list[str] = []
    remeasure: bool = False
    rebuild: bool = False
    cluster: bool = False
    cores: int = 1
    gate: Literal["lenient", "strict"] | None = None

    def model_post_init(self, _context: object) -> None:
        known = list(self.campaign.programs)
        for name in set(self.only) - set(known):
            cause = f"there is no program called {name!r}"
            raise InputError(cause, self.campaign.shown_config_file, hint=choices(name, known))

    @cached_property
    def folder(self) -> ResultsFolder:
        return ResultsFolder(self.results)

    def includes(self, program: str) -> bool:
        return not self.only or program in self.only
