"""Logistic regression by sag and saga: epochs from the gradient flow, times a timed epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import scale
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits

from fptc_tui.analysis.cost_model import TYPICAL_EPOCHS, Rates, epoch_seconds
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape, evenly
from fptc_tui.predict.families.sag_flow import Design, Problem, crossing, stopping_ratios
from fptc_tui.predict.family import Family
from fptc_tui.predict.finding import Finding, max_iter_warnings
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.rounds import Pace

_FLOW_CELLS = 8_000_000
_TIMED_BYTES = 64e6  # past the processor's caches, more rows cost the same each
_UNEVEN_SCALES = 20
# On synthetic data sag sometimes failed to converge above the first stress, and always did past the second.
_RISKY_STRESS = 0.85
_DIVERGING_STRESS = 1.2
_UNSTABLE = (
    "sag's step is too long for this multi-class data, so it may stop at max_iter without converging. "
    "Use solver=saga or solver=lbfgs."
)


@dataclass(frozen=True)
class Epochs:
    count: float
    sure: bool = True
    unstable: bool = False  # it may never converge


def _l1_share(model: Any) -> float:
    named = {"l1": 1.0, "l2": 0.0, None: 0.0}
    return named.get(getattr(model, "penalty", "deprecated"), model.l1_ratio or 0.0)


def _noise_floor(tol: float, stress: float = 0.0) -> float:
    """Stored gradients are an epoch old on average, so nothing settles faster than e^(−t/2)."""
    return (3 - 2 * math.log(min(tol, 0.5))) / max(1 - stress / _DIVERGING_STRESS, 1e-12)


def _flow_rows(norms: Any, shape: Shape) -> tuple[Any, Any]:
    """All rows, or for large data a weighted sample that keeps the long rows, which make the slow modes."""
    wanted = max(_FLOW_CELLS / shape.stored_per_row, 4 * shape.stored_per_row)
    if wanted > 0.7 * shape.rows:
        return slice(None), np.ones(shape.rows)
    chance = np.minimum(1, wanted * (0.5 / shape.rows + 0.5 * norms / norms.sum()))
    kept = np.flatnonzero(np.random.default_rng(0).random(shape.rows) < chance)
    return kept, 1 / chance[kept]


def _problem(model: Any, X: Any, y: Any, shape: Shape) -> Problem:
    norms = row_norms(X, squared=True)
    unpenalised = getattr(model, "penalty", "") is None
    alpha = 0.0 if unpenalised else (1 - _l1_share(model)) / (model.C * shape.rows)
    lipschitz = 0.25 * (float(norms.max()) + model.fit_intercept) + alpha
    step = (
        1 / lipschitz
        if model.solver == "sag"
        else 1 / (2 * lipschitz + min(2 * shape.rows * alpha, lipschitz))
    )
    rows, weights = _flow_rows(norms, shape)
    if model.class_weight is not None:
        weights = weights * compute_sample_weight(model.class_weight, y)[rows]
    dtype = np.float32 if model.tol >= 1e-5 else np.float64
    classes = np.unique(y)
    targets = (y[rows, None] == (classes if len(classes) > 2 else classes[1:])).astype(dtype)
    design = Design(X[rows], shape.density, model.fit_intercept, dtype)
    shares = (weights[:, None] / shape.rows).astype(dtype)
    strides = step * (norms[rows] + model.fit_intercept)
    return Problem(design, targets, shares, alpha, shape.rows * step, strides)


def _epochs(model: Any, problem: Problem) -> Iterator[Epochs]:
    """Guesses from the path so far, and last the answer."""
    limit, before = model.max_iter, None
    floor = _noise_floor(model.tol)
    for epoch, ratio, weights in stopping_ratios(problem, model.tol):
        point = epoch, ratio
        ahead = crossing(before, point, model.tol) if before else math.inf
        if ratio <= model.tol and epoch >= 1:
            stress = problem.stress(weights)
            count = (min(ahead, epoch) ** 3 + _noise_floor(model.tol, stress) ** 3) ** (1 / 3)
            yield Epochs(min(limit, count), unstable=stress > _RISKY_STRESS and weights.shape[1] > 1)
            return
        if epoch >= limit:
            yield Epochs(limit)
            return
        yield Epochs(
            min(limit, max(floor, min(ahead, math.sqrt(epoch * max(epoch, 4 * TYPICAL_EPOCHS))))), False
        )
        before = point


def _scaling_warning(lab: Lab, X: Any, y: Any, epochs: float) -> list[str]:
    if sparse.issparse(X):
        return []
    spreads = X[evenly(lab.rows, 100)].std(axis=0)
    usual = np.median(spreads[spreads > 0]) if spreads.any() else 1
    if spreads.max() < _UNEVEN_SCALES * min(usual, 1):
        return []
    *_, scaled = _epochs(lab.model, _problem(lab.model, scale(X), y, lab.shape))
    if epochs < 2 * scaled.count:
        return []
    return [
        f"Unscaled features make this about {epochs / scaled.count:.0f} times slower. Standardise them first."
    ]


def _time_epochs(lab: Lab, seconds: float, epoch_guess: float) -> Pace:
    """Spend about `seconds` on real epochs: over all rows if two fit in that, else over a sample."""
    fraction = min(1, _TIMED_BYTES / lab.shape.bytes, max(seconds / (2 * epoch_guess), 100 / lab.rows))
    X, y = lab.sample(lab.rows if fraction > 0.5 else lab.rows * fraction)
    ratio = lab.rows / len(y)
    setup = lab.time(lab.variant(max_iter=0), X, y).seconds
    count = min(max(int((seconds - 2 * setup) * ratio / epoch_guess), 1), lab.model.max_iter)
    trial = lab.time(lab.variant(max_iter=count, tol=0), X, y)
    return Pace(setup, max(trial.seconds - setup, trial.seconds / 4) * ratio / trial.iterations)


def _probe(lab: Lab) -> Iterator[Finding]:
    # Idle BLAS threads would spin, and slow the epochs that are timed.
    with threadpool_limits(1, "blas"):
        yield from _count_and_time(lab)


def _count_and_time(lab: Lab) -> Iterator[Finding]:
    model = lab.model
    lab.warm_up(max_iter=1)
    pace = _time_epochs(lab, 0.01, lab.prior / min(model.max_iter, TYPICAL_EPOCHS))
    X = check_array(lab.X, accept_sparse="csr", dtype=[np.float64, np.float32])
    y = np.asarray(lab.y).ravel()

    def found(epochs: Epochs, *warnings: str) -> Finding:
        capped = epochs.sure and epochs.count >= model.max_iter
        # The flow sees neither an L1 penalty nor the noise that rules a short fit.
        flowing = not _l1_share(model) and model.tol > 0 and epochs.count > 3 * _noise_floor(model.tol)
        exact = epochs.sure and (capped or flowing)
        kind, worst = "flow" if exact else "converging", pace.seconds(model.max_iter) * epochs.unstable
        finding = Finding(pace.seconds(epochs.count), kind, 1.0, pace.setup, epochs.count, worst=worst)
        if epochs.unstable:
            return finding.warned(_UNSTABLE, *warnings)
        return finding.warned(*max_iter_warnings(model.max_iter, capped), *warnings)

    epochs = Epochs(max(model.max_iter, 1))
    if model.tol > 0:
        for epochs in _epochs(model, _problem(model, X, y, lab.shape)):
            yield found(epochs)
    pace = _time_epochs(
        lab, max(lab.spare(pace.seconds(epochs.count)), min(lab.time_left(), lab.floor / 2)), pace.per_round
    )
    yield found(epochs)
    if model.tol > 0:
        yield found(epochs, *_scaling_warning(lab, X, y, epochs.count))


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return 2e-3 + min(model.max_iter, TYPICAL_EPOCHS) * epoch_seconds(rates, shape)


def _memory(model: Any, shape: Shape) -> float:
    vectors = weight_vectors(shape.classes)
    return shape.rows * (60 + 8 * vectors) + 40 * shape.features * vectors


SAG = Family("sag", _cost, _memory, _probe, 1.0, "max_iter", share=0.035)
