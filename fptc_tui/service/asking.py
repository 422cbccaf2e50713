"""Sends a request to this machine or to partitions. This side loads neither the data nor scikit-learn."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fptc_store import Store
from fptc_tui.errors import FptcError, InputError
from fptc_tui.predict.options import may_probe
from fptc_tui.predict.worker.process import WORKER
from fptc_tui.service.partitions import needed_bytes, placed
from fptc_tui.service.requests import Feedback, ModelRequest, PlanRequest, ScriptRequest
from fptc_tui.slurm import remote
from fptc_tui.slurm.placement import Placement

Askable = ModelRequest | ScriptRequest


def _answer_here(
    store: Store, request: Askable, feedback: Feedback, site: remote.RemoteSite | None
) -> list[Any]:
    # The worker starts first, so that it makes its imports while we make ours.
    if isinstance(request, ScriptRequest):
        WORKER.start(request.network, is_bare=True)
        from fptc_tui.service import scripts

        return [scripts.predict(store, request, site)]
    if request.data and may_probe(request.method) and not request.host:
        WORKER.start()
    from fptc_tui.service import models

    if isinstance(request, PlanRequest):
        return models.plan(store, request, feedback, site)
    return models.predict(store, request, feedback, site)


@dataclass(frozen=True)
class _OnANode:
    store: Path
    request: Askable

    def __call__(self, site: remote.RemoteSite) -> list[Any]:
        feedback = Feedback(lambda line: print(line, file=sys.stderr))  # which comes back with the result
        return _answer_here(Store(self.store), self.request, feedback, site)


def ask(store: Store, request: Askable, placements: Sequence[Placement], feedback: Feedback) -> list[Any]:
    """Return a result for each model on each partition. One that fails is left out, unless all do."""
    if not placements:
        return _answer_here(store, request, feedback, None)
    if isinstance(request, ModelRequest) and request.host:
        raise InputError("--host and --partition both name the machine. Choose one.")
    call = remote.RemoteCall(
        _OnANode(store.path, request), request.cores, needed_bytes(request), request.budget
    )
    outcomes = remote.run(store, call, placements, feedback.say)
    if isinstance(first := outcomes[0], Exception) and all(str(each) == str(first) for each in outcomes):
        raise first
    found = []
    for placement, outcome in zip(placements, outcomes, strict=True):
        label = f"{placement.partition}: " if len(placements) > 1 else ""
        if isinstance(outcome, Exception):
            feedback.say(f"Error: {label}{outcome}")
            continue
        for line in outcome.said:
            feedback.say(label + line)
        found += [result.placed(placed(outcome, placement), request.cores) for result in outcome.value]
    if not found:
        raise FptcError("No partition gave an answer.")
    return found
