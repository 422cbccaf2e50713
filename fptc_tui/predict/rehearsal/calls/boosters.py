"""LightGBM's and XGBoost's own `train` and `cv`: the first rounds really run, and the rest are counted."""

import statistics
import time
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.data.shape import Shape
from fptc_tui.instrument.events import BoosterPrediction, BoostingCall
from fptc_tui.log import swallowing
from fptc_tui.measure.limits import pool_limit
from fptc_tui.predict.core.sharing import shared_by
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters import formulas
from fptc_tui.predict.families.boosters.clock import stopper
from fptc_tui.predict.families.boosters.probe import FEWEST_ROUNDS, curve_of
from fptc_tui.predict.families.boosters.settings import NOT_PRICED, BoosterSettings, on_processor
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.leaves.stand_ins import ROWS
from fptc_tui.predict.rehearsal.trace import Timed

_SHARE = 0.03  # of the rounds
_LONGEST_SECONDS = 3  # of rounds in one call, once the fewest have run
_FIRST_SECONDS = 1.5  # of the first booster that is cut short, whose early rounds say little
_CHEAP_SECONDS = 0.1  # of rounds, that simply run
_THREADS = "num_threads", "num_thread", "nthread", "nthreads", "n_jobs"


def _limited(params: dict[str, Any], threads: int) -> dict[str, Any]:
    """Set the threads. Both libraries know the name `nthread`."""
    return {key: value for key, value in params.items() if key not in _THREADS} | {"nthread": threads}


def _on_more_rows(call: BoostingCall, settings: BoosterSettings, may_stop: bool) -> float:
    """Return how many times as long it takes on `LAW_SPAN` times the rows."""
    given, larger = (
        formulas.seconds(settings, Shape(n * call.rows, call.features())) for n in (1, priors.LAW_SPAN)
    )
    return larger / given * priors.LAW_SPAN ** (priors.STOP_USUAL_GROWTH * may_stop)


def train(context: TraceContext, call: BoostingCall) -> Any:
    with context.paused():
        params, counts = dict(call.given["params"]), BoosterSettings(call.library, call.rounds)
        meant, is_cv = context.rounds_meant(counts.rounds), call.name == "cv"
        limit = meant or counts.rounds
        settings = BoosterSettings(call.library, call.given | params | {counts.name("rounds"): limit})
        stop = settings.early_stop(call.rows) if call.is_validated else None
        rounds = stop.rounds if stop else limit
        wanted = max(context.effort_factor * _SHARE * rounds, FEWEST_ROUNDS)
        if off_the_gpu := on_processor(params):
            params |= off_the_gpu
            context.complete = False
            context.warn(NOT_PRICED)

        def may_run(clock: RoundClock, ahead: float) -> bool:
            return context.may_run(clock.elapsed + ahead * (clock.elapsed > _FIRST_SECONDS))

        def enough(clock: RoundClock) -> bool:
            # One that may stop early has no known length, so it gets as long again as it has had.
            ahead = clock.elapsed * (1 if stop else rounds / clock.rounds - 1)
            if (
                context.whole_seconds
                and not meant
                and (clock.elapsed + ahead < _CHEAP_SECONDS or may_run(clock, ahead))
            ):
                return False
            long = (
                clock.rounds >= FEWEST_ROUNDS
                and sum(clock.gaps()) > context.effort_factor**2 * _LONGEST_SECONDS
            )
            return clock.rounds >= wanted or long or time.monotonic() > context.until

        def after_round(loss: float | None) -> bool:
            losses.extend([] if loss is None else [loss])
            return clock.should_stop()

        clock, losses = RoundClock(enough), list[float]()
        callbacks = [*(call.given["callbacks"] or ()), stopper(call.library, after_round, {})]
        stated = settings.threads
        if (threads := min(stated or context.scope.threads, context.scope.threads)) < context.machine.cores:
            params = _limited(params, threads)
        start = clock.start()
        result = call.run(params=params, callbacks=callbacks)
        seconds = time.perf_counter() - start
        work = Work(seconds, evidence="measured")
        if stop and not clock.stopped:
            context.real_stops[context.place()].append(clock.rounds)
        if clock.rounds and (clock.stopped or meant):
            curve = curve_of(settings, clock, settings.rate)
            if stop:
                seen = context.real_stops[context.place()]  # which say more than the usual stop
                stop = stop.at(max(statistics.median(seen), clock.rounds + stop.patience)) if seen else stop
                rounds = (stop := stop.after(losses)).rounds
            work = Work(curve(rounds), 1.0, curve(0), rounds, evidence="boosted")
            if stop:  # it may stop in its very next round, or never
                soonest = min(curve(clock.rounds) / curve(rounds), 1)
                work = replace(stop.applied(work, curve), worst=curve(limit), least=soonest)
            work = work.widened(priors.BORROWED_ROUNDS_SPREAD if meant else 0)
            context.abridge()
            context.stand_ins += 1
            run = clock.rounds
            if context.looks_at_rounds and not (stop or meant):
                with swallowing("a booster with all its rounds, on a few rows"):
                    result, run = call.run(params=params, **call.on_rows(ROWS)), limit
            if stop or (is_cv and run < limit):
                context.shortened = run, rounds
            context.marks.boosters.set(result, (run, rounds))
        threads, stated = min(threads, stated or pool_limit() or threads), stated or pool_limit()
        work = replace(shared_by(work, threads, priors.BOOSTER_EFFICIENCY), workers=stated)
        with swallowing("finding how a booster grows"):
            work = work.growing_by(priors.LAW_SPAN, _on_more_rows(call, settings, stop is not None))
        if not off_the_gpu:
            context.add(Timed(call.title, context.place(), work, "fit", trains=True))
        return result


def predict(context: TraceContext, call: BoosterPrediction) -> Any:
    def timed(**changes: Any) -> tuple[Any, float]:
        start = time.perf_counter()
        return call.run(**changes), time.perf_counter() - start

    with context.paused():
        (result, seconds), evidence = timed(), "measured"
        run, meant = context.marks.boosters.get(call.arguments[0]) or (0, 0)
        if 1 < run < meant:
            # XGBoost keeps its latest predictions, so the call with one tree comes second.
            base = min(timed(**call.first_round_only)[1], seconds)
            seconds, evidence = base + (seconds - base) * (meant - 1) / (run - 1), "boosted"
        work = Work(seconds, evidence=evidence)
        context.add(Timed("Booster.predict", context.place(), work, "prediction", trains=True))
        return result
