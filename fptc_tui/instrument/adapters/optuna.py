"""Optuna."""

import sys
from collections.abc import Callable
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import PruningQuery, StudyCall
from fptc_tui.instrument.hiding import hidden

_EXHAUSTIVE = "GridSampler", "BruteForceSampler"
_RANDOM = "RandomSampler", "QMCSampler"


class Optimize(StudyCall):
    def read(self) -> None:
        given = self.given
        self._study, self.objective = given["self"], given["func"]
        self.trials, self.time_limit = given["n_trials"], given["timeout"]
        self.workers = None if given["n_jobs"] < 0 else given["n_jobs"]
        self.has_callbacks = bool(given["callbacks"])
        sampler = type(self._study.sampler).__name__
        self.sampling = (
            "exhaustive" if sampler in _EXHAUSTIVE else "random" if sampler in _RANDOM else "adaptive"
        )

    @hidden
    def run_objective(self, objective: Callable[[Any], Any]) -> None:
        self.run(func=objective)

    def run_serially(self, objective: Callable[[Any], Any], after_trial: Callable[[], None]) -> None:
        sampler, callbacks = self._study.sampler, [*(self.given["callbacks"] or ()), lambda *_: after_trial()]
        try:
            self.run(func=objective, n_jobs=1, timeout=None, callbacks=callbacks)
        finally:
            self._study.sampler = sampler

    def stop(self) -> None:
        self._study.stop()

    def sample_randomly(self, seed: int) -> None:
        self._study.sampler = sys.modules["optuna"].samplers.RandomSampler(seed=seed)

    def is_pruning(self, error: BaseException) -> bool:
        return isinstance(error, sys.modules["optuna"].TrialPruned)


class ShouldPrune(PruningQuery):
    def read(self) -> None:
        self.has_pruner = type(self.arguments[0].study.pruner).__name__ != "NopPruner"


ADAPTER = Adapter(
    "optuna",
    oldest="3.6",
    module="optuna",
    functions={"Study.optimize": Optimize, "Trial.should_prune": ShouldPrune},
)
