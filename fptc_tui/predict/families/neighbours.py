"""Nearest neighbours. A fit builds a search tree, or by brute force only checks the data."""

import math
from collections.abc import Iterator
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, for_both_tasks, named
from fptc_tui.predict.probing.ladder import Ladder
from fptc_tui.predict.probing.trials import Trials

_WIDEST_FOR_A_TREE = 15
_STEMS = "KNeighbors", "RadiusNeighbors"


def _builds_tree(model: Any, shape: Shape) -> bool:
    if shape.sparse or model.algorithm == "brute":
        return False
    return model.algorithm != "auto" or shape.features <= _WIDEST_FOR_A_TREE


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    levels = math.log2(max(shape.rows / model.leaf_size, 2)) if _builds_tree(model, shape) else 0
    return (1e6 + shape.stored * (1 + 12 * levels) + 100 * shape.rows) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    tree = (
        shape.stored * (32 / model.leaf_size + (8 if shape.itemsize != 8 else 0))
        if _builds_tree(model, shape)
        else 0
    )
    return tree + 24 * shape.rows


def _probe(trials: Trials) -> Iterator[Work]:
    tree = _builds_tree(trials.model, trials.shape)
    ladder = Ladder(trials, priors.NEIGHBOUR_TREE_GROWTH if tree else 1.0, doubt=0.1)
    for work in ladder.climb():
        trials.last_scale = (trials.rows / ladder.rungs[-1].rows) ** (0.5 if tree else 1)
        yield work


NEIGHBOURS = Family(
    "neighbours",
    named("NearestNeighbors", *for_both_tasks(*_STEMS), *(f"{stem}Transformer" for stem in _STEMS)),
    _cost,
    _memory,
    _probe,
    priors.NEIGHBOUR_TREE_GROWTH,
    threaded=True,
    seldom_threaded=True,
)
