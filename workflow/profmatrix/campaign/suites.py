"""A suite is one task: its benchmarks' rounds, and then their profiles."""

from __future__ import annotations

from dataclasses import replace

from profmatrix.config.model import Campaign
from profmatrix.config.suites import benchmark_profilers
from profmatrix.measure.task import INTERLEAVED, Task


def for_suite(campaign: Campaign, name: str, timing: Task) -> Task:
    program = campaign.programs[name]
    if not program.harness:
        return timing
    gate = campaign.gate_of(name)
    return replace(
        timing,
        harness=program.harness,
        profilers=benchmark_profilers(campaign, name),
        profile_all=program.profile_all,
        pairing=INTERLEAVED,
        gate=gate if gate.keys() - program.gate_optional else {},
    )
