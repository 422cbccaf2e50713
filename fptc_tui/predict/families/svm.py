"""Kernel machines. Their time goes into kernel values: about one column of them for each support vector."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.family import NANOSECOND, Family
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.ladder import Ladder, power

_GROWTH = 2.0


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


def _probe(lab: Lab) -> Iterator[Finding]:
    ladder = Ladder(lab, _GROWTH, trust=0.3)
    for finding in ladder.climb():
        top = ladder.trials[-1]
        counts = [(trial.rows, len(trial.model.support_)) for trial in ladder.trials]
        scale = (lab.rows / top.rows) ** min(power(counts, 0.9, trust=0.8), 1)
        vectors, warnings = counts[-1][1] * scale, []
        if finding.kind == "ladder":
            finding = replace(finding, kind="kernel")
        if finding.seconds > 60 and lab.rows > 20_000:
            warnings.append(
                "A kernel machine's time grows with the square of the rows. "
                "LinearSVC, or Nystroem before a linear model, would be far quicker."
            )
        memory = _memory(lab.model, lab.shape, vectors)
        yield replace(finding, peak_bytes=memory, trial_scale=scale).warned(*warnings)


KERNEL = Family("kernel", _cost, _memory, _probe, _GROWTH, share=0.08)
