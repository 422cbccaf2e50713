"""The time that is left of something, and what is believed of its whole time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist

Z = 1.645  # deviations to either end of a 90% interval
NOISE = 0.1  # the deviation of a shared machine's speed, which no amount of evidence averages out
_NORMAL = NormalDist()
_INSTANT = 1e-6
_GRACE_SECONDS = 0.5  # nothing shorter is called overdue


@dataclass(frozen=True)
class Belief:
    """A whole time, and the deviation of its logarithm."""

    seconds: float
    deviation: float

    @classmethod
    def between(cls, low: float, seconds: float, high: float) -> "Belief":
        return cls(seconds, max(math.log(max(high / seconds, seconds / low)) / Z, 0.05))


@dataclass(frozen=True)
class Left:
    seconds: float
    low: float
    high: float
    measured: bool = False  # it rests on this run's own pace
    overdue: float = 0.0  # the part of `seconds` that is a guess, for steps past their interval

    @classmethod
    def about(cls, seconds: float, deviation: float, measured: bool = False) -> "Left":
        return cls(seconds, seconds / math.exp(Z * deviation), seconds * math.exp(Z * deviation), measured)

    @classmethod
    def past_due(cls, overrun: float) -> "Left":
        return cls(overrun / 2, 0.0, 4 * overrun, overdue=overrun / 2)

    @property
    def is_overdue(self) -> bool:
        return self.overdue > self.seconds / 2

    @property
    def deviation(self) -> float:
        return max(math.log(max(self.high, _INSTANT) / max(self.seconds, _INSTANT)) / Z, 0.01)

    def times(self, factor: float) -> "Left":
        seconds, low, high, overdue = (factor * n for n in (self.seconds, self.low, self.high, self.overdue))
        return Left(seconds, low, high, self.measured, overdue)

    def after(self, seconds: float) -> "Left":
        left, low, high = (max(each - seconds, 0) for each in (self.seconds, self.low, self.high))
        return replace(self, seconds=left, low=low, high=high)


def total(parts: Iterable[Left]) -> Left:
    """The bounds add up, since a machine that slows one part slows the next."""
    parts = list(parts)
    seconds = sum(part.seconds for part in parts)
    return Left(
        seconds,
        sum(part.low for part in parts),
        sum(part.high for part in parts),
        sum(part.seconds for part in parts if part.measured) > seconds / 2,
        sum(part.overdue for part in parts),
    )


def countdown(belief: Belief | None, spent: float) -> Left | None:
    """Of all the times that were believed possible, only those beyond `spent` still are."""
    if not belief:
        return None
    deviations = math.log(max(spent, _INSTANT) / belief.seconds) / belief.deviation
    if deviations > Z and spent > _GRACE_SECONDS:
        return Left.past_due(spent / 2)
    passed = _NORMAL.cdf(min(deviations, Z))
    ends = (_NORMAL.inv_cdf(passed + share * (1 - passed)) for share in (0.5, 0.05, 0.95))
    seconds, low, high = (max(belief.seconds * math.exp(belief.deviation * end) - spent, 0) for end in ends)
    return Left(seconds, low, high)


def winding_up(waited: float, allowed: float) -> Left:
    """All that can be counted is done."""
    allowed += 2 * _GRACE_SECONDS
    return Left(waited / 2, 0.0, allowed, True) if waited < allowed else Left.past_due(waited)


def blended(seen: Left, believed: Left | None) -> Left:
    """Each counts by its precision, and the belief less the further it is from the evidence."""
    if not believed or believed.overdue or min(seen.low, believed.low) <= 0:
        return seen
    doubt = believed.deviation**2 + math.log(believed.seconds / seen.seconds) ** 2
    share = seen.deviation**2 / (seen.deviation**2 + doubt)
    middle = seen.seconds ** (1 - share) * believed.seconds**share
    low, high = (middle * (end / seen.seconds) ** math.sqrt(1 - share) for end in (seen.low, seen.high))
    return replace(seen, seconds=middle, low=low, high=high)
