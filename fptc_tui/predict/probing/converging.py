"""Iterations to a tolerance: samples show how many a solver needs, and a few on more rows what one costs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.ladder import Ladder, power
from fptc_tui.predict.probing.pacing import max_iter_warnings
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trial, Trials

_WORTH_PACING = 8  # iterations; with fewer, a few of them are most of the fit
_ROWS_PER_COLUMN = 20  # below this, a sample is another problem than the whole, and often a harder one
_FEWEST_PACED, _MOST_PACED = 3, 20
_LEAST_IN_ROUNDS = 0.15  # of a trial's time, lest the setup's noise make its iterations look free
_SURGE = 2.5  # times the iterations expected, at which a dear rung is cut off
_DEAR_SECONDS = 0.25
_WORTHWHILE = 0.6  # of a whole fit's time, that a short rung may take
_COUNTING_PORTION = 0.55


@dataclass(frozen=True)
class Iterations:
    drift: float = 0.0  # their number goes with the rows to this power
    usual: float = 0.0  # what a sample that says little is drawn towards; 0 for nothing
    growth: float = 1.05  # of one iteration's time, with the rows
    least: int = 0  # that it always runs
    first_drift: float | None = None  # in place of `drift`, while the rows are few for the columns


class _CountingLadder(Ladder):
    """A ladder for an iterative fit."""

    # Whole fits count the iterations. Then rungs of only a few reach more rows, and price them.

    def __init__(self, trials: Trials, law: Iterations, most: float, params: dict[str, Any]) -> None:
        self._law, self._limit, self._params = law, max(trials.model.max_iter, 1), params
        self._counted: list[Trial] = []  # the whole fits, once the rungs are no longer such
        self.rungs, self.setup_share = [], 0.0
        parts = (getattr(trials.model, name, 0) for name in ("n_clusters", "n_components"))
        # With fewer rows than columns, many solvers take another way.
        by_columns = min(2 * trials.shape.stored_per_row, trials.rows / 20)
        fewest = max([FEWEST_ROWS, by_columns, *(2 * count for count in parts if isinstance(count, int))])
        super().__init__(trials, law.growth, 0.1, fewest, most, self._whole)

    @property
    def counted(self) -> list[Trial]:
        return self._counted or self.rungs

    def _unit_seconds(self, trial: Trial) -> float:
        return trial.seconds / (trial.iterations + 1)  # the setup is worth about one

    def units(self, rows: float) -> float:
        return self.count(self._trials.rows if self._counted else rows) + 1

    @property
    def drift(self) -> float:
        counts = [(rung.rows, max(rung.iterations - self._law.least, 1)) for rung in self.counted[1:]]
        return power(counts, self._law.drift, priors.ITERATION_DRIFT_TRUST)

    @property
    def _telling(self) -> float:
        """The top sample's rows, as a share of those that would make it a problem like the whole."""
        shape = self._trials.shape
        return min(self.counted[-1].rows / min(_ROWS_PER_COLUMN * shape.features, shape.rows / 2), 1)

    @property
    def count_spread(self) -> float:
        """The doubt that is added where the samples are too small, or their counts defy the law."""
        counts = [(rung.rows, max(rung.iterations - self._law.least, 1)) for rung in self.counted[1:]]
        defiance = abs(power(counts, self._law.drift, 1) - self.drift)
        beyond = math.log(max(self._trials.rows / self.counted[-1].rows, 1))
        return min(math.hypot(defiance * beyond / 2, priors.UNTELLING_SPREAD * math.log(self._telling)), 2)

    def count(self, rows: float) -> float:
        law, top, shape = self._law, self.counted[-1], self._trials.shape
        if rows <= top.rows:
            return top.iterations
        seen = max(top.iterations - law.least, 1) * (rows / top.rows) ** self.drift
        if law.first_drift is not None:
            seen *= max(min(rows, _ROWS_PER_COLUMN * shape.features) / top.rows, 1) ** (
                law.first_drift - min(self.drift, law.first_drift)
            )
        telling = self._telling
        if top.iterations >= self._limit and (law.drift >= 0 or not law.usual):
            seen = max(seen, 1.5 * self._limit)  # it was cut off, so it wanted more
        if law.usual:
            trust = 0.3 + 0.5 * telling
            seen = seen**trust * law.usual ** (1 - trust)
        return min(law.least + max(seen, 1), self._limit)

    def _short(self, sample: Sample, iterations: int) -> Trial:
        return self._trials.fitting(**self._params, max_iter=iterations)(sample)

    def _whole(self, sample: Sample) -> Trial:
        dear = self.rungs and sample.rows < self._trials.rows and self._cost > _DEAR_SECONDS
        most = math.ceil(_SURGE * self.count(sample.rows)) if dear else self._limit
        return self._short(sample, min(most, self._limit))

    def _as_whole(self, one: Trial, several: Trial) -> Trial:
        """Return `several`, with the seconds for each unit that the whole count would show."""
        ran, units = several.iterations, self.units(several.rows)
        each = max(
            (several.seconds - one.seconds) / max(ran - 1, 1), _LEAST_IN_ROUNDS * several.seconds / ran
        )
        setup = max(several.seconds - each * ran, 0)
        whole = setup + each * (units - 1)
        self.setup_share = setup / whole
        return replace(several, seconds=whole / units * (ran + 1))

    def shorten(self) -> None:
        """Run only as many iterations from now on as take as long as the setup, if that saves much."""
        top, rounds = self.rungs[-1], self.count(self._trials.rows)
        if top.rows >= self._trials.rows or rounds < _WORTH_PACING or self._trials.budget.time_left() <= 0:
            return
        one = self._short(self._trials.sample(top.rows), 1)
        each = max(top.seconds - one.seconds, _LEAST_IN_ROUNDS * top.seconds) / max(top.iterations - 1, 1)
        paced = min(max(math.ceil(one.seconds / each), _FEWEST_PACED), _MOST_PACED)
        if (cost := 2 * one.seconds + paced * each) > _WORTHWHILE * (one.seconds + rounds * each):
            return
        self._counted, self._cost = self.rungs, cost
        self._run = lambda sample: self._as_whole(self._short(sample, 1), self._short(sample, paced))
        self.rungs = [*self.rungs[:-1], self._as_whole(one, top)]
        self.refit()

    def work(self) -> Work:
        top, work = self.rungs[-1], super().work()
        if self._counted and top.rows >= self._trials.rows:
            work = Work(self._unit_seconds(top) * self.units(top.rows))
        return structs.replace(work, setup=self.setup_share * work.seconds)


def converging(
    trials: Trials, law: Iterations, restarts: int = 1, most_rows: float = math.inf, **params: Any
) -> Iterator[Work]:
    ladder, limit = _CountingLadder(trials, law, most_rows, params), trials.model.max_iter

    def found(work: Work) -> Work:
        rounds = ladder.count(trials.rows)
        capped, exact = rounds >= limit, ladder.counted[-1].rows >= trials.rows
        evidence = "measured" if exact and restarts == 1 else "rounds" if exact else "converging"
        work = structs.replace(
            work.times(restarts),
            rounds=rounds,
            growth=max(law.growth + (0 if capped else ladder.drift), 0.5),
            evidence=evidence,
            ceiling=0 if exact else max(limit / rounds, 1),
            peak_bytes=ladder.peak_bytes(round(law.growth)),
        )
        return work.widened(ladder.count_spread).warned(*max_iter_warnings(limit, capped))

    yield from map(found, ladder.climb(restarts, _COUNTING_PORTION))
    ladder.shorten()
    yield from map(found, ladder.climb(restarts))
