"""How the parts of a step run against their predictions, learned from those that have ended."""

from collections import defaultdict
from collections.abc import Mapping

Traits = Mapping[str, float]


class Pace:
    """A Bayesian regression of the logarithm of actual over predicted on traits that parts share.

    A trait's value is its prior deviation. No numpy: BLAS in our thread could hang a fork in the user's.
    """

    def __init__(self) -> None:
        self._effects: dict[str, float] = defaultdict(float)
        self._covariance: dict[str, dict[str, float]] = {}

    def _times(self, traits: Traits) -> dict[str, float]:
        product: dict[str, float] = defaultdict(float)
        for name, value in traits.items():
            for other, covariance in self._covariance.get(name, {name: 1.0}).items():
                product[other] += covariance * value
        return product

    def shift(self, traits: Traits) -> float:
        return sum(self._effects.get(name, 0.0) * value for name, value in traits.items())

    def variance(self, traits: Traits) -> float:
        product = self._times(traits)
        return max(sum(product[name] * value for name, value in traits.items()), 0.0)

    def learn(self, traits: Traits, shift: float, variance: float) -> None:
        gains, surprise = self._times(traits), shift - self.shift(traits)
        doubt = variance + sum(gains[name] * value for name, value in traits.items())
        for name, gain in gains.items():
            self._effects[name] += gain * surprise / doubt
            row = self._covariance.setdefault(name, {name: 1.0})
            for other, others in gains.items():
                row[other] = row.get(other, 0.0) - gain * others / doubt
