"""A search: probe a few telling candidates, and infer the rest from how each parameter moves the cost."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from msgspec import structs

from fptc_tui.errors import InputError
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.probing import part_of
from fptc_tui.predict.shape_model import by_shape
from fptc_tui.predict.workflows import Search, read_search

_SHARE = 0.04
_MOST_PROBES = 8
_NOISE = 0.03  # a probe's variance, as a logarithm
# The shape model already follows these closely, so they are the last worth a probe.
_WELL_MODELLED = ("n_estimators", "n_init", "random_state")


def _likeness(values: list[Any], others: list[int]) -> Any:
    """Between each candidate's value of one parameter and those of `others`, from 0 to 1."""
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        ranks = np.unique(np.array(values, dtype=float), return_inverse=True)[1]
        places = ranks / max(ranks.max(), 1)
        return np.exp(-((places[:, None] - places[others]) ** 2) / 0.8)
    codes = np.unique([repr(value) for value in values], return_inverse=True)[1]
    return (codes[:, None] == codes[others]).astype(float)


class _Surface:
    """A Gaussian process for log(probed seconds / shape model's seconds), mostly additive by parameter."""

    def __init__(self, candidates: list[dict[str, Any]]) -> None:
        names = sorted({name for candidate in candidates for name in candidate})
        self._values = {name: [candidate.get(name) for candidate in candidates] for name in names}
        self._weights = {name: 0.01 if name.endswith(_WELL_MODELLED) else 0.4 for name in names}
        self._count = len(candidates)

    def worth_probing(self) -> int:
        levels = sum(min(len(set(map(repr, values))) - 1, 2) for values in self._values.values())
        return min(1 + levels, _MOST_PROBES, max(self._count - 1, min(self._count, 2)))

    def _covariance(self, probed: list[int]) -> Any:
        additive, joint = np.full((self._count, len(probed)), 4.0), np.ones((self._count, len(probed)))
        for name, values in self._values.items():
            likeness = _likeness(values, probed)
            additive += self._weights[name] * likeness
            joint *= likeness if self._weights[name] > 0.1 else 1
        return additive + 0.1 * joint

    def infer(self, seen: dict[int, float]) -> tuple[Any, Any]:
        """Each candidate's mean and variance."""
        probed = list(seen)
        across = self._covariance(probed)
        weights = np.linalg.solve(across[probed] + _NOISE * np.eye(len(probed)), across.T).T
        observed = np.array(list(seen.values()))
        variance = np.maximum(across[probed[0], 0] - (weights * across).sum(axis=1), 0)
        return observed.mean() + weights @ (observed - observed.mean()), variance


def _inferred(priors: list[Finding], probed: dict[int, Finding], logs: Any) -> list[Finding]:
    fits = []
    for i, prior in enumerate(priors):
        seconds = prior.seconds * math.exp(logs[i])
        # Scoring, growth and memory come from the probed candidate that is nearest in cost.
        twin = probed.get(i) or min(probed.values(), key=lambda fit: abs(math.log(fit.seconds / seconds)))
        ratio = seconds / twin.seconds
        scoring = (twin.scoring[0] * ratio, twin.scoring[1] * ratio)
        fits.append(probed.get(i) or structs.replace(twin.times(ratio), scoring=scoring))
    return fits


def _priors(search: Search, lab: Lab, rows: int) -> list[Finding]:
    fold = replace(lab.shape, rows=rows)
    return [by_shape(search.model(i), fold, lab.rates) for i in range(len(search.candidates))]


def probe_search(lab: Lab, probe: Callable[[Lab], Iterator[Finding]]) -> Iterator[Finding]:
    search, lab.share = read_search(lab.model, lab.rows), lab.share or _SHARE
    rows = round(lab.rows * search.train_share)
    X, y = lab.sample(rows)
    priors, surface = _priors(search, lab, rows), _Surface(search.candidates)
    probed: dict[int, Finding] = {}
    waiting, wanted = set(range(len(priors))), surface.worth_probing()
    fits_in_all = len(priors) * search.folds
    index = sorted(waiting, key=lambda i: priors[i].seconds)[len(priors) // 2]
    while True:
        waiting.remove(index)
        share = min(1.0, lab.share * fits_in_all / wanted)
        bench = part_of(lab, search.model(index), X, y, share=share, floor=lab.floor / wanted, scored=True)
        try:
            for probed[index] in probe(bench):
                ratios = {i: math.log(fit.seconds / priors[i].seconds) for i, fit in probed.items()}
                logs, variance = surface.infer(ratios)
                fits = _inferred(priors, probed, logs)
                total = search.total(fits, lab.rows, lab.rates.slowness, "workflow")
                yield search.with_copies(total, lab.shape.bytes)
        except InputError:
            # The real search gives an invalid candidate no score and goes on.
            if not probed and not waiting:
                raise
            priors[index] = priors[index].times(1e-6)
        if not probed:
            index = min(waiting)
            continue
        if not waiting or len(probed) >= wanted or (len(probed) > 1 and lab.spare(total.seconds) <= 0):
            return
        index = max(waiting, key=lambda i: variance[i] * math.sqrt(fits[i].seconds))
