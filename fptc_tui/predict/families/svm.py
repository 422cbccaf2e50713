"""Kernel machines. Their time goes into kernel values: about one column of them for each support vector."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.family import NANOSECOND, Family
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab, row_count
from fptc_tui.predict.ladder import Ladder, power

_GROWTH = 2.0
_CACHED_BYTES = 8e6
_PAST_CACHES_BYTES = 64e6
_TIMED_CELLS = 20e6


def _usual_vectors(shape: Shape) -> float:
    return shape.rows * (0.35 if shape.classes else 0.85)


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    refits = 5 if getattr(model, "probability", False) is True else 1
    values = shape.rows * _usual_vectors(shape) * refits
    return (
        (1e6 + values * (40 + shape.stored_per_row * (3 if shape.sparse else 0.6)))
        * NANOSECOND
        * rates.slowness
    )


def _kernel_bytes(shape: Shape, vectors: float) -> float:
    """Of the largest problem, as classes are fitted in pairs."""
    return 4 * shape.rows * vectors * (2 / max(shape.classes, 2)) ** 2


def _memory(model: Any, shape: Shape, vectors: float | None = None) -> float:
    vectors = _usual_vectors(shape) if vectors is None else vectors
    cache = min(model.cache_size * 2**20, _kernel_bytes(shape, vectors))
    copy = 16 * shape.stored if shape.sparse else 8 * shape.stored * (shape.itemsize != 8)
    return copy + 200 * shape.rows + max(cache, 8 * vectors * shape.stored_per_row)


def _value_seconds(lab: Lab, rows: float) -> float:
    """What a kernel value costs among this many rows: each of the first iterations computes two columns."""
    X, y = lab.sample(rows)
    count = math.ceil(
        _TIMED_CELLS / (row_count(X) * lab.shape.stored_per_row * max(lab.shape.classes - 1, 1))
    )
    count = min(max(count, 8), row_count(X) // (10 * max(lab.shape.classes, 1)) + 2)
    one, more = (lab.time(lab.variant(max_iter=limit), X, y) for limit in (1, 1 + count))
    return max(more.seconds - one.seconds, 1e-9) / (max(more.iterations - 1, 1) * row_count(X))


def _cache_penalty(lab: Lab, sampled: int) -> float:
    """A sample fits in the processor's cache, where the whole data does not."""
    rows, last = lab.rows * min(1, _PAST_CACHES_BYTES / lab.shape.bytes), lab.last
    small, large = _value_seconds(lab, sampled), _value_seconds(lab, rows)
    lab.last = last
    return min(max(large / small, 1), 3)


class _KernelLadder(Ladder):
    """The support vectors can be counted without noise, so they have an equal say in the curve."""

    @property
    def vector_growth(self) -> float:
        counts = [(trial.rows, len(trial.model.support_)) for trial in self.trials]
        return min(power(counts[-2:], 0.9, trust=0.7), 1)

    @property
    def growth(self) -> float:
        return (1 + self.vector_growth + super().growth) / 2


def _probe(lab: Lab) -> Iterator[Finding]:
    ladder, outgrows_cache = _KernelLadder(lab, _GROWTH, trust=0.3), lab.shape.bytes > _CACHED_BYTES
    for finding in ladder.climb(portion=0.7 if outgrows_cache else 1):
        top = ladder.trials[-1]
        scale = (lab.rows / top.rows) ** ladder.vector_growth
        vectors, warnings = len(top.model.support_) * scale, []
        if finding.kind == "ladder":
            finding = replace(finding, kind="kernel")
        if finding.seconds > 60 and lab.rows > 20_000:
            warnings.append(
                "A kernel machine's time grows with the square of the rows. "
                "LinearSVC, or Nystroem before a linear model, would be far quicker."
            )
        memory = _memory(lab.model, lab.shape, vectors)
        finding = replace(finding, peak_bytes=memory, trial_scale=scale).warned(*warnings)
        yield finding
    if outgrows_cache and 3 * top.rows < lab.rows and finding.seconds > 1 and lab.time_left() > 0.3:
        yield finding.times(_cache_penalty(lab, top.rows))


KERNEL = Family("kernel", _cost, _memory, _probe, _GROWTH, share=0.08)
