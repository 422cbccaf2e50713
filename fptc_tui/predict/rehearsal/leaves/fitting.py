"""A leaf's fit goes on the trace. It really runs if that is cheap, or else gets a stand-in."""

from dataclasses import replace
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.core.estimators import fresh, scikit_learn_class, variant
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters import settings as boosters
from fptc_tui.predict.families.registry import has_formula
from fptc_tui.predict.families.warm_start import rounds_done
from fptc_tui.predict.probing.denials import was_denied
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import TooLong, TraceContext
from fptc_tui.predict.rehearsal.leaves import stand_ins
from fptc_tui.predict.rehearsal.leaves.attempts import attempt
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.trace import Fit, Setting, Timed
from fptc_tui.warning import CodedWarning

_CHEAP_SECONDS = 0.04  # about what a stand-in costs, with our own steps
_FIRST_SECONDS = 0.12  # the same for a new setting, which would need a probe of its own
_CHEAP_LIMIT = 0.25
_GUESS_MARGIN = 3  # for a model that has no formula of its own
_FAILED = CodedWarning("fit-failed", "A fit of {} failed ({}), and is priced as failing at once.")


def _as_meant(context: TraceContext, spec: FitSpec) -> tuple[FitSpec, float]:
    """Return the fit that the real code would ask for, and the spread of not knowing that."""
    if boosters.library_of(spec.model):
        settings = boosters.BoosterSettings.of(spec.model, spec.fit_params)
        if meant := context.rounds_meant(settings.rounds):
            model = variant(fresh(spec.model), **{settings.name("rounds"): meant})
            return replace(spec, model=model), priors.BORROWED_ROUNDS_SPREAD
    return spec, 0.0


def _share_left(context: TraceContext, model: Any) -> float:
    """Return the share of its trees that a warm start still has to grow."""
    mark, trees = context.marks.of_own(model), stand_ins.trees_of(model)
    if (
        getattr(model, "warm_start", False)
        and trees
        and (done := mark.rounds if mark else rounds_done(model))
    ):
        return max(1 - done / trees, 1 / trees)
    return 1.0


def _record(
    context: TraceContext, call: TracedCall, name: str, setting: Setting, share: float, spread: float
) -> None:
    places, scopes = context.places(), context.scopes
    site = places, tuple(scope.site for scope in scopes)
    competes = any(scope.rival for scope in scopes) or not any(scope.ensemble for scope in scopes)
    fit = Fit(name, next(iter(places), None), setting, site, competes, share, spread, call.kind)
    context.add(fit, share * context.settings.expected(setting))


def _time_limit(context: TraceContext, call: TracedCall, setting: Setting, share: float) -> float:
    """Return how long the real fit may be tried for, or 0."""
    model, expected = call.model, share * context.settings.expected(setting)
    if not context.whole_seconds or setting.is_too_long or boosters.asks_for_gpu(model):
        return 0
    if getattr(model, "warm_start", False) and context.marks.of_own(model):
        return 0
    if not (setting.timings or has_formula(model)):
        expected *= _GUESS_MARGIN
    if context.may_run(expected):
        return max(context.whole_seconds - context.spent(), _CHEAP_LIMIT)
    if setting.timings:
        return _CHEAP_LIMIT * (expected < _CHEAP_SECONDS)
    # A formula may make far too much of a parameter, so the latest fit on such data counts too.
    return _CHEAP_LIMIT * (min(expected, context.settings.latest_like(setting)) < _FIRST_SECONDS)


def _really(
    context: TraceContext, call: TracedCall, name: str, setting: Setting, share: float, limit: float
) -> Any:
    goes_on = getattr(call.model, "warm_start", False) or any(
        "_model" in key for key in call.given.fit_params
    )
    try:
        result, seconds = attempt(context, call.run, call.model, setting.shape.rows, limit)
    except TooLong:
        context.settings.note_too_long(setting, limit)
        raise
    context.marks.note_real(call.model)
    if goes_on:  # which says nothing of another fit of its setting
        context.add(Timed(name, context.place(), Work(seconds, evidence="measured"), call.kind, trains=True))
    else:
        context.settings.note_timing(setting, seconds)
        _record(context, call, name, setting, share, 0.0)
    return result


def _fit(context: TraceContext, call: TracedCall, name: str) -> Any:
    model, spec, share = call.model, call.spec(), _share_left(context, call.model)
    if scikit_learn_class(model) and hasattr(model, "_parameter_constraints"):
        model._validate_params()  # as it was given, and not as we shorten it
    meant, spread = _as_meant(context, spec)
    try:
        setting = context.settings.of(meant, context.scope.threads)
    except ValueError:  # the library has its own words for parameters that make no sense
        stand_ins.fit_smallest(call, spec)
        raise
    if not spread and (limit := _time_limit(context, call, setting, share)):
        try:
            return _really(context, call, name, setting, share, limit)
        except TooLong:
            pass
    result = stand_ins.fit(context, call, spec, setting)
    if boosters.asks_for_gpu(model):
        context.complete = False
        context.warn(boosters.NOT_PRICED)
    else:
        _record(context, call, name, setting, share, spread)
    return result


def fit(context: TraceContext, call: TracedCall, name: str) -> Any:
    training_begins()
    try:
        return _fit(context, call, name)
    except Exception as error:
        context.failures += 1
        context.complete &= not was_denied(error)
        if context.failures == 1 or was_denied(error):
            context.warn(_FAILED.format(type(call.model).__name__, cause_of(error)[:200]))
        raise
