"""Answers a request about a script, by a rehearsal on this machine."""

import time

from msgspec.structs import replace

from fptc_store import Store
from fptc_store.submissions import Priced
from fptc_tui.errors import InputError
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.basis import Basis
from fptc_tui.predict.core.scaling import by_cores, enough_cores
from fptc_tui.predict.options import REHEARSAL_LIMIT_SECONDS
from fptc_tui.predict.outcomes import host_correction
from fptc_tui.predict.rehearsing import Rehearsal
from fptc_tui.sandbox.protection import PartialSandbox
from fptc_tui.service.requests import ScriptRequest
from fptc_tui.service.results import PredictResult
from fptc_tui.slurm.remote import RemoteSite

_NEARLY_AS_FAST = 1.05


def predict(store: Store, request: ScriptRequest, site: RemoteSite | None) -> PredictResult:
    budget = request.budget or (min(site.seconds, REHEARSAL_LIMIT_SECONDS) if site else None)
    free_bytes = site.node.memory_bytes if site else None
    scale, start = request.scale or 1, request.started if request.started and not site else time.monotonic()
    found, work, machine = Rehearsal(
        request.script,
        budget,
        request.cores,
        request.trust,
        request.network,
        free_bytes,
        request.show_output,
        scale,
        start,
        request.effort,
        is_allocated=site is not None,
        correction=host_correction(store, request.budget),
    ).run()
    return PredictResult(
        estimate=found,
        model=request.name,
        deadline=request.deadline,
        basis=replace(Basis.of(work, machine), scale=scale),
        scaling=by_cores(work.grown(scale), machine, [site.node.cores] if site else []),
        fingerprint=this_host().fingerprint,
        subject=request.script.subject if scale == 1 else None,  # no run is of the scaled data
    )


def offers(
    store: Store, request: ScriptRequest, site: RemoteSite
) -> tuple[PredictResult, dict[int, tuple[Priced, bytes]]]:
    """Return its answer, and for each worthwhile count of cores a price and what to watch the job by."""
    try:
        result = predict(store, request, site)
    except PartialSandbox as error:
        raise InputError(f"{error} Or pass --no-rehearsal and --time. Nothing was queued.") from error
    found = result.estimate
    if request.cores or not found.complete:  # the part that was not priced may want all the cores
        chosen = {request.cores or site.cores: found}
    else:
        scaling = {count: each for count, each in result.scaling.items() if count <= site.node.cores}
        wanted = _NEARLY_AS_FAST * min(found.seconds, scaling[enough_cores(scaling)].seconds)
        chosen = {count: each for count, each in scaling.items() if each.seconds <= wanted}
    return result, {
        count: (
            Priced(each.seconds, each.low, each.high, each.peak_bytes, each.complete, each.peak_high_bytes),
            PriorEstimate.of(each).encoded() if each.complete else b"null",
        )
        for count, each in (chosen or {found.cores: found}).items()
    }
