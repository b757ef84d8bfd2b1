"""Agents, which the tool numbers in three ways, and the one label that each gets here."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.delimited import Header, read_rows

_SPELLING = re.compile(r"(?:([a-z]+)[ _-]*)?(\d{1,20})(?:[.,]0+)?", re.IGNORECASE)
_TEXTS = ("agent_type", "name", "vendor_name", "product_name", "model_name")
# The fields of HSA_CAPABILITY with their widths, from the lowest bit up.
_CAPABILITY_BITS = """HotPluggable:1 HSAMMUPresent:1 SharedWithGraphics:1 QueueSizePowerOfTwo:1
    QueueSize32bit:1 QueueIdleEvent:1 VALimit:1 WatchPointsSupported:1 WatchPointsTotalBits:4
    DoorbellType:2 AQLQueueDoubleMap:1 DebugTrapSupported:1 WaveLaunchTrapOverrideSupported:1
    WaveLaunchModeSupported:1 PreciseMemoryOperationsSupported:1 DEPRECATED_SRAM_EDCSupport:1
    Mem_EDCSupport:1 RASEventNotify:1 ASICRevision:4 SRAM_EDCSupport:1 SVMAPISupported:1
    CoherentHostAccess:1 DebugSupportedFirmware:1"""


@dataclass
class Agent:
    type: str
    absolute: int
    relative: int
    within_type: int
    details: dict[str, Any]  # by agent_info.csv's column names, in lower case
    label: str = ""

    def device_row(self) -> dict[str, Any]:
        indexes = {"node_id": self.absolute, "logical_node_id": self.relative}
        units = self.details.get("cu_count")
        return {
            "device": self.label,
            "name": self.details.get("product_name") or self.details.get("name") or None,
            "type": self.type,
            "architecture": self.details.get("name") or None if self.type == "GPU" else None,
            "compute_units": units if isinstance(units, int) and 0 < units < 1 << 31 else None,
            "attributes": json.dumps({**self.details, **indexes}),
        }


def agents_of_csv(header: Header) -> list[Agent]:
    agents, counts = [], Counter[tuple[str, str]]()
    rows = []
    for line, row in read_rows(header):
        details: dict[str, Any] = {name: row[name] for name in _TEXTS if name in row}
        for name in row.keys() - {*_TEXTS, "guid", ""}:
            with suppress(ValueError):  # a spreadsheet rounds Hive_Id, which nothing rests on
                details[name] = cells.integer(row[name])
        if details.get("node_id") is None:
            raise InputError("Node_Id is not a number", header.source.path, line)
        rows.append((details["node_id"], row.get("guid", ""), dict(sorted(details.items()))))
    for absolute, guid, details in sorted(rows, key=lambda row: row[0]):
        kind, relative = details.pop("agent_type").upper(), details.get("logical_node_id")
        relative = absolute if relative is None else relative
        agents.append(Agent(kind, absolute, relative, counts[guid, kind], details))
        counts[guid, kind] += 1
        # Our export writes a device that is no AMD agent without Gpu_Id, and with its label.
        if "gpu_id" in details and details["gpu_id"] is None:
            agents[-1].label = details.get("model_name", "")
    return agents


def agent_of_database(row: Mapping[str, Any]) -> Agent:
    try:
        given = dict(json.loads(row.get("extdata") or "{}"))
    except (ValueError, TypeError):
        given = {}
    details: dict[str, Any] = {n: v for n, v in given.items() if isinstance(v, int | str)}
    for name, value in given.items():
        if not isinstance(value, dict):
            continue
        if name.endswith("_dim"):
            details |= {f"{name}_{axis}": size for axis, size in value.items()}
        elif name.endswith("fw_version"):
            details[name] = value.get("uCodeSDMA", value.get("uCode"))
        elif name == "capability":
            details[name] = _capability(value)
    details |= {name: str(row[name]) for name in _TEXTS if row.get(name)}
    absolute, relative, within_type = (
        index if isinstance(index := row.get(f"{name}_index"), int) else row["id"]
        for name in ("absolute", "logical", "type")
    )
    return Agent(str(row.get("type") or "Agent"), absolute, relative, within_type, details)


def _capability(fields: Mapping[str, Any]) -> int:
    value = shift = 0
    for name, width in (entry.split(":") for entry in _CAPABILITY_BITS.split()):
        if isinstance(field := fields.get(name), int):
            value |= field << shift
        shift += int(width)
    return value


def label_agents(agents: Sequence[Agent]) -> None:
    """`GPU 0` and so on. Ranks that are each shown another GPU as their first get it renumbered."""
    nodes = sorted({(agent.type, agent.absolute) for agent in agents})
    shown = {(agent.type, agent.absolute, agent.within_type) for agent in agents}
    clash = len({(kind, index) for kind, _, index in shown}) < len(shown)
    for agent in agents:
        same_type = [node for kind, node in nodes if kind == agent.type]
        index = same_type.index(agent.absolute) if clash else agent.within_type
        agent.label = agent.label or f"{agent.type} {index}"


class AgentNames:
    """From `2`, `Agent 2` or `GPU 0` in a CSV file to a label."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        first_wins = agents[::-1]
        self._by_type = {(agent.type, agent.within_type): agent for agent in first_wins}
        self._relative = {agent.relative: agent for agent in first_wins}
        self._absolute = {agent.absolute: agent for agent in first_wins}
        self._numbered = self._relative
        self.numberings_differ = any(agent.absolute != agent.relative for agent in agents)

    def choose_numbering(self, of_kernels: Iterable[str], others: Iterable[str]) -> bool:
        """Files do not say which index `Agent N` is. Returns False where both would fit."""
        gpus, rest = _agent_numbers(of_kernels), _agent_numbers(others)
        fitting = [
            numbered
            for numbered in (self._relative, self._absolute)
            if gpus | rest <= numbered.keys() and all(numbered[n].type != "CPU" for n in gpus)
        ]
        self._numbered = fitting[0] if fitting else self._relative
        return len(fitting) < 2 or all(fitting[0][n] is fitting[1][n] for n in gpus | rest)

    def label(self, text: str | None) -> str | None:
        if not text or not (found := _SPELLING.fullmatch(text)):
            return text or None
        kind, number = (found[1] or "agent").upper(), int(found[2])
        if kind == "AGENT":
            agent = self._numbered.get(number)
            return agent.label if agent else f"Agent {number}"
        agent = self._by_type.get((kind, number))
        return agent.label if agent else f"{kind} {number}"


def _agent_numbers(texts: Iterable[str]) -> set[int]:
    spellings = (_SPELLING.fullmatch(text) for text in texts)
    return {int(m[2]) for m in spellings if m and (m[1] or "agent").lower() == "agent"}
