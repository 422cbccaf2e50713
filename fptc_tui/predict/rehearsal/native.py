"""LightGBM's and XGBoost's own `train` and `cv`: the first rounds really run, and the rest are counted."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from fptc_tui.predict.core.sharing import shared_by
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters.family import EFFICIENCY
from fptc_tui.predict.families.boosters.probe import FEWEST_ROUNDS, curve_of
from fptc_tui.predict.families.boosters.settings import NOT_PRICED, Settings, on_processor
from fptc_tui.predict.families.boosters.watching import stopper
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.rehearsal.bill import Timed
from fptc_tui.predict.rehearsal.stage import Stage
from fptc_tui.predict.rehearsal.stand_ins import BORROWED_SPREAD, rounds_meant

_SHARE = 0.03  # of the rounds
_LONGEST_SECONDS = 3  # of rounds in one call, once the fewest have run
_MARK = "_fptc_rounds"
_THREADS = "num_threads", "num_thread", "nthread", "nthreads", "n_jobs"


def _limited(params: dict[str, Any], threads: int) -> dict[str, Any]:
    """Both libraries know the name `nthread`."""
    return {key: value for key, value in params.items() if key not in _THREADS} | {"nthread": threads}


def _rows(data: Any) -> int:
    with suppress(Exception):  # LightGBM's are counted only once they are binned
        return data.num_row() if hasattr(data, "num_row") else data.num_data()
    return getattr(getattr(data, "data", None), "shape", (20_000,))[0]


def train(stage: Stage, original: Callable[..., Any], *arguments: Any, library: str, **keywords: Any) -> Any:
    with stage.offstage():
        bound = inspect.signature(original).bind(*arguments, **keywords)
        bound.apply_defaults()
        given = bound.arguments
        params, data = dict(given["params"]), given.get("train_set") or given.get("dtrain")
        counts = {"n_estimators": given["num_boost_round"]} | (params if library == "lightgbm" else {})
        asked = Settings(library, counts).rounds
        meant, is_cv = rounds_meant(stage, asked), original.__name__ == "cv"
        limit, validated = meant or asked, is_cv or given.get("valid_sets") or given.get("evals")
        settings = Settings(library, given | params | {Settings(library, counts).name("rounds"): limit})
        stop = settings.early_stop(_rows(data)) if validated else None
        rounds = stop.rounds if stop else limit
        wanted = max(_SHARE * rounds, FEWEST_ROUNDS)
        if off_the_gpu := on_processor(params):
            given["params"] = params = params | off_the_gpu
            stage.complete = False
            stage.warn(NOT_PRICED)

        def enough(clock: RoundClock) -> bool:
            long = clock.rounds >= FEWEST_ROUNDS and sum(clock.gaps()) > _LONGEST_SECONDS
            return clock.rounds >= wanted or long or time.monotonic() > stage.until

        clock = RoundClock(enough)
        given["callbacks"] = [*(given["callbacks"] or ()), stopper(library, clock.should_stop, {})]
        stated = settings.threads
        if (threads := min(stated or stage.scope.threads, stage.scope.threads)) < stage.machine.cores:
            given["params"] = _limited(params, threads)
        start = clock.start()
        result = original(*bound.args, **bound.kwargs)
        seconds = time.perf_counter() - start
        work = Work(seconds, evidence="measured")
        if clock.rounds and (clock.stopped or meant):
            curve = curve_of(settings, clock, settings.rate)
            work = Work(curve(rounds), 1.0, curve(0), rounds, evidence="boosted")
            work = replace(stop.applied(work, curve), worst=curve(limit)) if stop else work
            work = work.widened(BORROWED_SPREAD * bool(meant))
            if stop or is_cv:
                stage.shortened = clock.rounds, rounds
            if not is_cv:
                vars(result)[_MARK] = clock.rounds, rounds
        work = replace(shared_by(work, threads, EFFICIENCY[library]), workers=stated)
        if not off_the_gpu:
            stage.add(Timed(f"{library}.{original.__name__}", stage.place(), work, trains=True))
        return result


def predict(
    stage: Stage, original: Callable[..., Any], booster: Any, *arguments: Any, **keywords: Any
) -> Any:
    def timed(**changes: Any) -> tuple[Any, float]:
        start = time.perf_counter()
        return original(booster, *arguments, **keywords | changes), time.perf_counter() - start

    with stage.offstage():
        (result, seconds), evidence = timed(), "measured"
        run, meant = vars(booster).get(_MARK, (0, 0))
        if run > 1 and len(arguments) == 1:
            # XGBoost keeps its latest predictions, so the call with one tree comes second.
            first = {"num_iteration": 1} if hasattr(booster, "num_trees") else {"iteration_range": (0, 1)}
            base = min(timed(**first)[1], seconds)
            seconds, evidence = base + (seconds - base) * (meant - 1) / (run - 1), "boosted"
        stage.add(Timed("Booster.predict", stage.place(), Work(seconds, evidence=evidence), trains=True))
        return result
