"""A leaf's fit goes on the trace, and a fit on a few rows takes its place, so that the code can go on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fptc_tui.analysis import priors
from fptc_tui.data.rows import row_count, take
from fptc_tui.instrument.registry import adapter_of
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.core.estimators import fresh, scikit_learn_class, variant
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.families.boosters import settings as boosters
from fptc_tui.predict.families.registry import rounds_parameter
from fptc_tui.predict.families.warm_start import rounds_done
from fptc_tui.predict.probing.denials import was_denied
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.trace import Fit, Prediction, Setting
from fptc_tui.tree import Kind
from fptc_tui.warning import CodedWarning

ROWS = 251
ROUNDS = 2
_ITERATIONS = 5
_MARK = "_fptc_stands_for"
_BY_ROW = "labels_", "embedding_", "oob_prediction_", "oob_decision_function_", "negative_outlier_factor_"
_FAILED = CodedWarning("fit-failed", "A fit of {} failed ({}), and is priced as failing at once.")


@dataclass(frozen=True)
class _Mark:
    """The mark on a stand-in and on its copies. It holds a number, since the code may pickle it."""

    setting: int
    rounds: int | None


def cheapened(model: Any, rounds: int = ROUNDS) -> dict[str, Any]:
    """Return the changes that make a fit short."""
    params = model.get_params(deep=False)
    if boosters.library_of(model):
        quiet = dict(adapter_of(type(model)).quiet_params) | ({"n_jobs": 1} if "n_jobs" in params else {})
        return (
            {boosters.BoosterSettings.of(model).name("rounds"): rounds}
            | quiet
            | boosters.on_processor(params)
        )
    iterations = rounds if hasattr(model, "max_bins") else _ITERATIONS  # histogram boosting's are trees
    most = {"n_estimators": rounds, "max_iter": iterations, "n_init": 1, "n_jobs": 1}
    changes = {key: limit for key, limit in most.items() if isinstance(params.get(key), int)}
    if hasattr(model, "cache_size"):  # libsvm counts single steps, and has no limit of its own
        changes["max_iter"] = 20 * ROWS
    return changes | {"warm_start": False} if params.get("warm_start") else changes


@contextmanager
def _changed(model: Any, changes: dict[str, Any]) -> Iterator[None]:
    given, set_params = model.get_params(deep=False), adapter_of(type(model)).set_params
    set_params(model, changes, ())
    try:
        yield
    finally:
        set_params(model, {key: given[key] for key in changes if key in given}, changes)


def stretched(result: Any, rows: int) -> Any:
    """Repeat its rows until there are as many as the code expects."""
    return take(result, np.arange(rows) % row_count(result))


def _with_weight(spec: FitSpec) -> FitSpec:
    """Give every row some weight."""
    # Bagging hands a leaf all rows, and gives most of them no weight. A sample must not be all of those.
    weights = spec.fit_params.get("sample_weight")
    if not isinstance(weights, np.ndarray) or weights.shape != (spec.shape.rows,) or weights.all():
        return spec
    return replace(spec, fit_params=spec.fit_params | {"sample_weight": np.ones(len(weights))})


def _fit_small(call: TracedCall, spec: FitSpec) -> tuple[Any, Sample]:
    """Fit the stand-in, on more rows while that fails. The error on all rows is the one of the real code."""
    sampler, rows, changes = Sampler(_with_weight(spec)), ROWS, cheapened(call.model)
    while True:
        sample = sampler.sample(rows)
        try:
            with _changed(call.model, changes), in_threads(), warnings.catch_warnings(action="ignore"):
                return call.run_on(sample), sample
        except Exception as error:
            if any(key in str(error) for key in changes) and not was_denied(error):
                changes = {}
            elif sample.rows >= spec.shape.rows:
                raise
            else:
                rows = 8 * sample.rows


def rounds_meant(context: TraceContext, count: int) -> int | None:
    """Return the real count of rounds, if the code took this one from a booster that we cut short."""
    if context.shortened and count <= 1.3 * context.shortened[0] + 1 < context.shortened[1]:
        return round(context.shortened[1])
    return None


def _as_meant(context: TraceContext, spec: FitSpec) -> tuple[FitSpec, float]:
    """Return the fit that the real code would ask for, and the spread of not knowing that."""
    if not boosters.library_of(spec.model):
        return spec, 0.0
    settings = boosters.BoosterSettings.of(spec.model, spec.fit_params)
    if meant := rounds_meant(context, settings.rounds):
        model = variant(fresh(spec.model), **{settings.name("rounds"): meant})
        return replace(spec, model=model), priors.BORROWED_ROUNDS_SPREAD
    if stop := settings.early_stop(spec.shape.rows):
        context.shortened = ROUNDS, stop.rounds
    return spec, 0.0


def _trees(model: Any) -> int | None:
    return getattr(model, "n_estimators", None) if rounds_parameter(model) == "n_estimators" else None


def _share_left(model: Any) -> float:
    """Return the share of its trees that a warm start still has to grow."""
    mark, trees = vars(model).get(_MARK), _trees(model)
    if (
        getattr(model, "warm_start", False)
        and trees
        and (done := mark.rounds if mark else rounds_done(model))
    ):
        return max(1 - done / trees, 1 / trees)
    return 1.0


def _record(context: TraceContext, spec: FitSpec, name: str, kind: Kind, share: float) -> Setting:
    spec, spread = _as_meant(context, spec)
    setting, places, scopes = (
        context.settings.of(spec, context.scope.threads),
        context.places(),
        context.scopes,
    )
    site = places, tuple(scope.site for scope in scopes)
    competes = any(scope.rival for scope in scopes) or not any(scope.ensemble for scope in scopes)
    context.add(Fit(name, next(iter(places), None), setting, site, competes, share, spread, kind))
    return setting


def fit(context: TraceContext, call: TracedCall, name: str) -> Any:
    training_begins()
    model, spec, share = call.model, call.spec(), _share_left(call.model)
    try:
        if scikit_learn_class(model) and hasattr(model, "_parameter_constraints"):
            model._validate_params()  # as it was given, and not as we shorten it
        result, sample = _fit_small(call, spec)
    except Exception as error:
        context.failures += 1
        context.complete &= not was_denied(error)
        if context.failures == 1 or was_denied(error):
            context.warn(_FAILED.format(type(model).__name__, cause_of(error)[:200]))
        raise
    if boosters.asks_for_gpu(model):
        context.complete = False
        context.warn(boosters.NOT_PRICED)
        return result
    setting = _record(context, spec, name, call.kind, share)
    vars(model)[_MARK] = _Mark(id(setting), _trees(model))
    context.held_models.add(model, setting)
    rows = spec.shape.rows
    for attribute in _BY_ROW:
        if row_count(vars(model).get(attribute)) == sample.rows < rows:
            vars(model)[attribute] = stretched(vars(model)[attribute], rows)
    return stretched(result, rows) if call.method != "fit" and sample.rows < rows else result


def stands_in(context: TraceContext, model: Any) -> bool:
    return _MARK in vars(model) and vars(model)[_MARK].setting in context.settings.by_id


def predict(context: TraceContext, call: TracedCall, name: str) -> Any:
    with in_threads():
        result = call.run()
    setting = context.settings.by_id[vars(call.model)[_MARK].setting]
    context.add(Prediction(name, context.place(), setting, call.given.rows))
    return result
