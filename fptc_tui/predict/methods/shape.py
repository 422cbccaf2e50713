"""The `model` method: each family's formula, at a host's calibrated speed."""

from dataclasses import replace
from functools import cache

from fptc_store import Host, Store, StoreError
from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates, fit_rates, tree_seconds
from fptc_tui.errors import InputError
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.probing.reference import SHAPE, reference_seconds
from fptc_tui.warning import CodedWarning

_UNCALIBRATED = CodedWarning(
    "uncalibrated", "This host has no calibration, so its speed is a spot check. Run `fptc-tui calibrate`."
)


def calibrated_rates(store: Store, host: Host) -> Rates | None:
    runs = store.calibrations(host.fingerprint)
    latest = {run.model: run for run in reversed(runs)}.values()
    for chosen in (latest, runs):  # the latest may have only just begun
        if rates := fit_rates((run, store.timings(host.fingerprint, run.id)) for run in chosen):
            return rates
    return None


@cache
def spot_rates() -> Rates:
    """Time one small tree now, in place of a calibration."""
    usual = Rates()
    pace = min(reference_seconds(), reference_seconds()) / tree_seconds(usual, SHAPE, SHAPE.features)
    return Rates(usual.tree_unit * pace, usual.tree_fixed * pace, usual.sag_unit * pace)


def by_shape(
    spec: FitSpec, machine: Machine, store: Store, host: Host | None, until: float, strict: bool
) -> Tree:
    """Find Work by formula. No host is this one. Unless `strict`, a fault of the store is only a warning."""
    warnings = []
    try:
        rates = calibrated_rates(store, host or this_host())
    except StoreError as error:
        if strict:
            raise
        rates, warnings = None, [CodedWarning("store-fault", str(error))]
    if rates:
        return outline(spec, replace(machine, rates=rates), until)
    if host:
        raise InputError(
            f"Host {host.label!r} has no calibration. Calibrate there, export, and import it here."
        )
    work = outline(spec, replace(machine, rates=spot_rates()), until)
    return work.widened(priors.SPOT_CHECK_SPREAD).warned(*warnings, _UNCALIBRATED)
