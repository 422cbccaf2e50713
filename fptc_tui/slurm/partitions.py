"""What each partition can give a job."""

import grp
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from fptc_tui.errors import InputError, suggest
from fptc_tui.slurm.tools import ask, configuration, seconds_in
from fptc_tui.text import counted, duration, parse_memory, size

MEBIBYTE = 2**20
_OUT_OF_SERVICE = {"DOWN", "DRAIN", "FAIL", "INVALID_REG", "FUTURE"}
Fields = dict[str, str]


@dataclass(frozen=True)
class SlurmNode:
    """What one job can have of a node."""

    name: str
    cores: int
    memory_bytes: int  # 0 where Slurm does not know it, and refuses a job that asks for any
    in_service: bool


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: tuple[SlurmNode, ...]
    most_seconds: float
    is_up: bool = True
    is_listed: bool = True  # or else it is hidden or closed to this user, and is used only when it is named
    bytes_per_core: int = 0  # the most that a job may have, if there is such a limit

    @property
    def counts_memory(self) -> bool:
        return all(node.memory_bytes for node in self.working or self.nodes)

    def cores_for(self, cores: int, memory_bytes: int) -> int:
        """Return the cores that a job must take to be allowed this memory."""
        return max(cores, math.ceil(memory_bytes / self.bytes_per_core)) if self.bytes_per_core else cores

    def most_bytes(self, cores: int) -> int:
        return max((node.memory_bytes for node in self.working if node.cores >= cores), default=0)

    @property
    def working(self) -> list[SlurmNode]:
        return [node for node in self.nodes if node.in_service]

    def usual_node(self, cores: int = 1) -> SlurmNode:
        """Pick the smallest node with that many cores, as such a job may land on any; else the largest."""
        nodes = sorted(self.working or self.nodes, key=lambda node: (node.cores, node.memory_bytes))
        return next((node for node in nodes if node.cores >= cores), nodes[-1])

    def objection(self, cores: int = 1, seconds: float = 0, memory_bytes: int = 0) -> str | None:
        if not self.is_up:
            return "it takes no jobs now"
        if not self.working:
            return "all its nodes are down or drained"
        if all(node.cores < cores for node in self.working):
            return f"it needs {cores:,} cores, and a node has {counted(self.usual_node(cores).cores, 'core')}"
        if self.counts_memory and memory_bytes > (most := self.most_bytes(cores)):
            return f"it needs {size(memory_bytes)} of memory, and a job there can have {size(most)}"
        if seconds > self.most_seconds:
            return f"it needs {duration(seconds)}, and the time limit there is {duration(self.most_seconds)}"
        return None


def _shown(entity: str) -> list[Fields]:
    """List what Slurm says of each, hidden or not. Free text comes last, so a key's first value counts."""
    lines = ask("scontrol", "--all", "--oneliner", "show", entity)
    return [dict(word.partition("=")[::2] for word in reversed(line.split())) for line in lines]


def _number(fields: Fields, key: str) -> int:
    return int(value) if (value := fields.get(key, "")).isdecimal() else 0


def _unseen_nodes(partition: Fields, seen: list[Fields]) -> Iterator[Fields]:
    """Give a node that stands for those that Slurm leaves out, such as powered-down cloud nodes."""
    if (count := _number(partition, "TotalNodes") - len(seen)) > 0:
        cores = _number(partition, "TotalCPUs") - sum(_number(node, "CPUTot") for node in seen)
        total = re.search(r"\bmem=([\d.]+[KMGT])", partition.get("TRES", ""))
        memory = parse_memory(total[1]) // MEBIBYTE if total else 0
        memory -= sum(_number(node, "RealMemory") for node in seen)
        yield {"CPUTot": str(max(cores // count, 1)), "RealMemory": str(max(memory, 0) // count)}


def _memory_limits(partition: Fields) -> tuple[int, int]:
    """Return the most megabytes for a node and for a core, or 0. A partition's replace the cluster's."""
    both = [
        (_number(each, "MaxMemPerNode"), _number(each, "MaxMemPerCPU"))
        for each in (partition, configuration())
    ]
    return both[0] if any(both[0]) else both[1]


def _usable(node: Fields, partition: Fields) -> SlurmNode:
    cores = _number(node, "CPUEfctv") or _number(node, "CPUTot")
    cores = min(cores, _number(partition, "MaxCPUsPerNode") or cores)
    real, (per_node, per_core) = _number(node, "RealMemory"), _memory_limits(partition)
    memory = min(real - _number(node, "MemSpecLimit"), per_node or real, cores * per_core or real)
    states = set(re.findall(r"[A-Z_]+", node.get("State", "")))
    is_known = real > 1  # Slurm's default
    return SlurmNode(
        node.get("NodeName", ""), cores, memory * MEBIBYTE * is_known, not states & _OUT_OF_SERVICE
    )


def _is_listed(partition: Fields) -> bool:
    own = {"ALL"}
    for group in {os.getgid(), *os.getgroups()}:
        with suppress(KeyError):
            own.add(grp.getgrgid(group).gr_name)
    return partition.get("Hidden") != "YES" and not own.isdisjoint(
        partition.get("AllowGroups", "ALL").split(",")
    )


def partitions() -> dict[str, Partition]:
    """Return the partitions that have nodes, in Slurm's order."""
    nodes, found = _shown("node"), {}
    for told in _shown("partition"):
        name = told.get("PartitionName")
        seen = [node for node in nodes if name in node.get("Partitions", "").split(",")]
        if name and (own := tuple(_usable(node, told) for node in (*seen, *_unseen_nodes(told, seen)))):
            longest, per_core = seconds_in(told["MaxTime"]) or math.inf, _memory_limits(told)[1] * MEBIBYTE
            found[name] = Partition(name, own, longest, told["State"] == "UP", _is_listed(told), per_core)
    return found


def listed(known: dict[str, Partition]) -> list[str]:
    return [name for name, partition in known.items() if partition.is_listed]


def require_room(
    known: dict[str, Partition], name: str, cores: int = 1, seconds: float = 0, memory_bytes: int = 0
) -> Partition:
    """Return the partition, or refuse a job that could never start there. Slurm itself may take one."""
    if name not in known:
        raise InputError(f"There is no partition {name!r}. {suggest(name, listed(known))}")
    if objection := known[name].objection(cores, seconds, memory_bytes):
        others = [each for each in listed(known) if not known[each].objection(cores, seconds, memory_bytes)]
        remedy = (
            f"It would fit {' or '.join(map(repr, others[:5]))}." if others else "No partition would take it."
        )
        raise InputError(f"The job cannot run on {name!r}: {objection}. {remedy}")
    return known[name]
