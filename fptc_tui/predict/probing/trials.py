"""Timed trial fits of one estimator."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fptc_tui import log
from fptc_tui.data.shape import Shape
from fptc_tui.measure.memory import PeakMeter, release_free_memory
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.sampler import Rows, Sample, Sampler

FEWEST_ROWS = 32
_LEAST_HELP = 0.15  # of this thread's work, that other threads must add
Result = TypeVar("Result")
# Stands around each trial of a model on a sample, and may change the model or forbid the trial.
Guard = Callable[[Any, Sample], AbstractContextManager[None]]


@dataclass(frozen=True)
class Trial:
    rows: int
    seconds: float
    model: Any
    peak_bytes: int = 0

    @property
    def iterations(self) -> int:
        count = getattr(self.model, "n_iter_", None)
        return 1 if count is None else max(1, int(np.max(count)))


@dataclass
class Peak:
    bytes: int = 0


@dataclass
class Trials:
    model: Any
    shape: Shape
    sampler: Rows
    budget: Budget
    machine: Machine
    guard: Guard | None = None  # set in the caller's own process
    scored: bool = False  # whether predicting must be timed too
    prior: float = 0.0  # the shape model's seconds, for planning the first trials
    last: Trial | None = None
    last_scale: float = 1.0  # how much dearer the final model's predictions are than the last trial's
    _fewest: float = 0  # smaller samples failed
    _own_cpu: float = 0.0
    _all_cpu: float = 0.0

    @property
    def rows(self) -> int:
        return self.shape.rows

    @property
    def ran_on_one_thread(self) -> bool:
        """Say so by processor time, which other work on the machine does not move."""
        return self._all_cpu < (1 + _LEAST_HELP) * self._own_cpu

    def variant(self, **params: Any) -> Any:
        return variant(self.model, **params)

    def sample(self, rows: float) -> Sample:
        return self.sampler.sample(max(rows, self._fewest))

    def guarded(self, model: Any, sample: Sample) -> AbstractContextManager[None]:
        return self.guard(model, sample) if self.guard else nullcontext()

    @contextmanager
    def timing(self, model: Any, sample: Sample) -> Iterator[dict[str, Any]]:
        """Time a fit, and give it its keywords. Callbacks keep state, so each trial has its own."""
        keywords = {
            key: copy.deepcopy(value) if "callback" in key else value
            for key, value in sample.fit_params.items()
        }
        with self.guarded(model, sample):
            own, all_, start = time.thread_time(), time.process_time(), time.perf_counter()
            yield keywords
            self.last = Trial(sample.rows, time.perf_counter() - start, model)
            self._own_cpu += time.thread_time() - own
            self._all_cpu += time.process_time() - all_

    @contextmanager
    def metered(self) -> Iterator[Peak]:
        """Measure the memory that the block takes."""
        # It stays 0 in the caller's process, whose peak is not ours.
        peak = Peak()
        if self.guard:
            yield peak
            return
        release_free_memory()
        meter = PeakMeter()
        yield peak
        peak.bytes = meter.peak()

    def time(self, model: Any, sample: Sample) -> Trial:
        with self.timing(model, sample) as keywords:
            model.fit(sample.X, sample.y, **keywords)
        assert self.last
        return self.last

    def weigh(self, run: Callable[[Sample], Trial], sample: Sample) -> Trial:
        """Return the trial, with its memory."""
        with self.metered() as peak:
            trial = run(sample)
        return replace(trial, peak_bytes=peak.bytes)

    def fit(self, rows: float, **params: Any) -> Trial:
        """Time a copy of the model, with these parameters changed, on a sample of this many rows."""
        return self.time(self.variant(**params), self.sample(rows))

    def fitting(self, **params: Any) -> Callable[[Sample], Trial]:
        return lambda sample: self.time(self.variant(**params), sample)

    def smallest_that_works(self, rows: float, attempt: Callable[[Sample], Result]) -> Result:
        """Make an attempt on a sample, and on larger ones while it is too small, as for a min_df."""
        while True:
            sample = self.sample(rows)
            try:
                return attempt(sample)
            except (MemoryError, OSError):
                raise
            except Exception as error:
                if sample.rows >= self.rows:
                    raise
                log.fault("a trial on few rows", error)
                self._fewest = 4 * sample.rows

    def warm_up(self, rows: int = FEWEST_ROWS, **params: Any) -> Trial:
        """Run the smallest fit that works. It pays for first calls, so that no later trial does."""
        trial = self.smallest_that_works(rows, self.fitting(**params))
        self.budget.warming = self.budget.spent()
        return trial

    def afresh(self) -> "Trials":
        budget = self.budget.for_part(self.budget.share, self.budget.floor)
        budget.alone = self.budget.alone
        return Trials(self.model, self.shape, self.sampler, budget, self.machine, self.guard, self.scored)

    def of_part(self, part: FitSpec, share: float, floor: float, scored: bool = False) -> "Trials":
        """Make trials for a step or a candidate, with an allowance of its own."""
        budget = self.budget.for_part(share, floor)
        return Trials(part.model, part.shape, Sampler(part), budget, self.machine, self.guard, scored)
