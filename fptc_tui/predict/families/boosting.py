"""Gradient boosting, exact and by histograms."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates, tree_seconds
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, for_both_tasks, named
from fptc_tui.predict.families.late_rounds import Curve, cheapening_curve, hastened, late_share
from fptc_tui.predict.families.stopping import TIMING_PORTION, EarlyStop, predict_stop
from fptc_tui.predict.families.trees import depth_limit, split_features
from fptc_tui.predict.probing.pacing import affordable_rows
from fptc_tui.predict.probing.rounds import RoundClock, on_call, on_result
from fptc_tui.predict.probing.trials import Trials

# Rounds times the learning rate, at which the loss on 20,000 rows tends to flatten.
_HISTOGRAM_SPAN = 12
_EXACT_SPAN = 20  # its trees are shallower
_VALIDATION_ROWS = 800
_NODE_BYTES = 56
_HISTOGRAM_BIN_BYTES = 20


def _is_histogram(model: Any) -> bool:
    return hasattr(model, "max_bins")


def _limit(model: Any) -> int:
    return model.max_iter if _is_histogram(model) else model.n_estimators


def _stops_early(model: Any, shape: Shape) -> bool:
    if not _is_histogram(model):
        return model.n_iter_no_change is not None
    return shape.rows > 10_000 if model.early_stopping == "auto" else bool(model.early_stopping)


def _early_stop(model: Any, shape: Shape) -> EarlyStop | None:
    if not _stops_early(model, shape):
        return None
    span = _HISTOGRAM_SPAN if _is_histogram(model) else _EXACT_SPAN
    rate = max(model.learning_rate, 1e-6)
    return EarlyStop.usual(_limit(model), model.n_iter_no_change, rate, shape.rows, span)


def _usual_rounds(model: Any, shape: Shape) -> float:
    stop = _early_stop(model, shape)
    return stop.rounds if stop else _limit(model)


def _exact_cost(model: Any, shape: Shape, rates: Rates) -> float:
    drawn = replace(shape, rows=int(shape.rows * model.subsample), classes=0)
    tree = tree_seconds(rates, drawn, split_features(model, shape.features), depth_limit(model, shape.rows))
    return _usual_rounds(model, shape) * weight_vectors(shape.classes) * tree


def _leaves(model: Any, shape: Shape) -> float:
    return max(
        2,
        min(
            model.max_leaf_nodes or 1e9,
            2 ** min(model.max_depth or 30, 30),
            shape.rows / model.min_samples_leaf,
        ),
    )


def _binning_seconds(shape: Shape) -> float:
    return shape.features * (200_000 + shape.rows * (20 + 85 * shape.density)) * NANOSECOND


def _histogram_cost(model: Any, shape: Shape, rates: Rates) -> float:
    leaves, cells = _leaves(model, shape), shape.rows * shape.features
    tree = cells * math.log2(leaves) * 0.5 + leaves * (150_000 + 8 * model.max_bins * shape.features)
    trees = _usual_rounds(model, shape) * weight_vectors(shape.classes)
    return (_binning_seconds(shape) + trees * tree * NANOSECOND) * rates.slowness


def _exact_memory(model: Any, shape: Shape) -> float:
    copies = (shape.itemsize != 4 or shape.sparse) + _stops_early(model, shape)
    return copies * shape.stored * (8 if shape.sparse else 4) + shape.rows * (
        80 + 24 * weight_vectors(shape.classes)
    )


def _histogram_memory(model: Any, shape: Shape) -> float:
    """Find the memory of its histograms."""
    # Only the leaves that may still be split hold a histogram, and there are about as many as levels.
    per_cell = 9 + (8 if shape.itemsize != 8 else 0) + 4 * _stops_early(model, shape)
    histogram = shape.features * (model.max_bins + 1) * _HISTOGRAM_BIN_BYTES
    by_rows = shape.features * per_cell + 40 + 16 * weight_vectors(shape.classes)
    return shape.rows * by_rows + math.log2(_leaves(model, shape)) * histogram


def _growth(trials: Trials, rows: int) -> float:
    """Find the growth from a sample to all rows, which add nothing to the cost of a histogram's bins."""
    if not _is_histogram(trials.model) or rows >= trials.rows:
        return priors.BOOSTING_GROWTH
    fixed = trials.variant(early_stopping=False)
    part, whole = (
        _histogram_cost(fixed, replace(trials.shape, rows=n), trials.machine.rates)
        for n in (rows, trials.rows)
    )
    return math.log(whole / part) / math.log(trials.rows / rows)


def _watch(trials: Trials, rows: int, enough: Callable[[RoundClock], bool], **params: Any) -> RoundClock:
    clock, sample = RoundClock(enough), trials.sample(rows)
    if not _is_histogram(trials.model):
        return clock.run(trials, trials.variant(**params), sample, monitor=clock.should_stop)

    def observe(loss: Any) -> None:
        """Hook the gradients, with which each round begins."""
        for method in ("gradient", "gradient_hessian"):
            on_call(loss, method, clock.starting)

    model = trials.variant(early_stopping=_stops_early(trials.model, trials.shape), **params)
    if isinstance(model.loss, str):
        on_result(model, "_get_loss", observe)
    else:
        observe(model.loss)
    clock.run(trials, model, sample)
    vars(model).pop(
        "_in_fit", None
    )  # left by a fit that was stopped, it would keep the model from predicting
    return clock


def _preview(
    trials: Trials, rows: int, rate: float, patience: int, give_up: Callable[[int], bool]
) -> tuple[int, bool]:
    model = trials.model
    params = {"learning_rate": rate, "n_iter_no_change": patience}
    # The same gain is asked of the same span.
    params["tol"] = model.tol * rate * patience / (max(model.learning_rate, 1e-6) * model.n_iter_no_change)
    if isinstance(model.validation_fraction, float):  # a few rows would stop it by their noise
        params["validation_fraction"] = max(model.validation_fraction, min(_VALIDATION_ROWS / rows, 0.3))
    clock = _watch(trials, rows, lambda clock: give_up(max(clock.rounds - patience, 1)), **params)
    return max(clock.rounds - patience, 1), not clock.stopped and clock.rounds < _limit(model)


def _probe(trials: Trials) -> Iterator[Work]:
    model, shape, histogram = trials.model, trials.shape, _is_histogram(trials.model)
    stop, rounds = _early_stop(model, shape), _usual_rounds(model, shape)
    portion = TIMING_PORTION if stop and not stop.is_capped else 1
    if shape.features < 500:  # on wide data even the smallest fit is dear, and first calls matter little
        trials.warm_up(**{"max_iter" if histogram else "n_estimators": 1})

    rows = affordable_rows(trials, rounds, 3, _binning_seconds(shape) * histogram)
    scale, rate = (trials.rows / rows) ** _growth(trials, rows), max(model.learning_rate, 1e-6)
    trial_rate = hastened(rate, shape.classes) if histogram else rate

    def curve(clock: RoundClock, share: float = priors.LATE_ROUND_SHARE) -> Curve:
        timed = cheapening_curve(clock, trial_rate, rate, share) if histogram else clock.pace().seconds
        return lambda rounds: scale * timed(rounds)

    def enough(clock: RoundClock) -> bool:
        return trials.budget.spare(portion * curve(clock)(rounds)) <= 0

    with trials.metered() as peak:
        clock = _watch(trials, rows, enough, learning_rate=trial_rate)
    assert trials.last
    growth, last = _growth(trials, trials.rows // 2 + 1), trials.last
    seconds = curve(clock, late_share(last.model, trials.sample(rows), trials.rows) if histogram else 1)
    memory = peak.bytes if histogram and rows >= trials.rows and peak.bytes else None

    def found(rounds: float) -> Work:
        trials.last, trials.last_scale = last, rounds / clock.rounds
        nodes = 2 * _leaves(model, shape) * rounds * weight_vectors(shape.classes) if memory else 0
        peak = memory and memory + _NODE_BYTES * nodes
        return Work(seconds(rounds), growth, seconds(0), rounds, peak_bytes=peak, evidence="rounds")

    yield stop.applied(found(rounds), seconds) if stop else found(rounds)
    for better in predict_stop(trials, stop, partial(_preview, trials), seconds) if stop else ():
        yield better.applied(found(better.rounds), seconds)


BOOSTING = Family(
    "boosting",
    named(*for_both_tasks("GradientBoosting")),
    _exact_cost,
    _exact_memory,
    _probe,
    priors.BOOSTING_GROWTH,
    "n_estimators",
)
HISTOGRAM = Family(
    "histogram",
    named(*for_both_tasks("HistGradientBoosting")),
    _histogram_cost,
    _histogram_memory,
    _probe,
    0.8,
    "max_iter",
    share=0.08,
    threaded=True,
    efficiency=0.4,
)
