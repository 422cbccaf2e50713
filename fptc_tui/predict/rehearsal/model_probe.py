"""The probe of any model: by its family, or by a rehearsal of its own `fit` if it is a composite."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

from fptc_tui import log
from fptc_tui.instrument.hooks import hook_classes
from fptc_tui.log import swallowing
from fptc_tui.measure.memory import PeakMeter
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.options import effort_factor
from fptc_tui.predict.probing.denials import may_be_denied
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal.calls.roles import TRIED_ROWS, fits_others, holds_estimators, is_foreign
from fptc_tui.predict.rehearsal.calls.transformers import TooSlow
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.predict.rehearsal.estimator_probe import probe_estimator, run_whole
from fptc_tui.predict.rehearsal.pricing.aggregation import aggregate
from fptc_tui.predict.rehearsal.quick_probe import can_sketch, sketch
from fptc_tui.warning import CodedWarning

_HURRIED_SECONDS = 5
_SHORT_FIT_SECONDS = 0.4
_RUNNING_SHARE = 0.8  # of the time left; probes have the rest
_LONGEST_RUN_SECONDS = 50
_COPIES = 4  # of the data, that must fit in memory for all rows to be used
_SKETCHING_SHARE = 0.4
_CUT_SHORT = CodedWarning(
    "cut-short", "The rehearsal ran out of time before the fit's own code ended. Allow a larger budget."
)


def _is_composite(trials: Trials) -> bool:
    if holds_estimators(trials.model) or not is_foreign(trials.model):
        return holds_estimators(trials.model)
    with in_threads():
        return fits_others(trials.model, trials.sampler.sample(TRIED_ROWS))


def _run(trials: Trials, rows: float, until: float) -> tuple[TraceContext, float, float]:
    """Trace a composite's fit. Return the context, its memory, and how many times its rows the data has."""
    sample, model = trials.sample(rows), trials.variant()
    for part in (model, *model.get_params(deep=True).values()):
        if hasattr(part, "fit") and not isinstance(part, type):
            hook_classes([type(part)])  # it may not descend from scikit-learn's base class
    context, meter = TraceContext(trials.machine, until, model, effort=trials.budget.effort), PeakMeter()
    try:
        with context.open():
            model.fit(sample.X, sample.y, **sample.fit_params)
    except TooSlow as dear:
        return _run(trials, dear.share * sample.rows, until)
    except OutOfTime:
        context.complete = False
        context.warn(_CUT_SHORT)
    return context, context.settings.without_held(meter.peak()), trials.rows / sample.rows


def _sketched(trials: Trials, share: float) -> Iterator[Tree]:
    now, deadline = time.monotonic(), trials.budget.deadline
    trials = replace(trials, budget=replace(trials.budget, deadline=now + share * (deadline - now)))
    with (
        in_threads(),
        swallowing("the quick probe"),
    ):  # the rehearsal meets the same fault as the real fit would
        yield from sketch(trials)


def _rehearsed(trials: Trials) -> Iterator[Tree]:
    budget, rough = trials.budget, None
    if can_sketch(trials.model) and budget.time_left() < _HURRIED_SECONDS:
        for rough in _sketched(trials, _SKETCHING_SHARE):
            yield rough
    longest = _LONGEST_RUN_SECONDS * max(effort_factor(budget.effort), 1)
    limit = longest if budget.deadline == math.inf else _RUNNING_SHARE * budget.time_left()
    rows = trials.rows * min(trials.machine.free_bytes / (_COPIES * trials.shape.bytes), 1)
    context, held, ratio = _run(trials, rows, time.monotonic() + limit)
    if _CUT_SHORT in context.warnings and can_sketch(trials.model):
        if not rough:
            for rough in _sketched(trials, 1):
                yield rough
        if rough:
            return
    for work in aggregate(context, held, budget.deadline):
        if work.complete or not rough:
            yield work.grown(ratio)


def _by_family(trials: Trials) -> Iterator[Tree]:
    with in_threads():
        yield from sketch(trials) if trials.guard and can_sketch(trials.model) else probe_estimator(trials)


def _probe(trials: Trials) -> Iterator[Tree]:
    # In the caller's own process, which has a guard, nothing may be hooked.
    if not trials.guard and _is_composite(trials):
        try:
            yield from _rehearsed(trials)
            return
        except MemoryError:
            raise
        except Exception as error:  # it may need more of its parts than a stand-in gives
            if isinstance(error, OSError) or may_be_denied(error):
                raise
            log.fault("a composite's rehearsal", error)
    yield from _by_family(trials.afresh())


def probe_or_run(trials: Trials) -> Iterator[Tree]:
    """Give ever better Work. A fit that is surely short is simply run."""
    for work in _probe(trials):
        yield work
    guess = price(work, trials.machine)
    short = guess.complete and guess.seconds < min(_SHORT_FIT_SECONDS, trials.budget.time_left())
    # An unknown estimator's curve may still turn steep.
    if short and guess.high < 3 * _SHORT_FIT_SECONDS and work.evidence not in ("measured", "general"):
        with in_threads():
            yield run_whole(trials, work)
