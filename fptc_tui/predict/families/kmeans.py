"""k-means: restarts, each of a seeding and Lloyd's iterations."""

import math
from collections.abc import Iterator
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, named
from fptc_tui.predict.probing.converging import Iterations, converging
from fptc_tui.predict.probing.trials import Trials

_MANY_RESTARTS = 10


def _restarts(model: Any) -> int:
    if hasattr(model.init, "__len__") and not isinstance(model.init, str):
        return 1
    return (1 if model.init == "k-means++" else 10) if model.n_init == "auto" else model.n_init


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    clusters = model.n_clusters
    iterations = min(model.max_iter, 2 * shape.rows**priors.KMEANS_ITERATION_GROWTH)
    lloyd = iterations * shape.rows * clusters * (1 + 0.05 * shape.stored_per_row)
    seeding = clusters * (300_000 + shape.stored + 10 * shape.rows * (2 + math.log(clusters)))
    return _restarts(model) * (lloyd + seeding) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    """Count a centred copy of the data, and a second one while its variance is taken."""
    bounds = shape.rows * model.n_clusters * shape.itemsize if model.algorithm == "elkan" else 0
    return shape.bytes * model.copy_x + max(
        (shape.bytes if not shape.sparse else 0), bounds + 150 * shape.rows
    )


def _probe(trials: Trials) -> Iterator[Work]:
    restarts = _restarts(trials.model)
    if restarts < _MANY_RESTARTS or trials.prior / restarts > trials.budget.time_left() / 3:
        yield from converging(trials, Iterations(priors.KMEANS_ITERATION_GROWTH), restarts, n_init=1)
        return
    # One whole restart is a small part of the fit, and far surer than any sample.
    trials.warm_up(2 * trials.model.n_clusters, n_init=1, max_iter=1)
    one = trials.fit(trials.rows, n_init=1)
    yield Work(
        restarts * one.seconds, 1 + priors.KMEANS_ITERATION_GROWTH, rounds=one.iterations, evidence="rounds"
    )


KMEANS = Family(
    "kmeans",
    named("KMeans"),
    _cost,
    _memory,
    _probe,
    1 + priors.KMEANS_ITERATION_GROWTH,
    "max_iter",
    0.08,
    threaded=True,
    efficiency=0.6,
)
