"""`predict` and `plan` on nodes. This side loads neither the data nor scikit-learn."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fptc_store import Store
from fptc_tui.cli.answers import Result
from fptc_tui.cli.cluster import interruptible
from fptc_tui.cli.common import say
from fptc_tui.data.options import expand, is_file, path_of
from fptc_tui.data.stream import is_packed
from fptc_tui.errors import FptcError, InputError
from fptc_tui.slurm import remote
from fptc_tui.slurm.placement import Placement
from fptc_tui.text import counted, duration

CANCELLED = "Interrupted. No job is left in the queue."
_BYTES_PER_FILE_BYTE = 12  # as text, as a table, as a matrix, and in the probe
_PACKING = 5


@dataclass(frozen=True)
class _Call:
    """A function of ours by name, so that only the node imports it."""

    function: str  # as module:name
    store: Path
    arguments: dict[str, Any]

    def __call__(self, site: remote.RemoteSite) -> list[Result]:
        solve: Callable[..., list[Result]] = resolve_name(self.function)
        return solve(Store(self.store), site=site, **self.arguments)


def _data_bytes(data: str | None) -> float:
    files = [path_of(source) for source in expand(data) if is_file(source)] if data else []
    return sum(_BYTES_PER_FILE_BYTE * file.stat().st_size * _PACKING ** is_packed(file) for file in files)


def script_bytes(arguments: tuple[str, ...]) -> float:
    """For the files that its arguments name."""
    named = (word.rpartition("=")[2] for word in arguments)
    return sum(_data_bytes(name) for name in named if os.path.isfile(name))  # noqa: PTH113 (Path's own may raise)


def _with_limits(told: Result, done: remote.RemoteResult, placement: Placement, cores: int | None) -> Result:
    document, partition = told.document, done.partition
    warnings, most = [], max(node.cores for node in partition.nodes)
    if cores and cores > most:
        warnings.append(f"No node of {partition.name} has more than {counted(most, 'core')}.")
    if (document["high"] or 0) > partition.most_seconds:
        warnings.append(
            f"It may outlast {partition.name}'s time limit of {duration(partition.most_seconds)}."
        )
    for warning in warnings:
        say(f"Warning: {warning}")
    where = {
        "partition": partition.name,
        "host": done.host.label,
        "warnings": document["warnings"] + warnings,
    }
    own = [
        f"#SBATCH --{key}={placement.options[key]}"
        for key in ("account", "qos", "constraint")
        if key in placement.options
    ]
    return replace(
        told, document=document | where, sbatch=[*told.sbatch, f"#SBATCH --partition={partition.name}", *own]
    )


def ask(store: Store, function: str, arguments: dict[str, Any], placements: list[Placement]) -> list[Result]:
    """`function` is as `module:name`. A partition that fails is left out, unless all do."""
    if arguments.get("host"):
        raise InputError("--host and --partition both name the machine. Choose one.")
    call = _Call(function, store.path, arguments)
    memory = _data_bytes(arguments.get("data")) + script_bytes(arguments.get("arguments", ()))
    call_on_node = remote.RemoteCall(call, arguments["cores"], memory, arguments["budget"])
    with interruptible(CANCELLED):
        outcomes = remote.run(store, call_on_node, placements, say)
    if isinstance(first := outcomes[0], Exception) and all(str(each) == str(first) for each in outcomes):
        raise first
    found = []
    for placement, outcome in zip(placements, outcomes, strict=True):
        label = f"{placement.partition}: " * (len(placements) > 1)
        if isinstance(outcome, Exception):
            say(f"Error: {label}{outcome}")
            continue
        for line in outcome.said:
            say(label + line)
        found += [_with_limits(told, outcome, placement, arguments["cores"]) for told in outcome.value]
    if not found:
        raise FptcError("No partition gave an answer.")
    return found
