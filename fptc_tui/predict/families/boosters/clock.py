"""Each library's own callback, which times a booster's rounds and reads its validation loss."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from fptc_tui.predict.families.boosters.settings import library_of, patience_of
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trials

_RISING_IN_XGBOOST = "auc", "pre", "map", "ndcg"
Curves = dict[str, dict[str, list[Any]]]  # by set and metric


def _last_set(curves: Curves) -> dict[str, list[Any]]:
    return next((metrics for name, metrics in reversed(curves.items()) if name != "learn" and metrics), {})


def _xgboost_loss(curves: Curves, params: Mapping[str, Any]) -> float | None:
    if not (metrics := _last_set(curves)):
        return None
    own: Any = next(filter(patience_of, params.get("callbacks") or ()), None)
    name = own.metric_name if own and own.metric_name in metrics else [*metrics][-1]
    by_name = name != "mape" and name.startswith(_RISING_IN_XGBOOST)
    rises = own.maximize if own and own.maximize is not None else by_name
    return -np.ravel(metrics[name][-1])[0] if rises else np.ravel(metrics[name][-1])[0]


def _catboost_loss(curves: Curves, params: Mapping[str, Any]) -> float | None:
    from catboost.core import CatBoostError, is_maximizable_metric

    if not (metrics := _last_set(curves)):
        return None
    chosen = params.get("eval_metric")
    is_own = hasattr(chosen, "is_max_optimal")
    wanted = type(chosen).__name__ if is_own else str(chosen).partition(":")[0]
    shown = str(params.get("custom_metric") or params.get("custom_loss"))  # these stop nothing
    name = min(metrics, key=lambda name: (name.partition(":")[0] != wanted, name.partition(":")[0] in shown))
    rises = False
    with suppress(CatBoostError):  # a loss of the user's own
        rises = chosen.is_max_optimal() if is_own else is_maximizable_metric(name)  # type: ignore[union-attr]
    return -metrics[name][-1] if rises else metrics[name][-1]


def stopper(library: str, should_stop: Callable[[float | None], bool], params: Mapping[str, Any]) -> Any:
    """Make a callback that asks after each round, with the score that stops the fit."""
    # Less is always better.
    if library == "catboost":
        return SimpleNamespace(
            after_iteration=lambda step: not should_stop(_catboost_loss(step.metrics, params))
        )
    if library == "xgboost":
        from xgboost.callback import TrainingCallback

        def after_iteration(_: Any, model: Any, epoch: int, evals_log: Any) -> bool:
            if stop := should_stop(_xgboost_loss(evals_log, params)):
                model.set_attr(best_iteration=str(epoch))  # `cv` reads it once it is stopped
            return stop

        return type("Stopper", (TrainingCallback,), {"after_iteration": after_iteration})()
    from lightgbm.callback import EarlyStopException

    def after_round(step: Any) -> None:
        results = step.evaluation_result_list or []
        if should_stop(results[-1][2] * (-1 if results[-1][3] else 1) if results else None):
            raise EarlyStopException(step.iteration, results)

    after_round.order = math.inf  # type: ignore[attr-defined]  # after those that record the round
    return after_round


class BoosterClock(RoundClock):
    def __init__(self, enough: Callable[["BoosterClock"], bool]) -> None:
        super().__init__(lambda _: enough(self))
        self.scores: list[float] = []

    def _after_round(self, score: float | None) -> bool:
        self.scores += [] if score is None else [score]
        return self.should_stop()

    @property
    def best_round(self) -> int:
        return self.scores.index(min(self.scores)) + 1 if self.scores else self.rounds

    def fit(self, trials: Trials, sample: Sample, **params: Any) -> "BoosterClock":
        """Run a trial. The count of rounds stays as it is, since CatBoost chooses other settings by it."""
        model, library = trials.variant(**params), library_of(trials.model)
        callback = stopper(library, self._after_round, model.get_params(deep=False))
        if library == "xgboost":
            self.run(trials, model.set_params(callbacks=[*(model.callbacks or ()), callback]), sample)
        else:
            self.run(trials, model, sample, callbacks=[callback])
        return self
