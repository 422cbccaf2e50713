"""A search: probe a few telling candidates, and infer the rest from how each parameter moves the cost."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fptc_tui.predict.composites.candidates import read_search
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.probing.trials import Trials

_SHARE = 0.04
_READING_SHARE = 0.1  # of the time left, for reading candidates
_MOST_PROBES = 8
_MOST_FAILURES = 20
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


def _inferred(expected: Any, probed: dict[int, Tree], machine: Machine) -> list[Tree]:
    """Scoring, growth and memory come from the probed candidate that is nearest in cost."""
    twins = [(seconds_of(fit, machine), fit) for fit in probed.values()]

    def like(seconds: float) -> Tree:
        own, twin = min(twins, key=lambda twin: abs(math.log(twin[0] / seconds)))
        return twin.times(seconds / own)

    return [probed.get(i) or like(float(seconds)) for i, seconds in enumerate(expected)]


def probe_search(trials: Trials, probe: Callable[[Trials], Iterator[Tree]]) -> Iterator[Tree]:
    budget, machine = trials.budget, trials.machine
    budget.share = budget.share or _SHARE
    groups, until = (
        trials.sampler.beside_rows().fit_params.get("groups"),
        time.monotonic() + _READING_SHARE * budget.time_left(),
    )
    search = read_search(trials.model, trials.shape, groups, until)
    sample = trials.sample(search.fold_rows)
    shape = replace(trials.shape, rows=sample.rows)
    keywords = {key: value for key, value in sample.fit_params.items() if key != "groups"}
    valid = [each for each in search.candidates if each.model is not None]
    priors = np.array(
        [seconds_of(outline(FitSpec(each.model, shape), machine, until), machine) for each in valid]
    )
    surface, waiting = _Surface([each.params for each in valid]), set(range(len(valid)))
    probed: dict[int, Tree] = {}
    failed: set[int] = set()
    wanted = surface.worth_probing()
    share = min(1.0, budget.share * (len(valid) + search.unread) * search.folds.count / wanted)
    index = int(np.argsort(priors)[len(valid) // 2])

    def whole() -> tuple[Tree, Any]:
        """The search as now known, and what a probe of each candidate would add to that."""
        logs, variance = surface.infer(
            {i: math.log(seconds_of(fit, machine) / priors[i]) for i, fit in probed.items()}
        )
        expected = priors * np.exp(logs)
        fits = {
            id(valid[i]): fit for i, fit in enumerate(_inferred(expected, probed, machine)) if i not in failed
        }
        work = search.work([fits.get(id(each)) for each in search.candidates], machine, "workflow")
        return work, variance * np.sqrt(expected)

    while True:
        waiting.remove(index)
        part = FitSpec(valid[index].model, shape, sample.X, sample.y, keywords)
        try:
            for probed[index] in probe(trials.of_part(part, share, budget.floor / wanted, scored=True)):
                if len(probed) == 1:  # so that a budget that ends now has an answer
                    yield whole()[0]
        except (OSError, MemoryError):
            raise
        except Exception:
            # The real search gives a candidate that fails no score, and goes on.
            failed.add(index)
            probed.pop(index, None)
            if trials.model.error_score == "raise" or (
                not probed and (not waiting or len(failed) > _MOST_FAILURES)
            ):
                raise
        if not probed:
            index = min(waiting)
            continue
        work, gains = whole()
        yield work
        spent = len(probed) > 1 and budget.spare(seconds_of(work, machine)) <= 0
        if not waiting or len(probed) >= wanted or spent or len(failed) > _MOST_FAILURES:
            return
        index = max(waiting, key=lambda i: gains[i])
