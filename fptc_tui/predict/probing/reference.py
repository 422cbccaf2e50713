"""A small task that never changes, so that its time tells how fast the machine is just now."""

import statistics
import time
from collections.abc import Sequence

import numpy as np

from fptc_tui.data.shape import Shape

SHAPE = Shape(1000, 8)
_IN_BAG_ROWS = 630
_FEWEST_READINGS = 4
_WANDERING = 1.5  # a speed further than this from the usual one is another job's load, which may last


def reference_seconds() -> float:
    from sklearn.tree import DecisionTreeClassifier

    random = np.random.default_rng(0)
    X, y = random.normal(size=(_IN_BAG_ROWS, SHAPE.features)), random.integers(2, size=_IN_BAG_ROWS)
    start = time.perf_counter()
    DecisionTreeClassifier(random_state=0).fit(X, y)
    return time.perf_counter() - start


def towards_usual(now: float, earlier: Sequence[float]) -> float:
    """Return the factor for times that were taken just now."""
    # It goes half way, as the reading has noise too.
    if len(earlier) < _FEWEST_READINGS:
        return 1
    ratio = statistics.median(earlier) / now
    return ratio**0.5 if 1 / _WANDERING <= ratio <= _WANDERING else 1
