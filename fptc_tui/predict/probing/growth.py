"""How a fit's time grows with its rows: every plausible curve, weighed by how well it meets the trials.

A curve is a fixed cost, a term of the power that is expected, and one of half that power, which may hide
it in small samples. Where the trials cannot tell the curves apart, they differ at full size, and say so.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fptc_tui.analysis import priors

_DEVIATIONS = np.linspace(-2.4, 2.4, 9)
_CROSSINGS = 22, 10  # rows at which the fixed cost, and the lesser term, equal the main one
_STALL_SECONDS = 0.002


class Growth:
    def __init__(self, points: Sequence[tuple[int, float]], rows: int, power: float, doubt: float) -> None:
        """`points` are rows and seconds, in order. `doubt` is the deviation of the power."""
        sizes = np.log([size for size, _ in points])
        # More rows are never quicker, so a smaller trial that took longer was stalled.
        times = np.minimum.accumulate([max(seconds, 1e-9) for _, seconds in points][::-1])[::-1]
        top = math.log(max(rows, 8))
        grids = _DEVIATIONS, np.linspace(1, top + 1, _CROSSINGS[0]), np.linspace(-2, top - 1, _CROSSINGS[1])
        deviations, self._fixed, self._lesser = (each.ravel() for each in np.meshgrid(*grids))
        self._powers = np.maximum(power + doubt * deviations, 0.1)
        noise = (
            priors.TRIAL_DEVIATION
            + priors.GROWTH_MISFIT * (sizes[-1] - sizes)
            + np.minimum(_STALL_SECONDS / times, 0.15)
        )
        misses = np.log(times) - np.column_stack([self._shape(size) for size in sizes])
        self._scales = np.average(misses, axis=1, weights=noise**-2)
        errors = (misses - self._scales[:, None]) / noise
        logs = -2.5 * np.log1p(errors**2 / 4).sum(axis=1) - deviations**2 / 2  # Student's t, for outliers
        self._weights = np.exp(logs - logs.max())
        self._weights /= self._weights.sum()

    def _shape(self, size: float) -> Any:
        lesser = self._powers * (size + self._lesser) / 2
        return np.logaddexp(np.logaddexp(self._powers * self._fixed, lesser), self._powers * size)

    def _mean(self, values: Any) -> float:
        return float((self._weights * values).sum())  # a product by BLAS would wake its threads

    def seconds(self, rows: float) -> float:
        return math.exp(self._mean(self._scales + self._shape(math.log(rows))))

    def deviation(self, rows: float) -> float:
        """Return the deviation of the logarithm of `seconds`."""
        logs = self._scales + self._shape(math.log(rows))
        return math.sqrt(self._mean((logs - self._mean(logs)) ** 2))

    @property
    def fixed(self) -> float:
        return math.exp(self._mean(self._scales + self._powers * self._fixed))

    @property
    def power(self) -> float:
        return self._mean(self._powers)
