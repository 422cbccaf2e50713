"""Gradient boosting, exact and by histograms."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fptc_tui.analysis.cost_model import Rates, tree_seconds
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.boosters import cheapening
from fptc_tui.predict.families.family import NANOSECOND, Family, for_both_tasks, named
from fptc_tui.predict.families.trees import depth_limit, split_features
from fptc_tui.predict.probing.pacing import affordable_rows
from fptc_tui.predict.probing.rounds import RoundClock, on_call, on_result
from fptc_tui.predict.probing.trials import Trials

_GROWTH = 1.07
_ROUNDS_GROWTH = 0.3  # more rows put off overfitting, and so the early stop
_HISTOGRAM_BIN_BYTES = 20


def _is_histogram(model: Any) -> bool:
    return hasattr(model, "max_bins")


def _limit(model: Any) -> int:
    return model.max_iter if _is_histogram(model) else model.n_estimators


def _stops_early(model: Any, shape: Shape) -> bool:
    if not _is_histogram(model):
        return model.n_iter_no_change is not None
    return shape.rows > 10_000 if model.early_stopping == "auto" else bool(model.early_stopping)


def _usual_rounds(model: Any, shape: Shape) -> float:
    """The loss flattens after some ten times 1/learning_rate rounds, and later for shallow trees."""
    if not _stops_early(model, shape):
        return _limit(model)
    flat = (10 if _is_histogram(model) else 14) / max(model.learning_rate, 1e-6)
    return min(_limit(model), model.n_iter_no_change + flat * (shape.rows / 20_000) ** _ROUNDS_GROWTH)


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
    return 60 * shape.rows * shape.features * NANOSECOND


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
    cells = shape.rows * shape.features
    copies = (shape.itemsize != 8) + _stops_early(model, shape)
    histograms = _leaves(model, shape) * shape.features * (model.max_bins + 1) * _HISTOGRAM_BIN_BYTES
    return cells * (8 * copies + 1) + histograms + shape.rows * (40 + 16 * weight_vectors(shape.classes))


def _growth(trials: Trials, rows: int) -> float:
    """From a sample to all rows. Much of a histogram's cost is its bins', which more rows do not add to."""
    if not _is_histogram(trials.model) or rows >= trials.rows:
        return _GROWTH
    fixed = trials.variant(early_stopping=False)
    part, whole = (
        _histogram_cost(fixed, replace(trials.shape, rows=n), trials.machine.rates)
        for n in (rows, trials.rows)
    )
    return math.log(whole / part) / math.log(trials.rows / rows)


def _watch(trials: Trials, rows: int, enough: Callable[[RoundClock], bool]) -> RoundClock:
    clock, sample = RoundClock(enough), trials.sample(rows)
    if not _is_histogram(trials.model):
        return clock.run(trials, trials.variant(), sample, monitor=clock.should_stop)

    def observe(loss: Any) -> None:
        """Each round begins with the gradients."""
        for method in ("gradient", "gradient_hessian"):
            on_call(loss, method, clock.starting)

    model = trials.variant(early_stopping=_stops_early(trials.model, trials.shape))
    if isinstance(model.loss, str):
        on_result(model, "_get_loss", observe)
    else:
        observe(model.loss)
    clock.run(trials, model, sample)
    vars(model).pop(
        "_in_fit", None
    )  # left by a fit that was stopped, it would keep the model from predicting
    return clock


def _probe(trials: Trials) -> Iterator[Work]:
    model, limit, rounds = trials.model, _limit(trials.model), _usual_rounds(trials.model, trials.shape)
    # Far below the limit, the stop decides the time, and half of the allowance goes to work it.
    stop_matters = _stops_early(model, trials.shape) and limit > 1.3 * rounds
    held_back = 0.5 if stop_matters else 1.0
    if (
        trials.shape.features < 500
    ):  # on wide data even the smallest fit is dear, and first calls matter little
        trials.warm_up(**{"max_iter" if _is_histogram(model) else "n_estimators": 1})

    rows = affordable_rows(trials, rounds, 3, _binning_seconds(trials.shape) * _is_histogram(model))
    scale, spare = (trials.rows / rows) ** _growth(trials, rows), trials.budget.spare
    timed = _watch(trials, rows, lambda clock: spare(held_back * scale * clock.pace().seconds(rounds)) <= 0)
    pace, growth = timed.pace().times(scale), _growth(trials, trials.rows // 2 + 1)

    def found(rounds: float, evidence: str, rounds_seen: int) -> Work:
        trials.last_scale = rounds / rounds_seen
        later = cheapening(model.learning_rate, timed.rounds, rounds) if _is_histogram(model) else 1
        return Work(pace.seconds(rounds * later), growth, pace.setup, rounds, evidence=evidence)

    yield found(rounds, "converging" if stop_matters else "rounds", timed.rounds)
    if stop_matters:
        rows = min(trials.rows, max(400, trials.rows // 16))
        small = _watch(trials, rows, lambda _: spare(pace.seconds(rounds)) <= 0)
        learning = max(small.rounds - model.n_iter_no_change, 1) * (trials.rows / rows) ** _ROUNDS_GROWTH
        seen = min(limit, model.n_iter_no_change + learning)
        # A small sample's stop is noisy, so it is averaged with the usual one.
        likely = math.sqrt(seen * rounds) if not small.stopped or seen > rounds else rounds
        yield found(likely, "converging", small.rounds)


BOOSTING = Family(
    "boosting",
    named(*for_both_tasks("GradientBoosting")),
    _exact_cost,
    _exact_memory,
    _probe,
    _GROWTH,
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
)
