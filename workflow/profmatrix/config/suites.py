"""What `harness` means for a program's other keys."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from profmatrix.config.model import Campaign
from profmatrix.config.options import known_profiler
from profmatrix.profilers import declared_by

_ABOUT_THE_WHOLE_OUTPUT = ("metrics", "same_output", "expect", "terminal")


def check_suites(campaign: Campaign) -> None:
    for name, program in campaign.programs.items():
        if program.profile_all and not program.harness:
            raise campaign.error(name, "profile_all", "profile_all goes with harness")
        for key in _ABOUT_THE_WHOLE_OUTPUT if program.harness else ():
            if getattr(program, key):
                cause = f"{key} does not go with harness, which runs one benchmark at a time"
                raise campaign.error(name, key, cause)


def suite_notes(campaign: Campaign) -> Iterator[str]:
    for name, program in campaign.programs.items():
        used = {"time", *benchmark_profilers(campaign, name)}
        if program.harness and (unused := [n for n in program.profilers or () if n not in used]):
            yield f"{name} is a suite, and has no use for {', '.join(unused)}"
        if program.harness and program.pairing == "shared-core":
            yield f"{name} is a suite, so its builds are interleaved, not on a shared core"


def benchmark_profilers(campaign: Campaign, program: str) -> dict[str, dict[str, Any]]:
    """Of a suite's profilers, those that can name a benchmark's culprit."""
    chosen = campaign.profilers_of(program) if campaign.programs[program].harness else {}
    return {name: each for name, each in chosen.items() if known_profiler(name).costs_add_up}


def suite_metrics(campaign: Campaign, program: str) -> set[str]:
    """The names that a `gate` may use; empty for a program that is no suite."""
    if not (harness := campaign.programs[program].harness):
        return set()
    readers = [harness, *benchmark_profilers(campaign, program)]
    return {"wall_ns"} | {metric.name for name in readers for metric in declared_by(name)}
