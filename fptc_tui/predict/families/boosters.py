"""LightGBM, XGBoost and CatBoost: how each spells its rounds, and lets them be watched."""

import math
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from msgspec.structs import replace

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.pacing import affordable_rows
from fptc_tui.predict.probing.rounds import Pace, RoundClock
from fptc_tui.predict.probing.trials import Trials

# Each library's names for the count, in the order in which it heeds them, and its default.
_ROUNDS = {
    "lightgbm": (
        "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds"
        " num_boost_round max_iter n_estimators",
        100,
    ),
    "xgboost": ("n_estimators", 100),
    "catboost": ("n_estimators num_boost_round num_trees iterations", 1000),
}
_USUAL_RATE = {"lightgbm": 0.1, "xgboost": 0.3, "catboost": 0.06}
_RATE = "learning_rate", "eta", "shrinkage_rate"
_PATIENCE = "early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change", "od_wait"
_BINNING_SECONDS = 1e-7  # for each cell
_FLAT_AFTER = 30  # over the learning rate: the rounds after which a loss on 20,000 rows stops falling
_STOP_SPREAD = 1.0
# Once the easy splits are taken, trees grow lopsided, and only a split's smaller side is scanned.
_LATE_ROUND = 0.7  # of an early round's time
_LEARNED_AFTER = 7  # rounds times the learning rate
FEWEST_ROUNDS = 5
MAY_STOP = "A booster may stop early, so the interval reaches from an early stop to all its rounds."


def library_of(model: Any) -> str:
    """Empty unless the model runs a booster's own `fit`, one round after another."""
    library = getattr(type(model).fit, "__module__", "").partition(".")[0]
    return library if library in _ROUNDS and "XGBRF" not in type(model).__name__ else ""


def rounds_in(library: str, params: Mapping[str, Any]) -> tuple[str, int]:
    """The parameter that counts the rounds, and their count."""
    names, default = _ROUNDS[library]
    given = ((name, int(params[name])) for name in names.split() if params.get(name) is not None)
    return next(given, (names.split()[-1], default))


def rounds_of(model: Any) -> tuple[str, int]:
    return rounds_in(library_of(model), model.get_params(deep=False))


def patience_of(callback: Any) -> int:
    """0 unless it is LightGBM's or XGBoost's callback for stopping early."""
    return getattr(callback, "stopping_rounds", 0) or (
        getattr(callback, "rounds", 0) if hasattr(callback, "maximize") else 0
    )


def _rate(library: str, settings: Mapping[str, Any]) -> float:
    return next((float(settings[name]) for name in _RATE if settings.get(name)), _USUAL_RATE[library])


def cheapening(rate: float, seen: int, rounds: float) -> float:
    """The mean time of that many rounds by histograms, over that of the first `seen`."""

    def mean_round(count: float) -> float:
        learned = max(count * rate / _LEARNED_AFTER, 1e-9)
        return _LATE_ROUND + (1 - _LATE_ROUND) * -math.expm1(-learned) / learned

    return mean_round(rounds) / mean_round(seen)


def mean_pace(library: str, settings: Mapping[str, Any], clock: RoundClock, rounds: float) -> Pace:
    """Over that many rounds, from the first few. CatBoost's trees are symmetric, and never grow lopsided."""
    pace, factor = clock.pace(), cheapening(_rate(library, settings), clock.rounds, rounds)
    return pace if library == "catboost" else Pace(pace.setup, pace.per_round * factor)


def usual_rounds(library: str, settings: Mapping[str, Any], limit: int, rows: int) -> float | None:
    """Where an early stop tends to come. None if `settings`, of the model and of its fit, ask for none."""
    waits = [*map(settings.get, _PATIENCE), *map(patience_of, settings.get("callbacks") or ())]
    if (
        not (patience := next((int(wait) for wait in waits if wait and int(wait) > 0), 0))
        or patience >= limit
    ):
        return None
    return min(limit, patience + _FLAT_AFTER / _rate(library, settings) * (rows / 20_000) ** 0.3)


def boosted(pace: Pace, limit: int, usual: float | None) -> Work:
    """`usual` is where an early stop is expected."""
    work = Work(pace.seconds(limit), 1.0, pace.setup, limit, evidence="ensemble")
    if usual is None:
        return work
    early = replace(work.with_rounds(usual), worst=work.seconds)
    return early.widened(_STOP_SPREAD).warned(MAY_STOP)


def stopper(library: str, should_stop: Callable[[], bool]) -> Any:
    """A callback that asks after each round."""
    if library == "catboost":
        return SimpleNamespace(after_iteration=lambda _: not should_stop())
    if library == "xgboost":
        from xgboost.callback import TrainingCallback

        def after_iteration(_: Any, model: Any, epoch: int, evals_log: Any) -> bool:
            if stop := should_stop():
                model.set_attr(best_iteration=str(epoch))  # `cv` reads it once it is stopped
            return stop

        return type("Stopper", (TrainingCallback,), {"after_iteration": after_iteration})()
    from lightgbm.callback import EarlyStopException

    def after_round(step: Any) -> None:
        if should_stop():
            raise EarlyStopException(step.iteration, step.evaluation_result_list or [])

    after_round.order = math.inf  # type: ignore[attr-defined]  # after those that record the round
    return after_round


def probe(trials: Trials) -> Iterator[Work]:
    library, (parameter, limit) = library_of(trials.model), rounds_of(trials.model)
    trials.warm_up(**{parameter: 1})
    binning = _BINNING_SECONDS * trials.shape.stored
    # Much of a round's cost is its leaves' and not its rows', so a sample would say little.
    unhurried = 3 * (binning + FEWEST_ROUNDS * trials.prior / limit) < trials.budget.time_left()
    sample = trials.sample(
        trials.rows if unhurried else affordable_rows(trials, limit, FEWEST_ROUNDS, binning)
    )
    model, keywords, scale = trials.variant(), sample.fit_params, trials.rows / sample.rows
    settings = model.get_params(deep=False) | keywords
    validated = any(key.startswith("eval_") for key in keywords)
    usual = usual_rounds(library, settings, limit, trials.rows) if validated else None

    def enough(clock: RoundClock) -> bool:
        spare = trials.budget.spare(scale * clock.pace().seconds(usual or limit))
        return trials.budget.time_left() <= 0 or (spare <= 0 and clock.rounds >= FEWEST_ROUNDS)

    clock = RoundClock(enough)
    callback = stopper(library, clock.should_stop)
    if library == "xgboost":
        clock.run(trials, model.set_params(callbacks=[*(model.callbacks or ()), callback]), sample)
    else:
        clock.run(trials, model, sample, callbacks=[callback])
    assert trials.last
    if not clock.stopped and scale == 1:
        seconds = trials.last.seconds
        yield Work(seconds, 1.0, min(clock.pace().setup, seconds / 2), clock.rounds, evidence="measured")
        return
    trials.last_scale = (usual or limit) / clock.rounds
    yield boosted(mean_pace(library, settings, clock, usual or limit).times(scale), limit, usual)
