"""Linear models with full-batch solvers: lbfgs and the Newton methods, and liblinear."""

from collections.abc import Iterator
from typing import Any

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.family import NANOSECOND, Family
from fptc_tui.predict.finding import Finding, max_iter_warnings
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.ladder import Ladder
from fptc_tui.predict.rounds import converging

_LIBLINEAR_GROWTH = 1.2


def _smooth_cost(model: Any, shape: Shape, rates: Rates) -> float:
    vectors = weight_vectors(shape.classes)
    iteration = 200_000 + shape.stored * (1 + vectors) / 2 + 60 * shape.rows * vectors
    return min(model.max_iter, 60) * iteration * NANOSECOND * rates.slowness


def _smooth_memory(model: Any, shape: Shape) -> float:
    vectors = weight_vectors(shape.classes)
    hessian = (shape.features * vectors) ** 2 * 24 + shape.bytes if model.solver == "newton-cholesky" else 0
    return hessian + vectors * (48 * shape.rows + 240 * shape.features)


def _liblinear_cost(model: Any, shape: Shape, rates: Rates) -> float:
    passes = 150 * min(model.C, 1e4) ** 0.25 * weight_vectors(shape.classes)
    return (1e6 + passes * (shape.stored + 5 * shape.rows) * 2) * NANOSECOND * rates.slowness


def _liblinear_memory(model: Any, shape: Shape) -> float:
    """It copies the data as 16-byte pairs of index and value."""
    return 16 * shape.stored + 120 * shape.rows


def _probe_liblinear(lab: Lab) -> Iterator[Finding]:
    # `auto` picks by the shape, and a small sample must not get the other solver.
    params = {}
    if getattr(lab.model, "dual", None) == "auto" and lab.rows >= lab.shape.features:
        hinge = lab.model.loss in ("hinge", "epsilon_insensitive")
        params = {"dual": hinge or getattr(lab.model, "multi_class", "") == "crammer_singer"}
    ladder = Ladder(lab, _LIBLINEAR_GROWTH, trust=0.3, **params)
    for finding in ladder.climb():
        capped = ladder.trials[-1].iterations >= lab.model.max_iter
        yield finding.warned(*max_iter_warnings(lab.model.max_iter, capped))


SMOOTH = Family(
    "lbfgs",
    _smooth_cost,
    _smooth_memory,
    lambda lab: converging(lab, 0.1),
    1.1,
    "max_iter",
    0.08,
    threaded=True,
)
LIBLINEAR = Family(
    "liblinear", _liblinear_cost, _liblinear_memory, _probe_liblinear, _LIBLINEAR_GROWTH, share=0.08
)
