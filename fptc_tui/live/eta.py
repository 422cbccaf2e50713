"""The time that is left of something, and what is by_prior of its whole time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist

from fptc_tui.analysis import priors

_NORMAL = NormalDist()
_INSTANT = 1e-6
_GRACE_SECONDS = 0.5  # nothing shorter is called overdue


@dataclass(frozen=True)
class Prior:
    """A whole time, and the deviation of its logarithm."""

    seconds: float
    deviation: float

    @classmethod
    def between(cls, low: float, seconds: float, high: float) -> "Prior":
        return cls(seconds, max(math.log(max(high / seconds, seconds / low)) / priors.Z90, 0.05))


@dataclass(frozen=True)
class Eta:
    seconds: float
    low: float
    high: float
    measured: bool = False  # it rests on this run's own pace
    overdue: float = 0.0  # the part of `seconds` that is a guess, for steps past their interval

    @classmethod
    def about(cls, seconds: float, deviation: float, measured: bool = False) -> "Eta":
        return cls(
            seconds,
            seconds / math.exp(priors.Z90 * deviation),
            seconds * math.exp(priors.Z90 * deviation),
            measured,
        )

    @classmethod
    def past_due(cls, overrun: float) -> "Eta":
        return cls(overrun / 2, 0.0, 4 * overrun, overdue=overrun / 2)

    @property
    def is_overdue(self) -> bool:
        return self.overdue > self.seconds / 2

    @property
    def deviation(self) -> float:
        return max(math.log(max(self.high, _INSTANT) / max(self.seconds, _INSTANT)) / priors.Z90, 0.01)

    def times(self, factor: float) -> "Eta":
        seconds, low, high, overdue = (factor * n for n in (self.seconds, self.low, self.high, self.overdue))
        return Eta(seconds, low, high, self.measured, overdue)

    def after(self, seconds: float) -> "Eta":
        left, low, high = (max(each - seconds, 0) for each in (self.seconds, self.low, self.high))
        return replace(self, seconds=left, low=low, high=high)


def total(parts: Iterable[Eta]) -> Eta:
    """Add up the times of parts. The bounds add up, since a machine that slows one part slows the next."""
    parts = list(parts)
    seconds = sum(part.seconds for part in parts)
    return Eta(
        seconds,
        sum(part.low for part in parts),
        sum(part.high for part in parts),
        sum(part.seconds for part in parts if part.measured) > seconds / 2,
        sum(part.overdue for part in parts),
    )


def countdown(prior: Prior | None, spent: float) -> Eta | None:
    """Find the time left by a prior alone. Of the times that it allows, only those beyond `spent` remain."""
    if not prior:
        return None
    deviations = math.log(max(spent, _INSTANT) / prior.seconds) / prior.deviation
    if deviations > priors.Z90 and spent > _GRACE_SECONDS:
        return Eta.past_due(spent / 2)
    passed = _NORMAL.cdf(min(deviations, priors.Z90))
    ends = (_NORMAL.inv_cdf(passed + share * (1 - passed)) for share in (0.5, 0.05, 0.95))
    seconds, low, high = (max(prior.seconds * math.exp(prior.deviation * end) - spent, 0) for end in ends)
    return Eta(seconds, low, high)


def winding_up(waited: float, allowed: float) -> Eta:
    """Return the time left once all that can be counted is done."""
    allowed += 2 * _GRACE_SECONDS
    return Eta(waited / 2, 0.0, allowed, True) if waited < allowed else Eta.past_due(waited)


def blended(seen: Eta, by_prior: Eta | None) -> Eta:
    """Blend evidence and a prior by their precisions. The prior counts less the further off it is."""
    if not by_prior or by_prior.overdue or min(seen.low, by_prior.low) <= 0:
        return seen
    doubt = by_prior.deviation**2 + math.log(by_prior.seconds / seen.seconds) ** 2
    share = seen.deviation**2 / (seen.deviation**2 + doubt)
    middle = seen.seconds ** (1 - share) * by_prior.seconds**share
    low, high = (middle * (end / seen.seconds) ** math.sqrt(1 - share) for end in (seen.low, seen.high))
    return replace(seen, seconds=middle, low=low, high=high)
