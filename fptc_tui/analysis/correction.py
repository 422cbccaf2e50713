"""A host's own bias and spread, by conformal scaling of the answers that were then really run there.

Only the part of an interval that stands for the machine's pace is scaled. The rest is doubt about the fit
itself, such as where it will stop, and a quiet machine does not lessen that.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from fptc_tui.analysis import priors

_PACE_WIDTH = 0.3  # as a logarithm
_TELLING_WIDTH = 0.7  # a wider interval holds whatever the machine does
_PRIOR_COUNT = 9  # the fewest outcomes that have a 90% quantile
# What those would need on a host where the usual widths are just right.
_USUAL_SCALES = [
    statistics.NormalDist().inv_cdf(0.5 + rank / (2 * (_PRIOR_COUNT + 1))) / priors.Z90
    for rank in range(1, _PRIOR_COUNT + 1)
]
_LEAST_SCALE, _MOST_SCALE = 0.4, 4.0
_MOST_BIAS = 0.5  # as a logarithm


class Interval(NamedTuple):
    low: float
    seconds: float
    high: float

    @property
    def widths(self) -> tuple[float, float]:
        """Below and above, as logarithms."""
        return math.log(self.seconds / self.low), math.log(self.high / self.seconds)


class Correction(NamedTuple):
    bias: float  # that an answer's time is multiplied by
    scale: float  # of its interval's width
    outcomes: int  # that these rest on

    def _scaled(self, width: float) -> float:
        return math.sqrt(width**2 + (self.scale**2 - 1) * min(width, _PACE_WIDTH) ** 2)

    def applied_to(self, said: Interval) -> Interval:
        seconds, (below, above) = said.seconds * self.bias, map(self._scaled, said.widths)
        return Interval(seconds / math.exp(below), seconds, seconds * math.exp(above))


def _scale_needed(said: Interval, miss: float) -> float:
    """Return the least scale at which this interval would have held."""
    width = max(said.widths[miss > 0], 1e-6)
    pace = min(width, _PACE_WIDTH)
    return math.sqrt(max(miss**2 - width**2 + pace**2, 0)) / pace


def learned(outcomes: Sequence[tuple[Interval, float]]) -> Correction | None:
    """Learn from uncorrected answers, each with its real seconds. A few outcomes change little."""
    misses = [
        (said, math.log(real / said.seconds)) for said, real in outcomes if max(said.widths) < _TELLING_WIDTH
    ]
    if not misses:
        return None
    bias = statistics.median(miss for _, miss in misses) * len(misses) / (len(misses) + _PRIOR_COUNT)
    bias = min(max(bias, -_MOST_BIAS), _MOST_BIAS)
    scales = sorted([*_USUAL_SCALES, *(_scale_needed(said, miss - bias) for said, miss in misses)])
    scale = scales[math.ceil(0.9 * (len(scales) + 1)) - 1]
    return Correction(math.exp(bias), min(max(scale, _LEAST_SCALE), _MOST_SCALE), len(misses))
