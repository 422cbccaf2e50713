"""A transformer makes the data of what follows, so it really runs unless a stand-in can make its like."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from fptc_tui import log
from fptc_tui.analysis import priors
from fptc_tui.predict.core.estimators import fresh
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.catalogue.laws import kind_of, law_of
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.leaf_settings import token
from fptc_tui.predict.rehearsal.leaves.stand_ins import stretched
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.trace import Timed, size_class

_FIRST_ROWS = 150
_STEP = 4
_CLEAR_SECONDS = 0.04  # a rung that takes this long shows a curve
_CHEAP_SECONDS = 0.4  # a shorter call simply runs
_SHARE = 0.03
_STEEPEST = 2.5
_WORTHWHILE = 3  # times cheaper, that a stand-in must be
_LONGEST_RUN_SECONDS = 4
_LONGEST_ALONE_SECONDS = 1.5  # with no predictor after it, the transformer is most of the fit


class TooSlow(BaseException):
    """The rehearsal should start again on this share of the rows."""

    def __init__(self, share: float) -> None:
        self.share = share


@dataclass(frozen=True)
class _Rung:
    rows: int
    fitting: float  # the called method's seconds
    transforming: float
    width: int
    model: Any

    @property
    def seconds(self) -> float:
        return self.fitting + self.transforming


@dataclass(frozen=True)
class _Treatment:
    """How a transformer is rehearsed. With `rows`, a stand-in is fitted on that many."""

    growth: float = 1.0
    rows: int = 0
    fitting: float = 0.0
    transforming: float = 0.0  # all rows
    spread: float = 0.0


def _width(made: Any) -> int:
    return math.prod(getattr(made, "shape", (1,))[1:])


def _transform_seconds(model: Any, X: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return model.transform(X), time.perf_counter() - start


def _once(call: TracedCall, sample: Sample) -> _Rung:
    model, start = fresh(call.model), time.perf_counter()
    made = call.run_on(sample, model)
    fitting, transforming = time.perf_counter() - start, 0.0
    if hasattr(model, "transform"):
        made, transforming = _transform_seconds(model, sample.X)
    return _Rung(sample.rows, fitting, transforming, _width(made), model)


def _rung(call: TracedCall, sample: Sample) -> _Rung:
    """Time it, twice if it is quick."""
    # BLAS can take a tenth of a second to wake its threads, which would pass for a steep curve.
    first = _once(call, sample)
    if not _CLEAR_SECONDS / 4 < first.seconds < _CHEAP_SECONDS:
        return first
    second = _once(call, sample)
    fitting, transforming = min(first.fitting, second.fitting), min(first.transforming, second.transforming)
    return replace(first, fitting=fitting, transforming=transforming)


def _lawful_growth(call: TracedCall, spec: FitSpec, what: str) -> float | None:
    """Return the known growth of a model that is fitted on the rows that it transforms, or None."""
    if not kind_of(call.model):
        return None
    law = law_of(call.model, spec.shape)
    if what == "transforming":
        return 1 + law.using
    return law.growth if call.method == "fit" else max(law.growth, 1 + law.using)


def _grown(call: TracedCall, spec: FitSpec, rungs: list[_Rung], what: str) -> tuple[float, float]:
    """Return the seconds on all rows, and their growth."""
    lower, upper = (max(getattr(rung, what), 1e-9) for rung in rungs[-2:])
    growth = min(max(math.log(upper / lower) / math.log(rungs[-1].rows / rungs[-2].rows), 1), _STEEPEST)
    if lawful := _lawful_growth(call, spec, what):
        growth += priors.LAW_TRUST * (lawful - growth)
    return upper * (spec.shape.rows / rungs[-1].rows) ** growth, growth


def _whole_seconds(call: TracedCall, spec: FitSpec, rungs: list[_Rung]) -> float:
    """Price the call on all rows. A `fit` may leave all the work to the `transform` that follows it."""
    fitting, transforming = (_grown(call, spec, rungs, what)[0] for what in ("fitting", "transforming"))
    return fitting + (transforming if call.method == "fit" else 0)


def _climb(context: TraceContext, call: TracedCall, spec: FitSpec) -> list[_Rung]:
    """Time it on ever more rows."""
    # Give no rungs if it is cheap, or by now so nearly run that it may as well be.
    sampler, rungs, total = Sampler(spec), [], spec.shape.rows
    rows = min(_FIRST_ROWS, total // (2 * _STEP + 1))
    while 2 * rows < total:
        try:
            rungs.append(top := _rung(call, sampler.sample(rows)))
        except Exception as error:  # too few rows for it, as for a min_df
            log.fault("a transformer's trial", error)
            rows *= _STEP
            continue
        steepest = max(_lawful_growth(call, spec, "fitting") or 2, 2)
        if top.seconds * (total / top.rows) ** steepest < 2 * _CHEAP_SECONDS:
            return []
        step = float(_STEP)
        # While fixed costs keep the curve flat, it says nothing of more rows.
        rising = len(rungs) > 1 and top.seconds / rungs[-2].seconds > 0.6 * top.rows / rungs[-2].rows
        if rising and top.seconds > (_CLEAR_SECONDS if len(rungs) > 2 else _CHEAP_SECONDS):
            whole = _whole_seconds(call, spec, rungs)
            spare = min(context.effort_factor * _SHARE * whole, (context.until - time.monotonic()) / 4)
            step = min(math.sqrt(max(spare, 0) / top.seconds), step)
            if step < 1.5 or 2 * step * top.rows >= total:
                return rungs if whole > _CHEAP_SECONDS else []
        rows = int(step * top.rows)
    return rungs if len(rungs) > 1 and rungs[-1].seconds > _CHEAP_SECONDS else []


def _plan(context: TraceContext, call: TracedCall, spec: FitSpec) -> _Treatment:
    if call.method == "transform":
        return _Treatment(_lawful_growth(call, spec, "transforming") or 1)
    if spec.shape.rows <= _STEP * _FIRST_ROWS or not (rungs := _climb(context, call, spec)):
        return _Treatment(_lawful_growth(call, spec, "fitting") or 1)
    top, rows = rungs[-1], spec.shape.rows
    (fitting, growth), whole = _grown(call, spec, rungs, "fitting"), _whole_seconds(call, spec, rungs)
    if context.may_run(whole):
        return _Treatment(growth)
    # An encoder or a vectoriser makes more columns from more rows, which no stand-in would.
    small = next(rung for rung in rungs if rung.width == top.width)
    if small is not top:
        try:
            X = Sampler(spec).sample(top.rows).X
            cheaply = _transform_seconds(small.model, X)[1] * rows / top.rows if top.transforming else 0
        except Exception as error:  # such as for a category that it has not seen
            log.fault("a transformer's stand-in", error)
            cheaply = math.inf
        if _WORTHWHILE * cheaply < whole:
            spread = priors.TRANSFORMER_SPREAD_PER_GROWTH * math.log(rows / top.rows)
            return _Treatment(
                growth, small.rows, fitting, _grown(call, spec, rungs, "transforming")[0], spread
            )
    longest = _LONGEST_RUN_SECONDS if hasattr(context.asked, "predict") else _LONGEST_ALONE_SECONDS
    longest = min(longest, (context.until - time.monotonic()) / 2)
    if context.asked is not None and whole > longest:
        raise TooSlow((longest / 2 / whole) ** (1 / growth))
    return _Treatment(growth)


def _stand_in(context: TraceContext, call: TracedCall, spec: FitSpec, plan: _Treatment) -> Any:
    training_begins()
    model, rows = call.model, spec.shape.rows
    result = call.run_on(Sampler(spec).sample(plan.rows))
    context.marks.transformers.set(model, (plan.transforming / rows, plan.spread))
    context.abridge()
    context.stand_ins += 1
    if hasattr(model, "embedding_") and not hasattr(model, "transform"):
        model.embedding_ = stretched(model.embedding_, rows)
    if call.method == "fit":
        return result
    return model.transform(spec.X) if hasattr(model, "transform") else stretched(result, rows)


def run(context: TraceContext, call: TracedCall, name: str) -> Any:
    model, rows, plans = call.model, call.given.rows, context.transformer_plans
    if call.method != "transform":
        context.marks.transformers.discard(model)
    # One that was simply run while the code was short may need a stand-in once it is not.
    key = token(model), call.method, size_class(rows) // 4, _width(call.given.X), context.may_run(0)
    plan = plans[key] = plans.get(key) or _plan(context, call, call.spec())
    if plan.rows:
        result = _stand_in(context, call, call.spec(), plan)
        work = Work(plan.fitting, plan.growth, evidence="ladder", spread=plan.spread)
    else:
        result, seconds = call.timed()
        work = Work(seconds, plan.growth, fixed=min(priors.CALL_SECONDS, seconds), evidence="measured")
        if call.method == "transform" and (mark := context.marks.transformers.get(model)):
            per_row, spread = mark
            work = Work(max(per_row * rows, seconds), evidence="ladder", spread=spread)
    context.add(Timed(name, context.place(), work, call.kind))
    return result
