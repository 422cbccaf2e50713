"""Gradient boosting, exact and by histograms."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fptc_tui.analysis.cost_model import Rates, tree_seconds
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.families.trees import depth_limit, split_features
from fptc_tui.predict.family import NANOSECOND, Family
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.rounds import Stopwatch, affordable_rows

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


def _histogram_cost(model: Any, shape: Shape, rates: Rates) -> float:
    leaves, cells = _leaves(model, shape), shape.rows * shape.features
    tree = cells * math.log2(leaves) * 0.5 + leaves * (150_000 + 8 * model.max_bins * shape.features)
    trees = _usual_rounds(model, shape) * weight_vectors(shape.classes)
    return (60 * cells + trees * tree) * NANOSECOND * rates.slowness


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


def _growth(lab: Lab, rows: int) -> float:
    """From a sample to all rows. Much of a histogram's cost is its bins', which more rows do not add to."""
    if not _is_histogram(lab.model) or rows >= lab.rows:
        return _GROWTH
    fixed = lab.variant(early_stopping=False)
    part, whole = (_histogram_cost(fixed, replace(lab.shape, rows=n), lab.rates) for n in (rows, lab.rows))
    return math.log(whole / part) / math.log(lab.rows / rows)


def _watch(lab: Lab, watch: Stopwatch) -> Stopwatch:
    if _is_histogram(lab.model):
        return watch.run(lab.variant(verbose=2, early_stopping=_stops_early(lab.model, lab.shape)))
    return watch.run(lab.variant(verbose=0), monitor=watch.tick)


def _probe(lab: Lab) -> Iterator[Finding]:
    model, limit, rounds = lab.model, _limit(lab.model), _usual_rounds(lab.model, lab.shape)
    # Far below the limit, the stop decides the time, and half of the allowance goes to finding it.
    stop_matters = _stops_early(model, lab.shape) and limit > 1.3 * rounds
    held_back = 0.5 if stop_matters else 1.0
    if lab.shape.features < 500:  # on wide data even the smallest fit is dear, and first calls matter little
        lab.warm_up(**{"max_iter" if _is_histogram(model) else "n_estimators": 1})

    def enough(watch: Stopwatch) -> bool:
        return lab.spare(held_back * watch.pace().seconds(rounds)) <= 0

    rows = affordable_rows(lab, rounds, 3)
    timed = _watch(lab, Stopwatch(lab, rows, _growth(lab, rows), enough))
    pace, growth = timed.pace(), _growth(lab, lab.rows // 2 + 1)

    def found(rounds: float, kind: str, rounds_seen: int) -> Finding:
        return Finding(
            pace.seconds(rounds), kind, growth, pace.setup, rounds, trial_scale=rounds / rounds_seen
        )

    yield found(rounds, "converging" if stop_matters else "rounds", timed.rounds)
    if stop_matters:
        rows = min(lab.rows, max(400, lab.rows // 16))
        small = _watch(lab, Stopwatch(lab, rows, 1, lambda _: lab.spare(pace.seconds(rounds)) <= 0))
        learning = max(small.rounds - model.n_iter_no_change, 1) * (lab.rows / rows) ** _ROUNDS_GROWTH
        seen = min(limit, model.n_iter_no_change + learning)
        # A small sample's stop is noisy, so it is averaged with the usual one.
        likely = math.sqrt(seen * rounds) if small.finished or seen > rounds else rounds
        yield found(likely, "converging", small.rounds)


BOOSTING = Family("boosting", _exact_cost, _exact_memory, _probe, _GROWTH, "n_estimators")
HISTOGRAM = Family(
    "histogram", _histogram_cost, _histogram_memory, _probe, 0.8, "max_iter", share=0.08, threaded=True
)
