"""How a leaf's cost moves with its parameters and data, inferred from a few probes."""

from numbers import Real
from typing import Any

import numpy as np

from fptc_tui.analysis import priors

_MOST_PROBES = 8
# The shape model already follows these closely, so they are the last worth a probe.
_WELL_MODELLED = ("n_estimators", "n_init", "iterations")


def _likeness(values: list[Any], others: list[int]) -> Any:
    """Compare each candidate's value of one parameter with those of `others`, from 0 to 1."""
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        ranks = np.unique(np.array(values, dtype=float), return_inverse=True)[1]
        places = ranks / max(ranks.max(), 1)
        return np.exp(-((places[:, None] - places[others]) ** 2) / 0.8)
    codes = np.unique([repr(value) for value in values], return_inverse=True)[1]
    return (codes[:, None] == codes[others]).astype(float)


class Surrogate:
    """A Gaussian process for log(probed seconds / shape model's seconds), mostly additive by parameter."""

    def __init__(self, candidates: list[dict[str, Any]]) -> None:
        names = sorted({name for candidate in candidates for name in candidate})
        self._values = {name: [candidate.get(name) for candidate in candidates] for name in names}
        self._weights = {name: 0.01 if name.endswith(_WELL_MODELLED) else 0.4 for name in names}
        self._count = len(candidates)

    def worth_probing(self) -> int:
        levels = sum(min(len(set(map(repr, values))) - 1, 2) for values in self._values.values())
        return min(1 + levels, _MOST_PROBES, self._count)

    def _covariance(self, probed: list[int]) -> Any:
        additive, joint = np.full((self._count, len(probed)), 4.0), np.ones((self._count, len(probed)))
        for name, values in self._values.items():
            likeness = _likeness(values, probed)
            additive += self._weights[name] * likeness
            joint *= likeness if self._weights[name] > 0.1 else 1
        return additive + 0.1 * joint

    def infer(self, seen: dict[int, float]) -> tuple[Any, Any]:
        """Return each candidate's mean and variance."""
        probed = list(seen)
        across = self._covariance(probed)
        weights = np.linalg.solve(across[probed] + priors.PROBE_VARIANCE * np.eye(len(probed)), across.T).T
        observed = np.array(list(seen.values()))
        variance = np.maximum(across[probed[0], 0] - (weights * across).sum(axis=1), 0)
        return observed.mean() + weights @ (observed - observed.mean()), variance
