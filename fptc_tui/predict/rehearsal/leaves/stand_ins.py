"""A stand-in: a fit on a few rows that takes the place of a leaf's, so that the code can go on."""

import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from fptc_tui.data.rows import row_count, take
from fptc_tui.instrument.events import PREDICTIONS
from fptc_tui.instrument.registry import adapter_of
from fptc_tui.log import swallowing
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.families.boosters import settings as boosters
from fptc_tui.predict.families.registry import rounds_parameter
from fptc_tui.predict.probing.denials import was_denied
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import TooLong, TraceContext
from fptc_tui.predict.rehearsal.leaves.attempts import attempt, changed
from fptc_tui.predict.rehearsal.leaves.marks import Mark
from fptc_tui.predict.rehearsal.trace import Prediction, Setting

ROWS = 251
ROUNDS = 2
_ITERATIONS = 5
_SHARE = 0.01  # of the real fit, that a stand-in may take
_LEAST_SECONDS, _MOST_SECONDS = 0.15, 2.0
_SHAPE_SECONDS = 20.0  # for all its rounds, where the code looks at them
_MARGIN = 4  # over the formula
_FIRST_PREDICTED = 2000  # rows
_PREDICTING_SECONDS = 0.3
_BY_ROW = "labels_", "embedding_", "oob_prediction_", "oob_decision_function_", "negative_outlier_factor_"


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


def fit_smallest(call: TracedCall, spec: FitSpec) -> tuple[Any, Sample]:
    """Fit the stand-in, on more rows while that fails. The error on all rows is the one of the real code."""
    sampler, rows, changes = Sampler(_with_weight(spec)), ROWS, cheapened(call.model)
    while True:
        sample = sampler.sample(rows)
        try:
            with changed(call.model, changes), in_threads(), warnings.catch_warnings(action="ignore"):
                return call.run_on(sample), sample
        except Exception as error:
            if any(key in str(error) for key in changes) and not was_denied(error):
                changes = {}
            elif sample.rows >= spec.shape.rows:
                raise
            else:
                rows = 8 * sample.rows


def trees_of(model: Any) -> int | None:
    return getattr(model, "n_estimators", None) if rounds_parameter(model) == "n_estimators" else None


def _fit_grown(
    context: TraceContext, call: TracedCall, spec: FitSpec, setting: Setting
) -> tuple[Any, Sample]:
    """Fit it with all its rounds, on as many rows as the allowance pays for. TooLong means "not at all"."""
    model, settings, rows = call.model, context.settings, ROWS
    allowed = min(
        max(_SHARE * settings.expected(setting), _LEAST_SECONDS * context.can_afford_more()), _MOST_SECONDS
    )
    is_seen = call.kind == "refit" or not any(scope.block.workers for scope in context.scopes)
    must_grow = context.looks_at_rounds and (is_seen or context.scope.model is None)
    if not (must_grow or (is_seen and context.whole_seconds and settings.expected(setting, rows) < allowed)):
        raise TooLong
    if boosters.asks_for_gpu(model) or getattr(model, "warm_start", False):
        raise TooLong
    while 4 * rows < spec.shape.rows and settings.expected(setting, 2 * rows) < allowed:
        rows *= 2
    sample = Sampler(_with_weight(spec)).sample(rows)
    limit = _SHAPE_SECONDS if must_grow else _MARGIN * allowed
    with swallowing("a stand-in with all its rounds"), warnings.catch_warnings(action="ignore"):
        return attempt(context, lambda: call.run_on(sample), model, sample.rows, limit)[0], sample
    raise TooLong


def _note_early_stop(context: TraceContext, spec: FitSpec, is_grown: bool) -> None:
    """Note a booster's rounds, since the code may go on to ask for as many."""
    settings = boosters.BoosterSettings.of(spec.model, spec.fit_params)
    if stop := settings.early_stop(spec.shape.rows):
        best = (getattr(spec.model, name, None) for name in ("best_iteration_", "best_iteration"))
        context.shortened = (next(filter(None, best), 0) + 1 if is_grown else ROUNDS), stop.rounds


def fit(context: TraceContext, call: TracedCall, spec: FitSpec, setting: Setting) -> Any:
    model, rows = call.model, spec.shape.rows
    try:
        (result, sample), is_grown = _fit_grown(context, call, spec, setting), True
    except TooLong:
        (result, sample), is_grown = fit_smallest(call, spec), False
    context.abridge()
    context.stand_ins += 1
    context.settings.stood_in.add(type(model))
    context.marks.add(model, mark := Mark(setting, trees_of(model), is_grown=is_grown))
    members = vars(model).get("estimators_")
    members = members.ravel() if isinstance(members, np.ndarray) else members
    for member in members if is_grown and isinstance(members, list | np.ndarray) else ():
        context.marks.add(member, replace(mark, share=1 / len(members)))
    context.held_models.add(model, setting)
    if boosters.library_of(model):
        _note_early_stop(context, spec, is_grown)
    for attribute in _BY_ROW:
        if row_count(vars(model).get(attribute)) == sample.rows < rows:
            vars(model)[attribute] = stretched(vars(model)[attribute], rows)
    return stretched(result, rows) if call.method != "fit" and sample.rows < rows else result


def _predict_cheaply(call: TracedCall, mark: Mark) -> Any:
    """Predict the first rows, and repeat them if all would take long."""
    given, start = call.given, time.perf_counter()
    if (
        mark.is_grown
        and call.method in PREDICTIONS
        and given.rows > 4 * _FIRST_PREDICTED
        and not given.fit_params
    ):
        first = call.run_on(Sample(take(given.X, np.arange(_FIRST_PREDICTED)), given.y, {}))
        is_long = (
            time.perf_counter() - start
        ) * given.rows / _FIRST_PREDICTED > _PREDICTING_SECONDS * mark.share
        if is_long and isinstance(first, np.ndarray):
            return stretched(first, given.rows)
    return call.run()


def predict(context: TraceContext, call: TracedCall, name: str, mark: Mark) -> Any:
    with in_threads():
        result = _predict_cheaply(call, mark)
    if mark.is_grown and call.method.startswith("staged_"):
        return result  # its work is done as the code takes each stage, and is timed then
    context.add(Prediction(name, context.place(), mark.setting, call.given.rows, share=mark.share))
    return result
