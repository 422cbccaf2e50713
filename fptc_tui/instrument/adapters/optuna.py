"""Optuna."""

import copy
import sys
import time
from collections.abc import Callable
from itertools import cycle, islice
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
        self._read_callbacks(list(given["callbacks"] or ()))
        pruner = getattr(self._study.pruner, "_wrapped_pruner", self._study.pruner)
        self.unpruned_trials = max(getattr(pruner, "_n_startup_trials", 0), 1)
        sampler = type(self._study.sampler).__name__
        self.sampling = (
            "exhaustive" if sampler in _EXHAUSTIVE else "random" if sampler in _RANDOM else "adaptive"
        )

    def _read_callbacks(self, callbacks: list[Any]) -> None:
        kind = sys.modules["optuna"].study.MaxTrialsCallback
        limits = [each for each in callbacks if type(each) is kind and hasattr(each, "_states")]
        self.has_callbacks = len(limits) < len(callbacks)
        for limit in limits:
            left = max(limit._n_trials - len(self._study.get_trials(deepcopy=False, states=limit._states)), 1)
            self.most_trials = min(left, self.most_trials or left)
            self.counts_pruned = limit._states is None or any(each.name == "PRUNED" for each in limit._states)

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

    def suggestion_seconds(self, more_trials: int) -> float:
        optuna, study = sys.modules["optuna"], self._study
        seen = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        copies = [
            optuna.trial.create_trial(
                params=each.params, distributions=each.distributions, values=each.values
            )
            for each in islice(cycle(seen), len(seen) + more_trials)
        ]
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            scratch = optuna.create_study(sampler=copy.deepcopy(study.sampler), directions=study.directions)
            scratch.add_trials(copies)
            times = []
            for _ in range(2):  # the first fills its caches
                start = time.perf_counter()
                scratch.tell(scratch.ask(seen[-1].distributions), seen[-1].values)
                times.append(time.perf_counter() - start)
            return min(times)
        finally:
            optuna.logging.set_verbosity(verbosity)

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
