"""The `setup` scripts of a build or a run, outermost first."""

from __future__ import annotations

from collections.abc import Mapping

from profmatrix.config.model import Campaign
from profmatrix.config.placeholders import filled_for_shell


def build_setup(campaign: Campaign, build: str, config_folder: str) -> list[str]:
    own = campaign.builds[build]
    values = {"config": config_folder, **own.values}
    return [filled_for_shell(script, values) for script in (campaign.setup, own.setup) if script]


def run_setup(
    campaign: Campaign, build: str, program: str, config_folder: str, values: Mapping[str, str]
) -> list[str]:
    own = campaign.programs[program].setup
    outer = build_setup(campaign, build, config_folder)
    return [*outer, filled_for_shell(own, values)] if own else outer
