"""Kernel machines. Their time goes into kernel values: about one column of them for each support vector."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, named
from fptc_tui.predict.probing.ladder import Ladder, power
from fptc_tui.predict.probing.pacing import unbounded_warning
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trial, Trials
from fptc_tui.warning import CodedWarning

_CACHED_BYTES = 8e6
_PAST_CACHES_BYTES = 64e6
_FEWEST_TIMED_CELLS, _CELLS_PER_SECOND = 50e6, 1e8
_WITH_PROBABILITY = 5.0  # the fit, five more on four fifths of the rows, and their predictions
_CACHE_GROWTH = 1.7  # the support vectors grow a little more slowly than the rows
_MOST_ABOVE_VECTORS = 0.15  # by which the power may exceed that of rows × support vectors
_USUAL_STEPS = 2  # of the solver, for each row
_ENDLESS_ITERATIONS = 30_000_000  # a usual fit takes a few for each row


def _usual_vectors(shape: Shape) -> float:
    return shape.rows * (0.35 if shape.classes else 0.85)


def _refits(model: Any) -> float:
    return _WITH_PROBABILITY if getattr(model, "probability", False) is True else 1


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    values = shape.rows * _usual_vectors(shape) * _refits(model)
    return (
        (1e6 + values * (40 + shape.stored_per_row * (3 if shape.sparse else 0.6)))
        * NANOSECOND
        * rates.slowness
    )


def _kernel_bytes(shape: Shape, vectors: float) -> float:
    """Find the kernel's size for the largest problem, as classes are fitted in pairs."""
    return 4 * shape.rows * vectors * (2 / max(shape.classes, 2)) ** 2


def _memory(model: Any, shape: Shape, vectors: float | None = None) -> float:
    vectors = _usual_vectors(shape) if vectors is None else vectors
    cache = min(model.cache_size * 2**20, _kernel_bytes(shape, vectors))
    copy = 16 * shape.stored if shape.sparse else (8 * shape.stored if shape.itemsize != 8 else 0)
    return copy + 200 * shape.rows + max(cache, 8 * vectors * shape.stored_per_row)


def _value_seconds(trials: Trials, rows: float, cells: float) -> float:
    """Time a kernel value among this many rows. Each of the first iterations computes two columns."""
    sample = trials.sample(rows)
    count = math.ceil(cells / (sample.rows * trials.shape.stored_per_row * max(trials.shape.classes - 1, 1)))
    count = min(max(count, 8), sample.rows // (10 * max(trials.shape.classes, 1)) + 2)
    plain = {"cache_size": 1} | ({"probability": False} if _refits(trials.model) > 1 else {})
    one, more = (trials.time(trials.variant(max_iter=limit, **plain), sample) for limit in (1, 1 + count))
    return max(more.seconds - one.seconds, 1e-9) / (max(more.iterations - 1, 1) * sample.rows)


def _cache_penalty(trials: Trials, sampled: int, seconds: float) -> float:
    """Find how much slower all rows are, in about that many seconds."""
    # A sample fits in the processor's cache, where the whole data does not.
    rows, last = trials.rows * min(1, _PAST_CACHES_BYTES / trials.shape.bytes), trials.last
    cells = max(seconds * _CELLS_PER_SECOND, _FEWEST_TIMED_CELLS)
    small, large = _value_seconds(trials, sampled, cells), _value_seconds(trials, rows, cells)
    trials.last = last
    return min(max(large / small, 1), 3)


class _KernelLadder(Ladder):
    """The support vectors can be counted without noise, so they set the power that is expected."""

    cache_growth = 0  # `_cache_penalty` measures it

    def _vector_power(self, trust: float) -> float:
        counts = [(trial.rows, len(trial.model.support_)) for trial in self.rungs]
        return min(power(counts[-2:], 0.9, trust), 1)

    @property
    def vector_growth(self) -> float:
        return self._vector_power(trust=0.7)

    @property
    def power_spread(self) -> float:
        """The doubt that is added where the vectors grow more slowly than the time is taken to."""
        beyond = math.log(max(self._trials.rows / self.rungs[-1].rows, 1))
        return max(self.prior - 1 - self._vector_power(trust=1), 0) * beyond

    def refit(self) -> None:
        usual = (priors.SVM_GROWTH + 1 + self.vector_growth) / 2
        self.prior = min(usual, 1 + self._vector_power(trust=1) + _MOST_ABOVE_VECTORS)
        super().refit()


def _steps(trial: Trial) -> float:
    """Count its solver's steps. With more than two classes, each row is in that many problems less one."""
    return float(np.sum(trial.model.n_iter_)) / max(len(getattr(trial.model, "classes_", ())) - 1, 1)


def _probe(trials: Trials) -> Iterator[Work]:
    model, outgrows_cache = trials.model, trials.shape.bytes > _CACHED_BYTES
    # On a sample, the many small fits behind `probability` are nearly all overhead.
    params: dict[str, Any] = {"probability": False} if _refits(model) > 1 else {}
    endless = max(_ENDLESS_ITERATIONS, 100 * trials.rows)
    params |= {"max_iter": min(endless, 2**31 - 1)} if model.max_iter < 0 else {}

    def run(sample: Sample) -> Trial:
        # The cache must hold as small a part of a sample's support vectors as of the whole fit's.
        cache = model.cache_size * (sample.rows / trials.rows) ** _CACHE_GROWTH
        return trials.time(trials.variant(cache_size=cache, **params), sample)

    ladder = _KernelLadder(trials, priors.SVM_GROWTH, 0.08, run=run)
    for work in ladder.climb(_refits(model), portion=0.85 if outgrows_cache else 1):
        top = ladder.rungs[-1]
        if top.iterations >= params.get("max_iter", math.inf):
            yield Work(top.seconds, complete=False).warned(unbounded_warning(model, top.seconds))
            return
        scale = (trials.rows / top.rows) ** ladder.vector_growth
        vectors, warnings = len(top.model.support_) * scale, []
        if work.evidence == "ladder" or _refits(model) > 1:
            work = replace(work.times(_refits(model)), evidence="kernel")
        # Few steps for each row mean that kernel values rule the time. With many, the solver's luck does.
        steps = _steps(top) / (_USUAL_STEPS * top.rows) if top.rows < trials.rows else 1
        work = work.widened(min(priors.SVM_STEPS_SPREAD * math.log(max(steps, 1)), priors.MOST_STEPS_SPREAD))
        work = work.widened(ladder.power_spread)
        if work.seconds > 60 and trials.rows > 20_000:
            warnings.append(
                CodedWarning(
                    "quadratic",
                    "A kernel machine's time grows with the square of the rows. "
                    "LinearSVC, or Nystroem before a linear model, would be far quicker.",
                )
            )
        memory = _memory(trials.model, trials.shape, vectors)
        trials.last_scale = scale
        work = replace(work, peak_bytes=memory).warned(*warnings)
        yield work
    if outgrows_cache and 3 * top.rows < trials.rows and work.seconds > 1 and trials.budget.time_left() > 0.3:
        penalty = _cache_penalty(trials, top.rows, trials.budget.spare(work.seconds))
        # Once the solver has shrunk its problem, what is left of it may fit the caches again.
        yield replace(work.times(penalty), least=penalty**-0.5)


KERNEL = Family(
    "kernel",
    named("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"),
    _cost,
    _memory,
    _probe,
    priors.SVM_GROWTH,
    share=0.08,
)
