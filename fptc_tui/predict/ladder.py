"""Fit growing samples while there is time, and extend the curve to all rows."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab, Trial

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
    def __init__(self, lab: Lab, prior: float, trust: float = 0.5, fewest: int = 32, **params: Any) -> None:
        self._lab, self._prior, self._trust, self._params = lab, prior, trust, params
        first = lab.warm_up(fewest, **params)
        # Fixed costs flatten the curve, so they are set aside. A slow smallest fit is no fixed cost.
        again = lab.fit(first.rows, **params) if first.seconds < lab.floor / 4 else first
        self._fixed = min(again.seconds * 0.9, 0.01 if again is first else math.inf)
        self.trials: list[Trial] = [again]

    @property
    def growth(self) -> float:
        clear = [(t.rows, t.seconds - self._fixed) for t in self.trials if t.seconds > 2 * self._fixed]
        return power(clear, self._prior, self._trust)

    def seconds(self, rows: float) -> float:
        top = self.trials[-1]
        return (
            self._fixed + max(top.seconds - self._fixed, 0.1 * self._fixed) * (rows / top.rows) ** self.growth
        )

    def finding(self) -> Finding:
        ratio = self._lab.rows / self.trials[-1].rows
        return Finding(
            self.seconds(self._lab.rows),
            "ladder" if ratio > 1 else "measured",
            self.growth,
            fixed=self._fixed,
        )

    def climb(self, repeats: float = 1, portion: float = 1) -> Iterator[Finding]:
        """`repeats` of the trial make up the real fit. The climb takes `portion` of the time to spare."""
        lab = self._lab
        while True:
            yield self.finding()
            top = self.trials[-1]
            spare = portion * lab.spare(repeats * self.seconds(lab.rows))
            if len(self.trials) == 1:  # one point makes no curve, so a second is worth more than the share
                second = 1.1 * self.seconds(2 * top.rows)
                spare = max(spare, min(second, repeats * self.seconds(lab.rows) / 4, lab.time_left()))
            if top.rows >= lab.rows or spare <= self._fixed:
                return
            work = max(top.seconds - self._fixed, 0.1 * self._fixed)
            reach = ((spare - self._fixed) / work) ** (1 / max(self.growth, 1))
            if reach < _SMALLEST_STEP:
                return
            # Take all that is left in one rung, when there is no room for two.
            step = reach if reach < 1.7 * _STEP else min(reach / _STEP, 2 * _STEP)
            self.trials.append(lab.fit(math.ceil(top.rows * step), **self._params))
