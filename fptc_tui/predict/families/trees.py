"""Decision trees, and what forests and boosting need to know of one tree."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates, tree_seconds
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import Family, for_both_tasks, named
from fptc_tui.predict.probing.ladder import Ladder
from fptc_tui.predict.probing.trials import Trials

IN_BAG = 1 - 1 / math.e


def _amount(setting: Any, whole: int) -> float:
    """Turn a setting into a count. scikit-learn reads an integer as a count and a float as a fraction."""
    return float(setting) if isinstance(setting, Integral) else whole * (1 if setting is None else setting)


def split_features(model: Any, features: int) -> float:
    named = {"sqrt": math.isqrt(features), "log2": int(math.log2(features))}
    setting = model.max_features
    return max(1, min(features, named[setting] if isinstance(setting, str) else _amount(setting, features)))


def depth_limit(model: Any, rows: int) -> float:
    leaves = min(model.max_leaf_nodes or math.inf, rows / _amount(model.min_samples_leaf, rows))
    return min(model.max_depth or math.inf, 1.5 * math.log2(max(leaves, 2)))


def one_tree(model: Any, shape: Shape, rates: Rates) -> float:
    bagged = getattr(model, "bootstrap", False)
    # The calibration's trees see a bootstrap sample.
    rows = _amount(model.max_samples, shape.rows) if bagged else shape.rows / IN_BAG
    features = split_features(model, shape.features)
    if type(model).__name__.startswith("Extra") or getattr(model, "splitter", "") == "random":
        features /= 3  # a random split needs no sort
    return tree_seconds(rates, replace(shape, rows=int(rows)), features, depth_limit(model, shape.rows))


def _node_bytes(shape: Shape) -> int:
    return 64 + 8 * max(shape.classes, 1)


def _usual_nodes(model: Any, shape: Shape) -> float:
    leaves = shape.rows * (0.15 if shape.classes else IN_BAG) / _amount(model.min_samples_leaf, shape.rows)
    return 2 * min(leaves, 2 ** min(depth_limit(model, shape.rows), 60))


def building_bytes(model: Any, shape: Shape, nodes: float | None = None) -> float:
    """Find the memory that a worker holds while it grows one tree."""
    return 50 * shape.rows + (nodes or _usual_nodes(model, shape)) * _node_bytes(shape)


def memory(model: Any, shape: Shape, nodes: float | None = None) -> float:
    nodes = nodes or _usual_nodes(model, shape)
    as_float32 = 8 * shape.stored if shape.sparse else (4 * shape.stored if shape.itemsize != 4 else 0)
    built = getattr(model, "n_estimators", 0) * nodes * _node_bytes(shape)
    return as_float32 + building_bytes(model, shape, nodes) + built


def probe_tree(trials: Trials, repeats: float = 1, **params: Any) -> Iterator[Work]:
    ladder = Ladder(trials, priors.TREE_SAMPLE_GROWTH, run=trials.fitting(**params))
    for work in ladder.climb(repeats):
        top = ladder.rungs[-1]
        tree = getattr(top.model, "estimators_", [top.model])[0].tree_
        nodes = min(
            tree.node_count * (trials.rows / top.rows) ** 0.9,
            2.0 ** min((trials.model.max_depth or 60) + 1, 60),
        )
        yield structs.replace(work, peak_bytes=memory(trials.model, trials.shape, nodes))


TREE = Family(
    "tree",
    named(*for_both_tasks("DecisionTree", "ExtraTree")),
    one_tree,
    memory,
    probe_tree,
    priors.TREE_GROWTH,
    share=0.08,
)
