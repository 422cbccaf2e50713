"""The general method, for an estimator that we do not know: a ladder of samples."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.optimize import nnls

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.catalogue.family import EAGER_SECONDS
from fptc_tui.predict.families.family import NANOSECOND, Family
from fptc_tui.predict.probing.ladder import Ladder
from fptc_tui.predict.probing.trials import Trials

_TRACED_ROWS = 384  # at half of this, numpy already reuses temporaries as it does at full size


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return (2e6 + 300 * shape.stored * weight_vectors(shape.classes)) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    return shape.bytes + 100 * shape.rows


def pairwise_peak(trials: Trials) -> float:
    """Find the memory of a fit's table of all pairs of rows, or 0."""
    # Tiny fits show that, traced to the byte.
    points, rows = [], _TRACED_ROWS
    for size in (rows // 2, 3 * rows // 4, rows):
        sample = trials.sample(size)
        tracemalloc.start()
        try:
            trials.variant().fit(sample.X, sample.y, **sample.fit_params)
            cached, peak = tracemalloc.get_traced_memory()  # what outlives the model is not the fit's
            points.append((sample.rows, peak - cached))
        except ValueError:
            return 0
        finally:
            tracemalloc.stop()
    sizes, peaks = np.array(points, dtype=float).T
    weights = nnls(np.vander(sizes / rows, 3), peaks)[0]
    # A slight bend is a buffer that doubled, not a square.
    if weights[0] < weights.sum() / 2:
        return 0
    return float(np.polyval(weights, trials.rows / rows))


def _probe(trials: Trials) -> Iterator[Work]:
    trials.budget.eager = EAGER_SECONDS
    ladder = Ladder(trials, priors.UNKNOWN_MODEL_GROWTH, priors.UNKNOWN_MODEL_GROWTH_DOUBT)

    def found(pairs: float = 0) -> Work:
        work, peak = ladder.work(), max(ladder.peak_bytes() or 0, pairs) or None
        return replace(work, evidence=work.evidence.replace("ladder", "general"), peak_bytes=peak)

    for _ in ladder.climb():
        work = found()
        yield replace(work, memory_known=False)
    budget = trials.budget
    cheap = 2 * ladder.seconds(_TRACED_ROWS) < min(max(budget.floor, 0.02 * work.seconds), budget.time_left())
    if (
        trials.rows > 4 * _TRACED_ROWS
        and cheap
        and work.evidence != "measured"
        and (pairs := pairwise_peak(trials))
    ):
        ladder.prior = priors.PAIRWISE_GROWTH
        ladder.refit()
        yield found(pairs)
    else:
        yield ladder.with_measured_memory(work)


GENERAL = Family(
    "general",
    lambda model: True,
    _cost,
    _memory,
    _probe,
    priors.UNKNOWN_MODEL_GROWTH,
    share=0.08,
    threaded=True,
)
