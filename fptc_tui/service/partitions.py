"""What a request needs of a node, and what the node's partition adds to its answer."""

import math
import os

from fptc_tui.data.options import expand, is_file, path_of
from fptc_tui.data.stream import is_packed
from fptc_tui.instrument.script import path_in
from fptc_tui.predict.core.placed import Placed
from fptc_tui.service.requests import ModelRequest, ScriptRequest
from fptc_tui.slurm.placement import GPU_OPTIONS, NAMED_OPTIONS, Placement
from fptc_tui.slurm.remote import RemoteResult

_BYTES_PER_FILE_BYTE = 12  # as text, as a table, as a matrix, and in the probe
_PACKING = 5


def _data_bytes(data: str) -> float:
    files = [path_of(source) for source in expand(data) if is_file(source)]
    return sum(_BYTES_PER_FILE_BYTE * file.stat().st_size * _PACKING ** is_packed(file) for file in files)


def needed_bytes(request: ModelRequest | ScriptRequest) -> float:
    """Guess the memory for its data, or for the files that a script's arguments name."""
    if isinstance(request, ModelRequest):
        return _data_bytes(request.data) if request.data else 0
    named = map(path_in, request.script.arguments)
    return sum(_data_bytes(name) for name in named if os.path.isfile(name))  # noqa: PTH113 (Path's own may raise)


def placed(done: RemoteResult, placement: Placement) -> Placed:
    partition = done.partition
    return Placed(
        partition.name,
        done.host.label,
        max(node.cores for node in partition.nodes),
        partition.most_seconds if math.isfinite(partition.most_seconds) else None,
        {
            key: str(placement.options[key])
            for key in (*NAMED_OPTIONS, *GPU_OPTIONS)
            if key in placement.options
        }
        | ({} if partition.counts_memory else {"mem": ""}),
    )
