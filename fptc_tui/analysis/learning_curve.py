"""From a model's scores on a few rows to its score on many."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fptc_tui.analysis.priors import Z90

_POINTS_HEEDED = 3
_LEAST_ERROR = 1e-4
# What is left of a doubling's gain at the next doubling: at the least, as expected, and at the most.
_DECAYS = 0.45, 0.82, 1.02
_UNKNOWN_GAINS = 0.0, 0.12, 0.4  # of one doubling, in the logarithm of the error, if one size was tried
_LEAST_HIGH_GAIN = 0.08  # a flat curve may still rise
_SAMPLE_NOISE = 1.0  # of the logarithm of the error, over the root of the training rows
_REFIT_NOISE = 1.5  # another draw of rows or seeds moves the score beside the held-out rows' own noise


class CurvePoint(NamedTuple):
    rows: int
    score: float
    deviation: float  # the standard error of the score on the held-out rows


class ScoreRange(NamedTuple):
    low: float
    expected: float
    high: float

    def widened(self, doubt: float, ceiling: float | None) -> "ScoreRange":
        low, expected, high = self
        high = expected + math.hypot(high - expected, doubt)
        return ScoreRange(
            expected - math.hypot(expected - low, doubt),
            expected,
            high if ceiling is None else min(high, ceiling),
        )

    def is_surely_above(self, other: "ScoreRange") -> bool:
        margin = math.hypot(self.expected - self.low, other.high - other.expected)
        return self.expected - other.expected > margin


def _gain(per_doubling: float, decay: float, since: float, doublings: float) -> float:
    """Add up a decaying gain, which was measured `since` doublings ago."""
    return per_doubling * decay**since * (1 - decay**doublings) / -math.log(decay)


def extended(points: Sequence[CurvePoint], rows: int, ceiling: float | None) -> ScoreRange:
    """Give the score on that many rows, with a 90% interval. `points` rise in their rows.

    Where the metric has a `ceiling`, the error below it is taken to fall by a power of the rows, and ever
    more slowly. Otherwise the score itself rises ever more slowly.
    """
    points = [point for point in points if point.rows < 2 * rows][-_POINTS_HEEDED:] or points[:1]
    first, last = points[0], points[-1]
    unit = max(abs(last.score), _LEAST_ERROR)

    def level(score: float) -> float:
        return score / unit if ceiling is None else -math.log(max(ceiling - score, _LEAST_ERROR))

    def score(level: float) -> float:
        return level * unit if ceiling is None else ceiling - math.exp(min(-level, 700))

    here, span = level(last.score), math.log2(last.rows / first.rows)
    noise = here - level(last.score - _REFIT_NOISE * last.deviation)
    gains, doublings = _UNKNOWN_GAINS, math.log2(rows / last.rows)
    if span:
        slope = (here - level(first.score)) / span
        doubt = math.hypot(noise, _SAMPLE_NOISE / math.sqrt(first.rows)) / span
        # A curve that starts near chance gets steeper before it flattens.
        latest = (here - level(points[-2].score)) / max(math.log2(last.rows / points[-2].rows), 1)
        slope, steepest = max(slope, (slope + latest) / 2), max(slope, latest)
        likely = max(slope, 0) ** 3 / (slope**2 + doubt**2)  # a slope within its noise counts for little
        gains = slope - doubt, likely, max(steepest + doubt, _LEAST_HIGH_GAIN * max(doublings / 2, 1))
    low, likely, high = sorted(
        _gain(gain, decay, span / 2, doublings) for gain, decay in zip(gains, _DECAYS, strict=True)
    )
    below, above = (math.hypot(gap, Z90 * noise) for gap in (likely - low, high - likely))
    return ScoreRange(*(score(here + likely + gap) for gap in (-below, 0, above)))
