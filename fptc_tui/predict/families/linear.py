"""Linear models with full-batch solvers: lbfgs and the Newton methods, and liblinear."""

from collections.abc import Iterator
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, named, solved_by
from fptc_tui.predict.probing.converging import Iterations, converging
from fptc_tui.predict.probing.ladder import Ladder
from fptc_tui.predict.probing.pacing import max_iter_warnings
from fptc_tui.predict.probing.trials import Trials

_ITERATIONS = Iterations(drift=0.0, usual=60)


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
    """Find its memory. It copies the data as 16-byte pairs of index and value."""
    return 16 * shape.stored + 120 * shape.rows


def _probe_liblinear(trials: Trials) -> Iterator[Work]:
    # `auto` picks by the shape, and a small sample must not get the other solver.
    params = {}
    if getattr(trials.model, "dual", None) == "auto" and trials.rows >= trials.shape.features:
        hinge = trials.model.loss in ("hinge", "epsilon_insensitive")
        params = {"dual": hinge or getattr(trials.model, "multi_class", "") == "crammer_singer"}
    ladder = Ladder(trials, priors.LIBLINEAR_GROWTH, run=trials.fitting(**params))
    for work in ladder.climb():
        capped = ladder.rungs[-1].iterations >= trials.model.max_iter
        yield work.warned(*max_iter_warnings(trials.model.max_iter, capped))


SMOOTH = Family(
    "lbfgs",
    solved_by("lbfgs", "newton-cg", "newton-cholesky"),
    _smooth_cost,
    _smooth_memory,
    lambda trials: converging(trials, _ITERATIONS),
    1.1,
    "max_iter",
    0.08,
    threaded=True,
)
LIBLINEAR = Family(
    "liblinear",
    lambda model: named("LinearSVC", "LinearSVR")(model) or solved_by("liblinear")(model),
    _liblinear_cost,
    _liblinear_memory,
    _probe_liblinear,
    priors.LIBLINEAR_GROWTH,
    share=0.08,
)
