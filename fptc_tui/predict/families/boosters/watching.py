"""Each library's own callback, which times a booster's rounds and reads its validation loss."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from fptc_tui.predict.families.boosters.settings import library_of
from fptc_tui.predict.probing.rounds import RoundClock
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trials


def _latest(curves: dict[str, dict[str, list[Any]]]) -> float | None:
    """The last set's last metric is the one that stops a fit."""
    sets = [metrics for name, metrics in curves.items() if name != "learn" and metrics]
    return [*sets[-1].values()][-1][-1] if sets else None


def stopper(library: str, should_stop: Callable[[float | None], bool]) -> Any:
    """A callback that asks after each round, with the validation score if there is one."""
    if library == "catboost":
        return SimpleNamespace(after_iteration=lambda step: not should_stop(_latest(step.metrics)))
    if library == "xgboost":
        from xgboost.callback import TrainingCallback

        def after_iteration(_: Any, model: Any, epoch: int, evals_log: Any) -> bool:
            if stop := should_stop(_latest(evals_log)):
                model.set_attr(best_iteration=str(epoch))  # `cv` reads it once it is stopped
            return stop

        return type("Stopper", (TrainingCallback,), {"after_iteration": after_iteration})()
    from lightgbm.callback import EarlyStopException

    def after_round(step: Any) -> None:
        results = step.evaluation_result_list or []
        if should_stop(results[-1][2] if results else None):
            raise EarlyStopException(step.iteration, results)

    after_round.order = math.inf  # type: ignore[attr-defined]  # after those that record the round
    return after_round


class Watch(RoundClock):
    def __init__(self, enough: Callable[["Watch"], bool]) -> None:
        super().__init__(lambda _: enough(self))
        self.scores: list[float] = []

    def _after_round(self, score: float | None) -> bool:
        self.scores += [] if score is None else [score]
        return self.should_stop()

    @property
    def best_round(self) -> int:
        """A metric may rise or fall as the fit improves, and its first rounds show which."""
        if not self.scores:
            return self.rounds
        rises = self.scores[min(4, len(self.scores) - 1)] > self.scores[0]
        return self.scores.index((max if rises else min)(self.scores)) + 1

    def fit(self, trials: Trials, sample: Sample, **params: Any) -> "Watch":
        """The count of rounds stays as it is, since CatBoost chooses other settings by it."""
        model, library = trials.variant(**params), library_of(trials.model)
        callback = stopper(library, self._after_round)
        if library == "xgboost":
            self.run(trials, model.set_params(callbacks=[*(model.callbacks or ()), callback]), sample)
        else:
            self.run(trials, model, sample, callbacks=[callback])
        return self
