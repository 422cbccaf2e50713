"""Fit growing samples while there is time, and extend the curve to all rows."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trial, Trials

_STEP = 2.5
_SMALLEST_STEP = 1.4


def power(points: Sequence[tuple[float, float]], prior: float, trust: float = 0.5) -> float:
    """The exponent of the last few (size, amount) points, drawn towards what is usual for the family."""
    logs = [(math.log(size), math.log(amount)) for size, amount in points[-3:] if amount > 0]
    if len({size for size, _ in logs}) < 2:
        return prior
    seen = statistics.linear_regression(*zip(*logs, strict=True)).slope
    return trust * min(max(seen, prior - 0.8), prior + 1.5) + (1 - trust) * prior


class Ladder:
    def __init__(
        self, trials: Trials, prior: float, trust: float = 0.5, fewest: int = FEWEST_ROWS, **params: Any
    ) -> None:
        self._trials, self._prior, self._trust, self._params = trials, prior, trust, params
        first = trials.warm_up(fewest, **params)
        # Fixed costs flatten the curve, so they are set aside. A slow smallest fit is no fixed cost.
        again = trials.fit(first.rows, **params) if first.seconds < trials.budget.floor / 4 else first
        self._fixed = min(again.seconds * 0.9, 0.01 if again is first else math.inf)
        self.rungs: list[Trial] = [again]

    @property
    def growth(self) -> float:
        clear = [(t.rows, t.seconds - self._fixed) for t in self.rungs if t.seconds > 2 * self._fixed]
        return power(clear, self._prior, self._trust)

    def seconds(self, rows: float) -> float:
        top = self.rungs[-1]
        return (
            self._fixed + max(top.seconds - self._fixed, 0.1 * self._fixed) * (rows / top.rows) ** self.growth
        )

    def work(self) -> Work:
        ratio = self._trials.rows / self.rungs[-1].rows
        evidence = "ladder" if ratio > 1 else "measured"
        return Work(self.seconds(self._trials.rows), self.growth, fixed=self._fixed, evidence=evidence)

    def climb(self, repeats: float = 1, portion: float = 1) -> Iterator[Work]:
        """`repeats` of the trial make up the real fit. The climb takes `portion` of the time to spare."""
        trials = self._trials
        while True:
            yield self.work()
            top = self.rungs[-1]
            spare = portion * trials.budget.spare(repeats * self.seconds(trials.rows))
            if len(self.rungs) == 1:  # one point makes no curve, so a second is worth more than the share
                second = 1.1 * self.seconds(2 * top.rows)
                spare = max(
                    spare, min(second, repeats * self.seconds(trials.rows) / 4, trials.budget.time_left())
                )
            if top.rows >= trials.rows or spare <= self._fixed:
                return
            work = max(top.seconds - self._fixed, 0.1 * self._fixed)
            reach = ((spare - self._fixed) / work) ** (1 / max(self.growth, 1))
            if reach < _SMALLEST_STEP:
                return
            # Take all that is left in one rung, when there is no room for two.
            step = reach if reach < 1.7 * _STEP else min(reach / _STEP, 2 * _STEP)
            self.rungs.append(trials.fit(math.ceil(top.rows * step), **self._params))
