"""What each partition can give a job."""

import math
from dataclasses import dataclass

from fptc_tui.errors import InputError, suggest
from fptc_tui.slurm.tools import ask, seconds_in
from fptc_tui.text import counted, duration, size

MEBIBYTE = 2**20
_OUT_OF_SERVICE = "down", "drain", "drng", "fail", "inval", "futr"


@dataclass(frozen=True)
class SlurmNode:
    name: str
    cores: int
    memory_bytes: int
    in_service: bool


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: tuple[SlurmNode, ...]
    most_seconds: float
    is_up: bool = True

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
        if not (wide := [node for node in self.working if node.cores >= cores]):
            return f"it needs {cores:,} cores, and a node has {counted(self.usual_node(cores).cores, 'core')}"
        if memory_bytes > (most := max(node.memory_bytes for node in wide)):
            return f"it needs {size(memory_bytes)} of memory, and a job there can have {size(most)}"
        if seconds > self.most_seconds:
            return f"it needs {duration(seconds)}, and the time limit there is {duration(self.most_seconds)}"
        return None


def _capped(amount: str, cap: str | None) -> int:
    return min(int(amount), int(cap)) if cap and cap.isdecimal() else int(amount)


def partitions() -> dict[str, Partition]:
    """Return the partitions that have nodes, in Slurm's order."""
    nodes = [line.split("|") for line in ask("sinfo", "-hNe", "-o", "%R|%N|%c|%m|%t")]
    found = {}
    for line in ask("scontrol", "-o", "show", "partition"):
        told = dict(word.partition("=")[::2] for word in line.split())
        own = tuple(
            SlurmNode(
                name,
                _capped(cores, told.get("MaxCPUsPerNode")),
                _capped(memory, told.get("MaxMemPerNode")) * MEBIBYTE,
                not state.startswith(_OUT_OF_SERVICE),
            )
            for partition, name, cores, memory, state in (node for node in nodes if len(node) == 5)
            if partition == told.get("PartitionName")
        )
        if own:
            longest = seconds_in(told["MaxTime"]) or math.inf
            found[told["PartitionName"]] = Partition(
                told["PartitionName"], own, longest, told["State"] == "UP"
            )
    return found


def require_room(
    known: dict[str, Partition], name: str, cores: int = 1, seconds: float = 0, memory_bytes: int = 0
) -> Partition:
    """Return the partition, or refuse a job that could never start there. Slurm itself may take one."""
    if name not in known:
        raise InputError(f"There is no partition {name!r}. {suggest(name, known)}")
    if objection := known[name].objection(cores, seconds, memory_bytes):
        others = [each.name for each in known.values() if not each.objection(cores, seconds, memory_bytes)]
        remedy = (
            f"It would fit {' or '.join(map(repr, others[:5]))}." if others else "No partition would take it."
        )
        raise InputError(f"The job cannot run on {name!r}: {objection}. {remedy}")
    return known[name]
