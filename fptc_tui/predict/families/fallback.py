"""Any other estimator: by its rounds if it counts them in `n_estimators`, else by a ladder of samples."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.optimize import nnls

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.measure.memory import PeakMeter
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families import boosters
from fptc_tui.predict.families.family import NANOSECOND, Family
from fptc_tui.predict.probing.ladder import Ladder, power
from fptc_tui.predict.probing.pacing import two_point_pace
from fptc_tui.predict.probing.trials import Trials

_GROWTH = 1.15
_TRACED_ROWS = 384  # at half of this, numpy already reuses temporaries as it does at full size
_PAIRWISE_GROWTH = 2.2  # filling such a table is square, and solving it cubic
_DEFAULT_ROUNDS = 100


def _counts_rounds(model: Any) -> bool:
    return "n_estimators" in model.get_params(deep=False) or bool(boosters.library_of(model))


def _rounds(model: Any) -> int:
    if boosters.library_of(model):
        return boosters.rounds_of(model)[1]
    return model.get_params(deep=False)["n_estimators"] or _DEFAULT_ROUNDS


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return (2e6 + 300 * shape.stored * weight_vectors(shape.classes)) * NANOSECOND * rates.slowness


def _ensemble_cost(model: Any, shape: Shape, rates: Rates) -> float:
    trees = _rounds(model) * weight_vectors(shape.classes)
    return trees * (1e6 + 3 * shape.stored) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    return shape.bytes + 100 * shape.rows


def pairwise_peak(trials: Trials) -> float:
    """0 unless the fit makes a table of all pairs of rows. Traced to the byte, tiny fits show that."""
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
    # Nothing is known of this estimator, so its own curve counts for more than the usual one.
    ladder, meter, peaks = Ladder(trials, _GROWTH, trust=0.7), PeakMeter(), []
    for work in ladder.climb():
        rows = ladder.rungs[-1].rows
        # Small peaks drown in the allocator's own doings.
        if (peak := meter.peak() - trials.shape.bytes * (rows / trials.rows) * (rows < trials.rows)) > 4e6:
            peaks.append((rows, peak))
        memory = (
            peaks[-1][1] * (trials.rows / peaks[-1][0]) ** max(1, power(peaks, 1, 0.8)) if peaks else None
        )
        work = replace(work, evidence="general" if rows < trials.rows else work.evidence, peak_bytes=memory)
        yield work
    cheap = 2 * ladder.seconds(_TRACED_ROWS) < min(
        max(trials.budget.floor, 0.02 * work.seconds), trials.budget.time_left()
    )
    if trials.rows > 4 * _TRACED_ROWS and cheap and (pairs := pairwise_peak(trials)):
        growth = max(ladder.growth, _PAIRWISE_GROWTH)
        seconds = ladder.seconds(rows) * (trials.rows / rows) ** growth
        yield replace(work, seconds=seconds, growth=growth, peak_bytes=max(pairs, memory or 0))


def _probe_ensemble(trials: Trials) -> Iterator[Work]:
    if boosters.library_of(trials.model):
        yield from boosters.probe(trials)
        return
    rounds = _rounds(trials.model)
    trials.warm_up(n_estimators=1)
    pace = two_point_pace(trials, "n_estimators", rounds)
    assert trials.last
    trials.last_scale = rounds / _rounds(trials.last.model)
    # scikit-learn's members cost alike, whereas another library's may shrink once the data is learned.
    evidence = "rounds" if type(trials.model).__module__.startswith("sklearn.") else "ensemble"
    yield Work(pace.seconds(rounds), 1.0, pace.setup, rounds, evidence=evidence)


GENERAL = Family("general", lambda model: True, _cost, _memory, _probe, _GROWTH, share=0.08, threaded=True)
ENSEMBLE = Family(
    "ensemble",
    _counts_rounds,
    _ensemble_cost,
    _memory,
    _probe_ensemble,
    1.0,
    "n_estimators",
    share=0.08,
    threaded=True,
)
