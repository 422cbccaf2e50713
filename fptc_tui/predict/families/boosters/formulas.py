"""A booster's seconds and memory from the shape alone, on two threads of the reference host."""

import math
from dataclasses import dataclass, replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.families.boosters.settings import BoosterSettings
from fptc_tui.predict.families.family import NANOSECOND
from fptc_tui.predict.families.late_rounds import cheapening

_ROWS_PER_LEAF = 15
_CATEGORY_BYTES = 300  # for each row of such a column: CatBoost's running means of it and its combinations


@dataclass(frozen=True)
class _Prices:
    """The costs of a round's parts."""

    # Fitted on the first rounds of default fits on thirteen tables, dense and sparse.

    setup: tuple[float, ...]  # nanoseconds for a stored cell, a cell off its column's usual value, a column
    tree: tuple[float, ...]  # for a leaf, a row, those two kinds of cell at each level, a leaf's bin
    memory: tuple[float, ...]  # bytes in any case, and for a stored cell, a gradient, a leaf's bin, a column
    leaf_bytes: float  # in the model


_PRICES = {
    "lightgbm": _Prices((27, 92, 4500), (7600, 1, 0.04, 0.75, 0.1), (1.6e6, 12, 19, 1, 500), 400),
    "xgboost": _Prices((37, 79, 1700), (4000, 1, 0.045, 0.55, 0.2), (8e6, 5, 11, 2, 1000), 280),
    "catboost": _Prices((18, 64, 10_000), (2600, 7, 0.01, 1.2, 1.6), (20e6, 4.7, 78, 5, 1700), 30),
}


def _weighed(prices: tuple[float, ...], *amounts: float) -> float:
    return sum(price * amount for price, amount in zip(prices, amounts, strict=True))


def _telling_cells(shape: Shape) -> float:
    return shape.rows * shape.features * shape.density


def _leaves(settings: BoosterSettings, shape: Shape) -> float:
    most = settings.leaves if settings.library == "catboost" else shape.rows / _ROWS_PER_LEAF
    return max(min(settings.leaves, most), 2)


def _bins(settings: BoosterSettings, shape: Shape) -> float:
    """Count the bins of all columns. One with few values fills few."""
    most = int(settings["bins"]) * (1 if shape.variety is None else shape.variety**2)
    return shape.features * max(min(most, shape.rows * shape.density), 2)


def round_seconds(settings: BoosterSettings, shape: Shape) -> float:
    """Price an early round."""
    leaves, columns = _leaves(settings, shape), min(float(settings["columns"]), 1)
    levels = math.log2(leaves) * columns
    amounts = shape.stored * levels, _telling_cells(shape) * levels, leaves * _bins(settings, shape) * columns
    tree = _weighed(_PRICES[settings.library].tree, leaves, shape.rows, *amounts)
    return weight_vectors(shape.classes) * tree * NANOSECOND


def seconds(settings: BoosterSettings, shape: Shape, rounds: float | None = None) -> float:
    """Price that many rounds, or with None all that it may run."""
    setup = _weighed(_PRICES[settings.library].setup, shape.stored, _telling_cells(shape), shape.features)
    rounds = settings.rounds if rounds is None else rounds
    if settings.is_dart:
        rounds *= 1 + priors.DROPPED_TREE_SHARE * (
            min(rounds / 40, 25) if settings.library == "lightgbm" else rounds
        )
    elif settings.grows_lopsided and rounds:
        rounds *= cheapening(settings.rate, rounds)
    return setup * NANOSECOND + rounds * round_seconds(settings, shape)


def growth(settings: BoosterSettings, shape: Shape) -> float:
    """Return the power of the rows. More rows add nothing to the cost of the bins."""
    more = replace(shape, rows=4 * shape.rows)
    return max(math.log(seconds(settings, more) / seconds(settings, shape), 4), 0.1)


def model_bytes(settings: BoosterSettings, shape: Shape, rounds: float) -> float:
    leaves = max(rounds, 0) * weight_vectors(shape.classes) * _leaves(settings, shape)
    return leaves * _PRICES[settings.library].leaf_bytes


def memory(settings: BoosterSettings, shape: Shape, rounds: float | None = None) -> float:
    vectors = weight_vectors(shape.classes)
    # CatBoost grows one tree for all classes, and the others one for each in turn.
    bins = (
        _leaves(settings, shape) * _bins(settings, shape) * (vectors if settings.library == "catboost" else 1)
    )
    fitting = _weighed(
        _PRICES[settings.library].memory, 1, shape.stored, shape.rows * vectors, bins, shape.features
    )
    if settings.library == "catboost" and (categories := settings.given.get("cat_features")) is not None:
        fitting += _CATEGORY_BYTES * shape.rows * len(categories)
    return fitting + model_bytes(settings, shape, settings.rounds if rounds is None else rounds)
