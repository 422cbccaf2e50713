"""What becomes of an estimator's call: a composite's runs as it is, and a leaf's is priced or timed."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from fptc_tui.analysis import priors
from fptc_tui.data.rows import take
from fptc_tui.instrument.events import FIT_METHODS, PREDICTIONS, EstimatorCall
from fptc_tui.instrument.registry import adapter_of
from fptc_tui.log import swallowing
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal.calls import transformers
from fptc_tui.predict.rehearsal.calls.roles import (
    TRIED_ROWS,
    fits_others,
    holds_estimators,
    is_foreign,
    is_predictor,
)
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import Scope, TraceContext
from fptc_tui.predict.rehearsal.leaf_settings import token
from fptc_tui.predict.rehearsal.leaves import fitting, stand_ins
from fptc_tui.predict.rehearsal.trace import Block, Timed
from fptc_tui.warning import CodedWarning

_WORTH_SPLITTING = 0.004
_MAY_STOP = CodedWarning(
    "may-stop-early", "{} stops by what its fits find, which stand-ins cannot show, so the interval is wide."
)


def _step_name(scope: Scope, model: Any) -> str | None:
    """Find what its composite calls it. The composite may have cloned it."""
    if scope.step_names is None:
        scope.step_names, own = defaultdict(list), scope.model.get_params(deep=False)
        for name, step in scope.model.get_params(deep=True).items():
            if "__" not in name and name not in own:
                scope.step_names[type(step)].append((name, step))
    steps = scope.step_names.get(type(model), [])
    if len(steps) > 1:
        same = [each for each in steps if each[1] is model]
        steps = same or [each for each in steps if token(each[1]) == token(model)]
    return steps[0][0] if steps else None


def _name(context: TraceContext, call: TracedCall) -> str:
    if call.kind == "refit":
        return "refit"
    if call.model is context.asked:
        return ""
    owner = next((scope for scope in reversed(context.scopes) if scope.model is not None), None)
    return (owner and _step_name(owner, call.model)) or call.title


def _is_composite(context: TraceContext, call: TracedCall) -> bool:
    model = call.model
    if holds_estimators(model):
        return True
    if (
        is_foreign(model)
        and type(model) not in context.composite_classes
        and call.method in FIT_METHODS
        and call.has_rows
    ):
        with in_threads():
            context.composite_classes[type(model)] = fits_others(
                model, Sampler(call.spec()).sample(TRIED_ROWS)
            )
    return context.composite_classes.get(type(model), False)


def _composite_block(context: TraceContext, call: TracedCall, name: str) -> Block:
    may_stop = call.method in FIT_METHODS and not adapter_of(type(call.model)).samples_its_fit
    params = call.model.get_params(deep=False) if may_stop else {}
    if any(params.get(key) is not None for key in ("tol", "stop_probability", "criterion")):
        warning = _MAY_STOP.format(type(call.model).__name__)
        return Block(
            name, context.place(), call.kind, spread=priors.COMPOSITE_STOP_SPREAD, warnings=(warning,)
        )
    return Block(name, context.place(), call.kind)


def _call_seconds(context: TraceContext, call: TracedCall, seconds: float) -> float:
    """Find what a prediction takes however few its rows, such as a forest's visit to each tree."""
    if (
        not (call.method in PREDICTIONS and call.has_rows)
        or is_foreign(call.model)
        or seconds < _WORTH_SPLITTING
    ):
        return priors.CALL_SECONDS
    if (key := (token(call.model), call.method)) not in context.call_seconds:
        start = time.perf_counter()
        with swallowing("predicting a single row"):
            call.run_on(Sample(take(call.given.X, np.arange(1)), None, {}))
        context.call_seconds[key] = time.perf_counter() - start
    return context.call_seconds[key]


def _leaf(context: TraceContext, call: TracedCall, name: str) -> Any:
    model = call.model
    if call.has_rows:
        if call.method not in FIT_METHODS and (mark := context.marks.of(model)):
            return stand_ins.predict(context, call, name, mark)
        if call.method in FIT_METHODS - {"fit_resample"} and is_predictor(model):
            return fitting.fit(context, call, name)
        if hasattr(model, "fit_transform") and call.method in ("fit", "fit_transform", "transform"):
            with in_threads():
                return transformers.run(context, call, name)
    with in_threads():
        result, seconds = call.timed()
        work = Work(seconds, fixed=min(_call_seconds(context, call, seconds), seconds), evidence="measured")
    context.add(Timed(name, context.place(), work, call.kind, call.method in PREDICTIONS))
    return result


def _has_params(context: TraceContext, model: Any) -> bool:
    """Say whether it has `get_params`. A class that is never cloned may not, and then simply runs."""
    if type(model) not in context.conventional_classes:
        try:
            model.get_params(deep=False)
        except (AttributeError, RuntimeError, TypeError):
            return False
        context.conventional_classes.add(type(model))
    return True


def intercept(context: TraceContext, event: EstimatorCall) -> Any:
    call = TracedCall.of(event)
    if call.model is context.scope.model or call.takes_only_labels or not _has_params(context, call.model):
        return call.run()
    with context.paused():
        if call.kind == "fit" and getattr(context.scope.model, "refit", False):
            call = replace(call, kind="refit")
        name = _name(context, call)
        if not _is_composite(context, call):
            return _leaf(context, call, name)
        block = _composite_block(context, call, name)
    with context.inside(block, model=call.model, site=type(call.model)):
        return call.run()


def run_partial_fit(context: TraceContext, event: EstimatorCall) -> Any:
    """Run one step of an online model, and time it under its name."""
    call = TracedCall.of(event)
    if adapter_of(type(call.model)).samples_its_fit:
        return call.run()
    with context.paused():
        result, seconds = call.timed()
        context.add(
            Timed(call.title, context.place(), Work(seconds, evidence="measured"), "fit", trains=True)
        )
        return result
