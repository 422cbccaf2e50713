"""Choose a method and run it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from joblib import parallel_config
from msgspec import structs

from fptc_store import Host, Store, StoreError
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.trend import drift_warning
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.host import this_host
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.history import alike, by_history, describe, job_of
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.options import METHODS
from fptc_tui.predict.pipeline_probe import probe_pipeline
from fptc_tui.predict.probing import measured, probe_estimator
from fptc_tui.predict.sandbox import run_probe
from fptc_tui.predict.search_probe import probe_search
from fptc_tui.predict.shape_model import by_fptc, by_shape, calibrated_rates, spot_rates
from fptc_tui.predict.workflows import active_steps, is_pipeline, is_search

SIMPLY_RUN = "The fit is too short to predict cheaply, so it was simply run and timed."
_FLOOR_SECONDS = 0.15  # a probe may spend this on any fit
_SHORT_FIT_SECONDS = 0.4
_WINDING_UP_SECONDS = 0.03


@dataclass(frozen=True)
class Question:
    """Without X, only the shape is known."""

    model: Any
    shape: Shape
    store: Store
    X: Any = None
    y: Any = None
    method: str = "auto"
    budget: float | None = None
    name: str | None = None
    host: Host | None = None  # None is this one


@dataclass(frozen=True)
class Forecast:
    finding: Finding
    method: str

    def warned(self, *warnings: str) -> "Forecast":
        return replace(self, finding=self.finding.warned(*warnings))


def _probe(lab: Lab) -> Iterator[Finding]:
    if is_search(lab.model):
        return probe_search(lab, _probe)
    if is_pipeline(lab.model) and active_steps(lab.model):
        return probe_pipeline(lab, _probe)
    return probe_estimator(lab)


def _probe_or_run(lab: Lab) -> Iterator[Finding]:
    # Threads, as the caller's pool of processes did not survive the fork.
    with parallel_config(backend="threading"):
        for finding in _probe(lab):
            yield finding
        surely_short = finding.seconds < _SHORT_FIT_SECONDS and finding.interval()[1] < 3 * _SHORT_FIT_SECONDS
        # An unknown estimator's curve may still turn steep.
        if finding.kind not in ("measured", "general") and surely_short and finding.seconds < lab.time_left():
            if is_pipeline(lab.model):
                lab.model = lab.variant(memory=None)  # the user's cache is not ours to fill
            yield measured(lab, finding)


def _by_model(question: Question) -> Forecast:
    host = question.host or this_host()
    warnings = []
    try:
        rates = calibrated_rates(question.store, host)
    except StoreError as error:
        if question.method == "model":
            raise
        rates, warnings = None, [str(error)]
    if rates is None and question.host:
        raise InputError(
            f"Host {host.label!r} has no calibration. Calibrate there, export, and import it here."
        )
    finding = by_shape(question.model, question.shape, rates or spot_rates())
    if rates is None:
        warnings.append(
            "This host has no calibration, so its speed is a spot check. Run `fptc-tui calibrate`."
        )
        finding = structs.replace(finding, doubt=0.3)
    return Forecast(finding.warned(*warnings), "model")


def _by_probe(question: Question, start: float) -> Forecast:
    budget, rates = question.budget, Rates()
    prior = by_shape(question.model, question.shape, rates)
    deadline = start + budget - min(_WINDING_UP_SECONDS, budget / 3) if budget else None
    data = question.model, question.X, question.y, question.shape
    lab = Lab(*data, rates, prior.seconds, 0.0, _FLOOR_SECONDS, deadline or math.inf, start)
    outcome = run_probe(lambda: _probe_or_run(lab), deadline, prior.seconds)
    finding, warnings = outcome.finding, []
    if outcome.failure:
        warnings.append(f"A trial fit failed ({outcome.failure}), and the real one may too.")
    elif outcome.cut_short:
        warnings.append("The probe ran out of time, so this answer is rough. Allow a larger budget.")
    if finding is None:
        # The store is left alone here, as the budget is spent.
        spent = time.perf_counter() - start if outcome.cut_short else 0
        prior = prior.times(max(1, spent / prior.seconds))
        return Forecast(structs.replace(prior, doubt=0.5).warned(*warnings), "model")
    if warnings:
        finding = structs.replace(finding, doubt=math.hypot(finding.doubt, 0.4))
    elif finding.kind == "measured":
        warnings.append(SIMPLY_RUN)
    return Forecast(finding.warned(*warnings), "probe")


def _from_history(question: Question) -> tuple[Forecast | None, list[str]]:
    model, shape = question.model, question.shape
    try:
        fits = question.store.journal.read(this_host().fingerprint, job_of(*describe(model), shape))
    except StoreError as error:
        return None, [str(error)]
    fits = alike(fits, shape, question.name)
    if not (finding := by_history(fits, shape.rows)):
        return None, []
    finding = structs.replace(finding, peak_bytes=by_shape(model, shape, Rates()).peak_bytes)
    return Forecast(finding, "history"), [warning] if (warning := drift_warning(fits)) else []


def forecast(question: Question, start: float) -> Forecast:
    """`start` is when the budget began, on the `perf_counter` clock."""
    method, can_probe = question.method, question.X is not None and question.host is None
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggest(str(method), METHODS)}")
    if question.budget is not None and not 0 < question.budget < math.inf:
        raise InputError(f"The budget must be a number of seconds above zero, not {question.budget!r}.")
    if method == "fptc":
        host = question.host or this_host()
        return Forecast(by_fptc(question.model, question.shape, question.store, host), "fptc")
    if method == "probe" and not can_probe:
        raise InputError("A probe needs the data, and runs on this host only. Use --method model.")
    if method == "model" or not can_probe:
        return _by_model(question)
    learned, warnings = _from_history(question) if method == "auto" else (None, [])
    return (learned or _by_probe(question, start)).warned(*warnings)


def at_rows(question: Question, found: Forecast, rows: int) -> Forecast:
    """The same fit, with the data grown or cut to `rows`."""
    shape = question.shape
    if rows == shape.rows:
        return found
    before, after = (by_shape(question.model, replace(shape, rows=n), Rates()) for n in (shape.rows, rows))
    grown = found.finding.grown(rows / shape.rows)
    # The family's formula knows its ceilings, such as a kernel cache.
    peak = (found.finding.peak_bytes or 0) * (after.peak_bytes or 1) / (before.peak_bytes or 1)
    return replace(found, finding=structs.replace(grown, peak_bytes=peak))
