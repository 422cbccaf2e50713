"""LightGBM's and XGBoost's own `train` and `cv`: the first rounds really run, and the rest are counted."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families import boosters
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.rehearsal.bill import Timed
from fptc_tui.predict.rehearsal.stage import Stage
from fptc_tui.predict.rehearsal.stand_ins import BORROWED_SPREAD, rounds_meant
from fptc_tui.predict.rehearsal.threads import shared_by

_SHARE = 0.03  # of the rounds
_LONGEST_SECONDS = 3  # of rounds in one call, once the fewest have run
_MARK = "_fptc_rounds"
_THREADS = "num_threads", "num_thread", "nthread", "nthreads", "n_jobs"


def _stated_threads(params: dict[str, Any]) -> int | None:
    return next((int(params[name]) for name in _THREADS if int(params.get(name) or 0) > 0), None)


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
        asked = boosters.rounds_in(library, counts)[1]
        meant, is_cv = rounds_meant(stage, asked), original.__name__ == "cv"
        limit, validated = meant or asked, is_cv or given.get("valid_sets") or given.get("evals")
        usual = boosters.usual_rounds(library, given | params, limit, _rows(data)) if validated else None
        wanted = max(_SHARE * (usual or limit), boosters.FEWEST_ROUNDS)

        def enough(clock: RoundClock) -> bool:
            long = clock.rounds >= boosters.FEWEST_ROUNDS and sum(clock.gaps()) > _LONGEST_SECONDS
            return clock.rounds >= wanted or long or time.monotonic() > stage.until

        clock = RoundClock(enough)
        given["callbacks"] = [*(given["callbacks"] or ()), boosters.stopper(library, clock.should_stop)]
        stated = _stated_threads(params)
        if (threads := min(stated or stage.scope.threads, stage.scope.threads)) < stage.machine.cores:
            given["params"] = _limited(params, threads)
        start = clock.start()
        result = original(*bound.args, **bound.kwargs)
        seconds = time.perf_counter() - start
        work = Work(seconds, evidence="measured")
        if clock.rounds and (clock.stopped or meant):
            pace = boosters.mean_pace(library, params, clock, usual or limit)
            work = boosters.boosted(pace, limit, usual).widened(BORROWED_SPREAD * bool(meant))
            if usual or is_cv:
                stage.shortened = clock.rounds, usual or limit
            if not is_cv:
                vars(result)[_MARK] = clock.rounds, usual or limit
        work = replace(shared_by(work, threads), workers=stated)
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
            seconds, evidence = base + (seconds - base) * (meant - 1) / (run - 1), "ensemble"
        stage.add(Timed("Booster.predict", stage.place(), Work(seconds, evidence=evidence), trains=True))
        return result
