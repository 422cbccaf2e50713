"""Logistic regression by sag and saga: epochs from the gradient flow, times a timed epoch."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import assert_all_finite, gen_batches
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import TYPICAL_EPOCHS, Rates, epoch_seconds
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape, evenly
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import Family, solved_by
from fptc_tui.predict.families.sag_flow import Design, Problem, crossing, stopping_ratios
from fptc_tui.predict.probing.pacing import max_iter_warnings
from fptc_tui.predict.probing.rounds import Pace
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.warning import CodedWarning

_FLOW_CELLS = 8_000_000
_TIMED_BYTES = 64e6  # past the processor's caches, more rows cost the same each
_UNEVEN_SCALES = 20
_BATCH_CELLS = 1_000_000
# Fitted on synthetic multi-class data: the stress that sag bears, and how far a penalty raises it.
_BEARABLE_STRESS = 0.94
_DAMPING = 1.4, 1.15
_DOUBTFUL_LOAD, _RISKY_LOAD = 0.7, 0.85
_SETTLED_TOL, _SETTLING_EPOCHS = 0.01, 150  # in which a stable fit comes to rest again at its solution
_NARROWLY_DIVERGING_LOAD = 1.15  # up to here, some fits still converged
_UNSTABLE = CodedWarning(
    "max-iter",
    "sag's step is too long for this multi-class data, so it may stop at max_iter without converging. "
    "Use solver=saga or solver=lbfgs.",
)


@dataclass(frozen=True)
class Epochs:
    count: float
    sure: bool = True
    load: float = 0.0  # its stress over what it bears; from 1, it is likelier not to converge
    weights: Any = field(default=None, compare=False)  # at the stop


def _l1_share(model: Any) -> float:
    named = {"l1": 1.0, "l2": 0.0, None: 0.0}
    return named.get(getattr(model, "penalty", "deprecated"), model.l1_ratio or 0.0)


def _load(problem: Problem, weights: Any) -> float:
    if weights.shape[1] == 1:
        return min(problem.stress(weights) / 1.2, _RISKY_LOAD)  # the step is safe for two classes
    factor, power = _DAMPING
    bearable = _BEARABLE_STRESS * (1 + factor * (problem.rate * problem.alpha) ** power)
    return problem.stress(weights) / bearable


def _noise_floor(tol: float, load: float = 0.0) -> float:
    """Return the fewest epochs that noise allows."""
    # Stored gradients are an epoch old on average, so nothing settles faster than e^(−t/2).
    return (3 - 2 * math.log(min(tol, 0.5))) / max(1 - load**0.83, 1e-12)


def _flow_rows(norms: Any, shape: Shape) -> tuple[Any, Any]:
    """Choose all rows, or of large data a weighted sample with the long rows, which make the slow modes."""
    wanted = max(_FLOW_CELLS / shape.stored_per_row, 4 * shape.stored_per_row)
    if wanted > 0.7 * shape.rows:
        return slice(None), np.ones(shape.rows)
    chance = np.minimum(1, wanted * (0.5 / shape.rows + 0.5 * norms / norms.sum()))
    kept = np.flatnonzero(np.random.default_rng(0).random(shape.rows) < chance)
    return kept, 1 / chance[kept]


def _batches(X: Any, shape: Shape) -> Iterator[Any]:
    """Give the rows in batches. A step over the whole matrix would copy it."""
    return (X[rows] for rows in gen_batches(shape.rows, math.ceil(_BATCH_CELLS / shape.stored_per_row)))


def _problem(model: Any, data: Sample, shape: Shape, prepared: Callable[[Any], Any] = lambda X: X) -> Problem:
    X, y = data.X, np.asarray(data.y).ravel()
    norms = np.concatenate([row_norms(prepared(batch), squared=True) for batch in _batches(X, shape)])
    unpenalised = getattr(model, "penalty", "") is None
    alpha = 0.0 if unpenalised else (1 - _l1_share(model)) / (model.C * shape.rows)
    lipschitz = 0.25 * (float(norms.max()) + model.fit_intercept) + alpha
    step = (
        1 / lipschitz
        if model.solver == "sag"
        else 1 / (2 * lipschitz + min(2 * shape.rows * alpha, lipschitz))
    )
    rows, weights = _flow_rows(norms, shape)
    if (given := data.fit_params.get("sample_weight")) is not None:
        weights = weights * np.broadcast_to(np.asarray(given, float), shape.rows)[rows]
    if model.class_weight is not None:
        weights = weights * compute_sample_weight(model.class_weight, y)[rows]
    dtype = np.float32 if model.tol >= 1e-5 else np.float64
    classes = np.unique(y)
    targets = (y[rows, None] == (classes if len(classes) > 2 else classes[1:])).astype(dtype)
    design = Design(prepared(X[rows]), shape.density, model.fit_intercept, dtype)
    shares = (weights[:, None] / shape.rows).astype(dtype)
    strides = step * (norms[rows] + model.fit_intercept)
    return Problem(design, targets, shares, alpha, shape.rows * step, strides)


def _epochs(model: Any, problem: Problem) -> Iterator[Epochs]:
    """Give guesses from the path so far, and last the answer."""
    limit, before = model.max_iter, None
    floor = _noise_floor(model.tol)
    for epoch, ratio, weights in stopping_ratios(problem, model.tol):
        point = epoch, ratio
        ahead = crossing(before, point, model.tol) if before else math.inf
        if ratio <= model.tol and epoch >= 1:
            load = _load(problem, weights)
            count = (min(ahead, epoch) ** 3 + _noise_floor(model.tol, load) ** 3) ** (1 / 3)
            yield Epochs(min(limit, count), load=load, weights=weights)
            return
        if epoch >= limit:
            yield Epochs(limit)
            return
        yield Epochs(
            min(limit, max(floor, min(ahead, math.sqrt(epoch * max(epoch, 4 * TYPICAL_EPOCHS))))), False
        )
        before = point


def _scaling_warning(trials: Trials, data: Sample, epochs: float) -> list[str]:
    X, scaler = data.X, StandardScaler().set_output(transform="default")
    if sparse.issparse(X):
        return []
    spreads = X[evenly(trials.rows, 100)].std(axis=0)
    usual = np.median(spreads[spreads > 0]) if spreads.any() else 1
    if spreads.max() < _UNEVEN_SCALES * min(usual, 1):
        return []
    for batch in _batches(X, trials.shape):
        scaler.partial_fit(batch)
    *_, scaled = _epochs(trials.model, _problem(trials.model, data, trials.shape, scaler.transform))
    if epochs < 2 * scaled.count:
        return []
    return [
        f"Unscaled features make this about {epochs / scaled.count:.0f} times slower. Standardise them first."
    ]


def _time_epochs(trials: Trials, seconds: float, epoch_guess: float) -> Pace:
    """Spend about `seconds` on real epochs: over all rows if two fit in that, else over a sample."""
    fraction = min(1, _TIMED_BYTES / trials.shape.bytes, max(seconds / (2 * epoch_guess), 100 / trials.rows))
    sample = trials.sample(trials.rows if fraction > 0.5 else trials.rows * fraction)
    ratio = trials.rows / sample.rows
    setup = trials.time(trials.variant(max_iter=0), sample).seconds
    count = min(max(int((seconds - 2 * setup) * ratio / epoch_guess), 1), trials.model.max_iter)
    trial = trials.time(trials.variant(max_iter=count, tol=0), sample)
    return Pace(setup, max(trial.seconds - setup, trial.seconds / 4) * ratio / trial.iterations)


def _settles(trials: Trials, weights: Any) -> bool:
    """Say whether real epochs that start at the solution stay there, or sag's noise feeds on itself."""
    model = trials.variant(warm_start=True, max_iter=_SETTLING_EPOCHS, tol=_SETTLED_TOL)
    model.coef_, model.intercept_ = weights[:-1].T.astype(float), weights[-1].astype(float)
    return trials.time(model, trials.sample(trials.rows)).iterations < _SETTLING_EPOCHS


def _probe(trials: Trials) -> Iterator[Work]:
    # Idle BLAS threads would spin, and slow the epochs that are timed. The caller's are not ours to limit.
    with nullcontext() if trials.guard else threadpool_limits(1, "blas"):
        yield from _count_and_time(trials)


def _count_and_time(trials: Trials) -> Iterator[Work]:
    model, shape = trials.model, trials.shape
    trials.warm_up(max_iter=1)
    pace = _time_epochs(trials, 0.01, trials.prior / min(model.max_iter, TYPICAL_EPOCHS))
    data, _ = trials.sampler.matrix([np.float64, np.float32], "csr")
    assert_all_finite(data.X)
    trials.sampler = Sampler(FitSpec(model, trials.shape, data.X, data.y, data.fit_params))

    def found(epochs: Epochs, *warnings: str) -> Work:
        capped = epochs.sure and epochs.count >= model.max_iter
        # The flow sees neither an L1 penalty nor the noise that rules a short fit.
        foreseen = not _l1_share(model) and model.tol > 0 and epochs.count > 3 * _noise_floor(model.tol)
        exact = epochs.sure and (capped or foreseen)
        unstable = epochs.load > _RISKY_LOAD
        evidence, worst = "flow" if exact else "converging", pace.seconds(model.max_iter) * unstable
        work = Work(pace.seconds(epochs.count), 1.0, pace.setup, epochs.count, worst=worst, evidence=evidence)
        if capped and 1 <= epochs.load < _NARROWLY_DIVERGING_LOAD:
            work = replace(work, ceiling=1.0).widened(priors.SAG_DIVERGING_SPREAD)
        if unstable:
            return work.warned(_UNSTABLE, *warnings)
        return work.warned(*max_iter_warnings(model.max_iter, capped), *warnings)

    epochs, before = Epochs(max(model.max_iter, 1)), trials.budget.spent()
    if model.tol > 0:
        for epochs in _epochs(model, _problem(model, data, trials.shape)):
            yield found(epochs)
    flow_seconds = trials.budget.spent() - before
    worth = min(trials.budget.time_left() / 2, trials.budget.allowance(pace.seconds(model.max_iter)))
    is_open = _DOUBTFUL_LOAD < epochs.load < 1 and shape.classes > 2
    if is_open and pace.seconds(_SETTLING_EPOCHS) < worth and not _settles(trials, epochs.weights):
        epochs = Epochs(model.max_iter, load=1.0)
    pace = _time_epochs(
        trials,
        max(
            trials.budget.spare(pace.seconds(epochs.count)),
            min(trials.budget.time_left(), trials.budget.floor / 2),
        ),
        pace.per_round,
    )
    yield found(epochs)
    if model.tol > 0 and flow_seconds < trials.budget.time_left():
        yield found(epochs, *_scaling_warning(trials, data, epochs.count))


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return 2e-3 + min(model.max_iter, TYPICAL_EPOCHS) * epoch_seconds(rates, shape)


def _memory(model: Any, shape: Shape) -> float:
    vectors = weight_vectors(shape.classes)
    return shape.rows * (60 + 8 * vectors) + 40 * shape.features * vectors


SAG = Family("sag", solved_by("sag", "saga"), _cost, _memory, _probe, 1.0, "max_iter", share=0.03)
