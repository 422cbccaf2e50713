"""How the parts of a step run against their predictions, learned from those that have ended."""

from collections import defaultdict
from collections.abc import Mapping

Features = Mapping[str, float]


class PaceModel:
    """A Bayesian regression of the logarithm of actual over predicted on features that parts share.

    A trait's value is its prior deviation. No numpy: BLAS in our thread could hang a fork in the user's.
    """

    def __init__(self) -> None:
        self._effects: dict[str, float] = defaultdict(float)
        self._covariance: dict[str, dict[str, float]] = {}

    def _times(self, features: Features) -> dict[str, float]:
        product: dict[str, float] = defaultdict(float)
        for name, value in features.items():
            for other, covariance in self._covariance.get(name, {name: 1.0}).items():
                product[other] += covariance * value
        return product

    def shift(self, features: Features) -> float:
        return sum(self._effects.get(name, 0.0) * value for name, value in features.items())

    def variance(self, features: Features) -> float:
        product = self._times(features)
        return max(sum(product[name] * value for name, value in features.items()), 0.0)

    def learn(self, features: Features, shift: float, variance: float) -> None:
        gains, surprise = self._times(features), shift - self.shift(features)
        doubt = variance + sum(gains[name] * value for name, value in features.items())
        for name, gain in gains.items():
            self._effects[name] += gain * surprise / doubt
            row = self._covariance.setdefault(name, {name: 1.0})
            for other, others in gains.items():
                row[other] = row.get(other, 0.0) - gain * others / doubt
