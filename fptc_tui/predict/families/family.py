"""The contract that every family of estimators meets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates, evidence, on_real_data
from fptc_tui.data.shape import Shape
from fptc_tui.measure.limits import pool_limit
from fptc_tui.predict.core.estimators import scikit_learn_class, workers
from fptc_tui.predict.core.sharing import claimed, shared_by
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.trials import Trials

NANOSECOND = 1e-9
FORMULA_THREADS = 2  # that the formulas of threaded families were fitted on


@dataclass(frozen=True)
class Family:
    name: str
    covers: Callable[[Any], bool]
    cost: Callable[[Any, Shape, Rates], float]  # seconds on one worker, from the shape alone
    memory: Callable[[Any, Shape], float]  # peak bytes beyond the data, from the shape alone
    probe: Callable[[Trials], Iterator[Work]]  # ever better Work, of which the last in time counts
    growth: float = 1.0  # seconds go with rows to this power
    rounds: str | None = None  # the parameter that counts its trees or iterations
    share: float = 0.06  # of the fit, that a probe aims to spend
    threaded: bool = False  # it uses every core through BLAS or OpenMP, unless n_jobs says otherwise
    efficiency: float = 0.0  # what a second worker adds to its speed
    seldom_threaded: bool = False  # most of its members use one thread, so a trial must show more

    def rounds_parameter(self, model: Any) -> str | None:
        return self.rounds

    def workers(self, model: Any) -> int | None:
        """Return the workers that it asks for, where None is every core."""
        return pool_limit() if self.threaded and not getattr(model, "n_jobs", None) else workers(model)

    def seconds(self, model: Any, shape: Shape, rates: Rates) -> float:
        fixed = self.cost(model, shape, rates.fixed_only)
        return fixed + (self.cost(model, shape, rates) - fixed) * on_real_data(self.name, shape)

    def by_shape(self, model: Any, shape: Shape, rates: Rates) -> Work:
        work = Work(
            self.seconds(model, shape, rates),
            self.growth,
            rounds=getattr(model, "n_estimators", None),
            efficiency=self.efficiency,
            evidence=evidence(self.name, shape),
        )
        return self.completed(work, model, shape)

    def completed(self, work: Work, model: Any, shape: Shape) -> Work:
        """Return the Work with the workers, and the memory where the probe has not measured it."""
        peak = self.memory(model, shape) if work.peak_bytes is None else work.peak_bytes
        return replace(work, peak_bytes=peak, workers=self.workers(model))

    def on_one_worker(self, work: Work, model: Any, trials: Trials | None = None) -> Work:
        """Work that was timed with its threads: by these trials, or else for its formula."""
        if self.efficiency and not self.threaded:
            return work
        threads = claimed(work.workers, trials.machine.cores) if trials else FORMULA_THREADS
        seldom = self.seldom_threaded or not self.threaded
        alone = trials.ran_on_one_thread if trials and threads > 1 else seldom
        # A probe may time one task of those that n_jobs shares out.
        if alone and not (self.threaded and getattr(model, "n_jobs", None)):
            return replace(work, workers=1, efficiency=0.0)
        return shared_by(work, threads, self.efficiency or priors.BLAS_EFFICIENCY)


def named(*classes: str) -> Callable[[Any], bool]:
    """Match scikit-learn's classes by name, so that predicting one model does not import them all."""
    return lambda model: scikit_learn_class(model) in classes


def for_both_tasks(*stems: str) -> list[str]:
    return [stem + ending for stem in stems for ending in ("Classifier", "Regressor")]


def solved_by(*solvers: str) -> Callable[[Any], bool]:
    return lambda model: scikit_learn_class(model) == "LogisticRegression" and model.solver in solvers
