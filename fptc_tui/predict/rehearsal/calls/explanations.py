"""An explanation of predictions, as by SHAP: a few rows are explained, by trees of the real model's size."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from fptc_tui.analysis import priors
from fptc_tui.data.rows import row_count, take
from fptc_tui.instrument.events import ExplanationCall
from fptc_tui.instrument.registry import unlogged
from fptc_tui.log import swallowing
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters.settings import BoosterSettings, library_of
from fptc_tui.predict.families.registry import rounds_parameter
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.leaves import stand_ins
from fptc_tui.predict.rehearsal.trace import Block, Setting, Timed, rough_seconds
from fptc_tui.warning import CodedWarning

_CLEAR_SECONDS = 0.2
_STEP = 4
_BOOSTED_ROUNDS = 10
_LONGEST_FIT_SECONDS = 5  # of the trees that stand for all, beyond which they get fewer rows
_NOT_GROWN = CodedWarning(
    "stand-ins-explained", "SHAP was timed on stand-ins, and takes far longer on the real models."
)


def _on_rows(call: ExplanationCall, explainer: Any, count: int) -> tuple[Any, float]:
    start = time.perf_counter()
    return call.explain(explainer, take(call.data, np.arange(count))), time.perf_counter() - start


def _row_seconds(call: ExplanationCall, explainer: Any) -> float:
    """Time it on ever more rows, until what each one adds is clear."""
    count, rows = 1, row_count(call.data)
    _on_rows(call, explainer, 1)
    first = seconds = _on_rows(call, explainer, 1)[1]
    while seconds < _CLEAR_SECONDS and count < rows:
        seconds = _on_rows(call, explainer, count := min(_STEP * count, rows))[1]
    return max(seconds - first, seconds / 2) / (count - 1) if count > 1 else seconds


def _real_trees(context: TraceContext, setting: Setting) -> tuple[Any, float, float]:
    """Fit a few trees of the real size. Return the model, how many such the real one is, and a spread."""
    spec, model = context.settings.held[type(setting.model), setting.data], setting.model
    rounds, spread = getattr(model, rounds_parameter(model) or "", None) or 1, priors.EXPLANATION_SPREAD
    if library_of(model):
        settings = BoosterSettings.of(model, spec.fit_params)
        stop = settings.early_stop(spec.shape.rows)
        rounds, spread = (stop.rounds, priors.BORROWED_ROUNDS_SPREAD) if stop else (settings.rounds, spread)
    few = min(
        _BOOSTED_ROUNDS if "learning_rate" in model.get_params() or library_of(model) else stand_ins.ROUNDS,
        rounds,
    )
    share = min(_LONGEST_FIT_SECONDS / (setting.rough * few / rounds), 1)
    sample = Sampler(replace(spec, model=model)).sample(share * spec.shape.rows)
    model = variant(model, **stand_ins.cheapened(model, round(few)))
    model.fit(sample.X, sample.y, **sample.fit_params)
    return model, rounds / few / share, spread - np.log(share) / 2


def _walking(context: TraceContext, call: ExplanationCall) -> Any:
    """Explain by a model's trees."""
    explainer, times, spread = call.explainer, 1.0, 0.0
    if mark := hasattr(call.trees, "get_params") and context.marks.of(call.trees):
        with swallowing("explaining trees of the real size"), in_threads(), unlogged():
            model, times, spread = _real_trees(context, mark.setting)
            explainer = call.like_it_for(model)
        if explainer is call.explainer:
            context.complete = False
            context.warn(_NOT_GROWN)
    elif rounds := context.marks.boosters.get(call.trees):
        times, spread = rounds[1] / rounds[0], priors.EXPLANATION_SPREAD
    rows, own = row_count(call.data), _row_seconds(call, call.explainer)
    each = own if explainer is call.explainer else _row_seconds(call, explainer)
    count = rows if context.may_run(own * rows) else min(max(int(_CLEAR_SECONDS / own), 2), rows)
    result, seconds = _on_rows(call, call.explainer, count)
    if count < rows or spread:
        context.abridge()
        seconds = each * rows * times
    context.add(
        Timed(
            call.title, context.place(), Work(seconds, spread=spread, evidence="measured"), "prediction", True
        )
    )
    return call.stretched(result, np.arange(rows) % count)


def _predicting(context: TraceContext, call: ExplanationCall) -> Any:
    """Explain by calls of a model, which are traced like any others."""
    rows, done, count = row_count(call.data), 0, 1
    with context.inside(whole := Block(call.title, context.place(), "prediction"), is_explaining=True):
        _on_rows(call, call.explainer, 1)  # it may compile its own code first
        while True:
            with context.inside(part := Block(), is_explaining=True):
                result, seconds = _on_rows(call, call.explainer, count)
            done += count
            if count == rows or (seconds > _CLEAR_SECONDS and not context.may_run(seconds * rows / count)):
                break
            del whole.items[part]
            count = rows if seconds > _CLEAR_SECONDS else min(_STEP * count, rows)
        if count < rows:
            context.abridge()
            whole.items[part], part.spread = (rows - 1) / count, priors.EXPLANATION_SPREAD
            context.traced_seconds += rough_seconds(part) * (rows - done) / count
    return call.stretched(result, np.arange(rows) % count)


def run(context: TraceContext, call: ExplanationCall) -> Any:
    if context.scope.is_explaining or len(getattr(call.data, "shape", ())) != 2 or not row_count(call.data):
        if call.trees is not None and context.stand_ins and len(getattr(call.data, "shape", ())) != 1:
            context.complete = False
            context.warn(_NOT_GROWN)
        return call.run()
    if call.trees is None:
        return _predicting(context, call)
    with context.paused():
        return _walking(context, call)
