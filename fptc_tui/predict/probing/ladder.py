"""Fit growing samples while there is time, and extend the curve to all rows."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from msgspec import structs
from threadpoolctl import threadpool_limits

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.growth import Growth
from fptc_tui.predict.probing.memory import CLEAR_BYTES, extended_peak, with_pairs
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trial, Trials

_STEPS = tuple(1.4 * 1.15**i for i in range(26))
_LONGEST_STEP = 10
_ROOM_FOR_TWO = 2.5  # times the rows, that the last rung should have over the one before
_STALLED = 1.6  # times what was expected of a rung
_JAMMED = 2.0  # times what was expected of a rung, and what it takes on one thread
_THREADED = 1.3  # processor time over wall time
_EAGER_SECONDS = 0.9


def power(points: Sequence[tuple[float, float]], prior: float, trust: float = 0.5) -> float:
    """Return the exponent of the last few (size, amount) points, drawn towards the family's usual."""
    logs = [(math.log(size), math.log(amount)) for size, amount in points[-3:] if amount > 0]
    if len({size for size, _ in logs}) < 2:
        return prior
    seen = statistics.linear_regression(*zip(*logs, strict=True)).slope
    return trust * min(max(seen, prior - 0.8), prior + 1.5) + (1 - trust) * prior


class Ladder:
    """Trials on ever more rows. `prior` is the power of the rows that is expected, give or take `doubt`.

    `run` makes a trial of a sample. Its seconds may stand for more than it took, as when it ran one fold.
    """

    cache_growth = 0.09  # added to the power past the top rung, as larger data misses the caches more often

    def __init__(
        self,
        trials: Trials,
        prior: float,
        doubt: float = 0.15,
        fewest: float = FEWEST_ROWS,
        most: float = math.inf,
        run: Callable[[Sample], Trial] | None = None,
    ) -> None:
        self._trials, self.prior, self._doubt, self._most = trials, prior, doubt, min(most, trials.rows)
        self._run = run or trials.fitting()
        trials.budget.eager = max(trials.budget.eager, _EAGER_SECONDS)
        self._cost = 0.0  # what the top rung really took
        self._waiting = 0.0  # of BLAS's threads for each other, in each unit, whatever the rows
        first = trials.smallest_that_works(fewest, self._rung)
        trials.budget.warming = trials.budget.spent()
        # The first calls are slow. A slow smallest fit is not worth a second.
        self.rungs = [self._best_of_two(first) if self._cost < trials.budget.floor / 4 else first]
        self.refit()

    def _rung(self, sample: Sample) -> Trial:
        def run(sample: Sample) -> Trial:
            start = time.perf_counter()
            trial = self._run(sample)
            self._cost = time.perf_counter() - start
            return trial

        if sample.rows >= self._trials.rows:
            self._waiting = 0.0  # it is timed as it will run
        with threadpool_limits(1, "blas") if self._waiting else nullcontext():
            return self._trials.weigh(run, sample)

    def _without_waiting(self, rung: Trial) -> Trial:
        """Repeat a rung on one thread. If that is far quicker, the difference does not grow with the rows."""
        # numpy and scipy each have a pool of threads, and from some size on they spin in each other's way.
        with threadpool_limits(1, "blas"):
            alone = self._rung(self._trials.sample(rung.rows))
        if self._unit_seconds(rung) < _JAMMED * self._unit_seconds(alone):
            return rung
        self._waiting = self._unit_seconds(rung) - self._unit_seconds(alone)
        return alone

    def _best_of_two(self, first: Trial) -> Trial:
        second = self._rung(self._trials.sample(first.rows))
        return replace(second, seconds=min(first.seconds, second.seconds))

    def _unit_seconds(self, trial: Trial) -> float:
        return trial.seconds

    def units(self, rows: float) -> float:
        """Count how many times a fit of that size repeats the part whose growth is known."""
        return 1

    def refit(self) -> None:
        points = [(trial.rows, self._unit_seconds(trial)) for trial in self.rungs]
        self.growth = Growth(points, self._trials.rows, self.prior, self._doubt)

    def seconds(self, rows: float) -> float:
        return self._computing(rows) + self.units(rows) * self._waiting

    def _computing(self, rows: float) -> float:
        beyond = max(rows / self.rungs[-1].rows, 1) ** self.cache_growth
        return self.units(rows) * self.growth.seconds(rows) * beyond

    def work(self) -> Work:
        rows, top, growth = self._trials.rows, self.rungs[-1], self.growth
        if top.rows >= rows:
            return Work(top.seconds, growth.power, fixed=min(growth.fixed, top.seconds), evidence="measured")
        fixed, spread = self.units(rows) * (growth.fixed + self._waiting), growth.deviation(rows)
        return Work(self.seconds(rows), growth.power, fixed=fixed, evidence="ladder", spread=spread)

    def peak_bytes(self, prior: float = 1) -> float | None:
        return extended_peak(self.rungs, self._trials.shape, prior)

    def with_measured_memory(self, work: Work) -> Work:
        """Give Work the memory of a fit that may hold something for pairs of rows, as its data decides."""
        trials, top = self._trials, self.rungs[-1]
        if top.rows >= trials.rows or trials.guard or len(self.rungs) < 2:
            return structs.replace(work, memory_known=top.rows >= trials.rows and not trials.guard)
        lower, last = self.rungs[-2], trials.last
        if (
            lower.rows < top.rows / 3
            and top.peak_bytes > CLEAR_BYTES
            and trials.budget.time_left() > self._cost
        ):
            lower, trials.last = trials.weigh(self._run, trials.sample(top.rows // 2)), last
        return with_pairs(work, lower, top, trials.rows)

    def _next_rows(self, repeats: float, portion: float) -> int:
        """Choose the next trial's rows, or 0 when no further rung is worth its time."""
        budget, top = self._trials.budget, self.rungs[-1]
        whole, here = repeats * self.seconds(self._trials.rows), self._computing(top.rows)
        doubt = self.growth.deviation(self._trials.rows)
        allowed = portion * budget.allowance(whole, doubt)
        spare = min(allowed - budget.spent(), portion * budget.time_left())
        if len(self.rungs) == 1:  # one point makes no curve, so a second is worth more than the share
            spare = max(spare, min(3 * self._cost, whole / 4, budget.time_left()))

        def cost(rows: float) -> float:
            return self._cost * self._computing(rows) / here * math.exp(self.growth.deviation(rows) / 2)

        reach = 0.0
        for rows in (min(top.rows * step, self._most) for step in _STEPS):
            if cost(rows) > spare:
                break
            reach = rows
        if reach < min(_STEPS[0] * top.rows, self._trials.rows) or reach <= top.rows:
            return 0
        # Take all that is left in one rung, when there is no room for two.
        if reach > 1.7 * _ROOM_FOR_TWO * top.rows:
            reach = min(reach / _ROOM_FOR_TWO, _LONGEST_STEP * top.rows)
        return math.ceil(reach)

    def climb(self, repeats: float = 1, portion: float = 1) -> Iterator[Work]:
        """Give ever better Work.

        `repeats` of the trial make up the real fit. The climb takes `portion` of the allowance.
        """
        trials = self._trials
        yield self.work()
        while rows := self._next_rows(repeats, portion):
            start, cpu = time.perf_counter(), time.process_time()
            rung = self._rung(trials.sample(rows))
            had_threads = time.process_time() - cpu > _THREADED * (time.perf_counter() - start)
            surprise = self._unit_seconds(rung) / self.growth.seconds(rung.rows)
            may_limit = had_threads and not (trials.guard or self._waiting or rung.rows >= trials.rows)
            if surprise > _JAMMED and may_limit and self._cost < trials.budget.time_left() / 2:
                rung = self._without_waiting(rung)
            # BLAS can take a tenth of a second to wake its threads, which would pass for a steep curve.
            elif surprise > _STALLED and self._cost < min(trials.budget.floor, trials.budget.time_left() / 4):
                rung = self._best_of_two(rung)
            self.rungs.append(rung)
            self.refit()
            yield self.work()
