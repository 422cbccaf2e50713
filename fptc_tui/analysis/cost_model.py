"""The corrected cost model: a host's rates from its calibration, and a fit's seconds from its shape."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fptc_store import Calibration, Timing
from fptc_tui.analysis.constants import FITTED, Constants
from fptc_tui.analysis.formulas import corrected
from fptc_tui.analysis.rough_cost import SECONDS_PER_TREE, SECONDS_PER_UNIT

if TYPE_CHECKING:
    from fptc_tui.data.shape import Shape

# sag took from 20 to 10,000 epochs on real data, and a shape cannot tell which: so, their middle.
TYPICAL_EPOCHS = 450
_LEAST_DENSITY = 0.003  # of the data that the constants were fitted on


@dataclass(frozen=True)
class Rates:
    """Seconds for each unit of the corrected formulas, and for setting up a tree."""

    tree_unit: float = SECONDS_PER_UNIT["forest"]
    tree_fixed: float = SECONDS_PER_TREE
    sag_unit: float = SECONDS_PER_UNIT["logreg"]

    @property
    def fixed_only(self) -> Rates:
        """Leaves the costs that do not follow the data."""
        return replace(self, tree_unit=0)

    @property
    def slowness(self) -> float:
        """Return its time over the reference core's, for the families that have no calibration."""
        return math.sqrt(self.tree_unit * self.sag_unit / math.prod(SECONDS_PER_UNIT.values()))


def _fixed_and_unit(model: str, timings: list[Timing]) -> tuple[float, float]:
    """Fit a fixed and a unit cost to the relative error, so that small fits count as much as large."""
    import numpy as np
    from scipy.optimize import nnls  # slow to import, and most screens do without

    terms = [
        (t.count if model == "forest" else 1, corrected(model, t.rows, t.features, 2, t.count))
        for t in timings
    ]
    relative = np.array(terms) / np.array([[t.seconds] for t in timings])
    norms = np.linalg.norm(relative, axis=0)
    fixed, unit = nnls(relative / norms, np.ones(len(timings)))[0] / norms
    return float(fixed), float(unit)


def fit_rates(calibrations: Iterable[tuple[Calibration, list[Timing]]]) -> Rates | None:
    """Fit the rates from all of a host's calibrations. A model with none runs at the other's pace."""
    measured: dict[str, list[Timing]] = {}
    for run, timings in calibrations:
        measured.setdefault(run.model, []).extend(t for t in timings if t.seconds and t.count and t.rows > 1)
    fits = {model: _fixed_and_unit(model, found) for model, found in measured.items() if len(found) > 1}
    paces = {model: unit / SECONDS_PER_UNIT[model] for model, (_, unit) in fits.items() if unit > 0}
    if not paces:
        return None
    other = next(iter(paces.values()))
    return Rates(
        SECONDS_PER_UNIT["forest"] * paces.get("forest", other),
        fits["forest"][0] if "forest" in paces else SECONDS_PER_TREE * other,
        SECONDS_PER_UNIT["logreg"] * paces.get("logreg", other),
    )


def tree_seconds(rates: Rates, shape: Shape, split_features: float, max_depth: float = math.inf) -> float:
    """Price one tree. Each level sorts every row by each feature that a split looks at."""
    rows = max(shape.rows, 2)
    levels = min(math.log2(rows), max_depth / 1.5)  # unlimited trees are that much deeper than balanced ones
    per_value = math.log2(rows) + 0.3 * max(shape.classes - 2, 0)
    stored = math.sqrt(shape.density) if shape.sparse else 1
    return rates.tree_fixed + rates.tree_unit * rows * split_features * levels * per_value * stored


def epoch_seconds(rates: Rates, shape: Shape) -> float:
    return rates.sag_unit * corrected("logreg", shape.rows, round(shape.stored_per_row), shape.classes, 1)


def column_terms(family: str, shape: Shape) -> tuple[float, float, float] | None:
    """Return the terms that the columns add to a cost."""
    # Columns with few values sort quickly, and nearly constant ones split lopsidedly, into deep trees.
    if family != "forest" or shape.variety is None:
        return None
    return 1, shape.variety, math.log(max(shape.density, _LEAST_DENSITY))


def on_real_data(family: str, shape: Shape, fitted: Constants = FITTED) -> float:
    """Return the factor from the calibration's cost to that on real data."""
    # The calibration's data is noise, on which trees grow deep and no column is cheap.
    if terms := column_terms(family, shape):
        return math.exp(sum(term * weight for term, weight in zip(terms, fitted.columns, strict=True)))
    return fitted.scale.get(family, 1.0)


def evidence(family: str, shape: Shape) -> str:
    """Return the kind of evidence that a shape is, which sets the interval's width."""
    if family == "general":  # one formula stands for every estimator with no family
        return "guess"
    return "columns" if column_terms(family, shape) else "model"


def study_seconds(rates: Rates, model: str, shape: Shape, count: float) -> float:
    """Price one of the paper's two models, given its trees or its epochs."""
    if model == "logreg":
        return count * epoch_seconds(rates, shape)
    work = replace(rates, tree_unit=rates.tree_unit * on_real_data("forest", shape))
    return count * tree_seconds(work, shape, math.isqrt(shape.features))
