"""The time that a probe may spend."""

import math
import time
from dataclasses import dataclass, field

from fptc_tui.predict.options import LONGEST_USUAL_SECONDS, USUAL_EFFORT, effort_factor

FLOOR_SECONDS = 0.15  # a probe may spend this on any fit
_SHORT_SECONDS = 25  # a fit up to this long gets its family's share, which may be more than the effort
_AIMED = 0.85  # of the effort, as the last trial tends to run over
_MOST_EAGER_SHARE = 0.25
_MOST_DOUBT = 1.5
_PUZZLED_EAGERNESS = 1.4
_TOLERABLE_DOUBT = 0.25


@dataclass
class Budget:
    """A soft allowance under a hard deadline. Times are on `time.monotonic`, which processes share."""

    deadline: float = math.inf
    share: float = 0.0  # of the expected fit; 0 leaves it to the family
    floor: float = FLOOR_SECONDS
    margin: float = 0.75  # of the time before the deadline, as trials may run longer than planned
    start: float = field(default_factory=time.monotonic)
    warming: float = 0.0  # what the first calls took, which the floor does not count
    alone: bool = False  # the fit is the whole question, and no part of a larger one
    eager: float = 0.0  # seconds that may go past the share, where small samples say little
    effort: float | None = None  # the share that the user chose to spend

    def spent(self) -> float:
        return time.monotonic() - self.start

    def time_left(self) -> float:
        return self.margin * (self.deadline - time.monotonic())

    def share_of(self, expected: float) -> float:
        """Return the seconds that a probe aims to spend on a fit of this length."""
        seconds = self.share * expected
        if self.alone:
            if_short = min(effort_factor(self.effort), 1) * self.share * min(expected, _SHORT_SECONDS)
            seconds = max(_AIMED * (self.effort or USUAL_EFFORT) * expected, if_short)
        return seconds if self.effort else min(seconds, LONGEST_USUAL_SECONDS)

    def allowance(self, expected: float, doubt: float = 0) -> float:
        """Return the seconds that a probe may take. `doubt` is the deviation of the logarithm of `expected`.

        The share is taken of a low guess, lest a wild one be spent, and the eagerness of a high one.
        """
        factor = math.exp(min(doubt, _MOST_DOUBT))
        allowance, high = self.share_of(expected / factor), expected * factor
        if self.alone:
            # A fit that looks short may only be hiding its dearest step, and looking further costs little.
            most = self.eager * (_PUZZLED_EAGERNESS if doubt > 1 else 1)
            allowance = max(allowance, min(most, max(_MOST_EAGER_SHARE * high, min(high, self.eager / 2))))
        elif doubt > _TOLERABLE_DOUBT:
            allowance = max(allowance, min(high, self.eager))
        return max(allowance, self.floor + min(self.warming, self.floor))

    def spare(self, expected: float) -> float:
        """Return what may still be spent on a fit that is thought to take `expected` seconds."""
        return min(self.allowance(expected) - self.spent(), self.time_left())

    def for_part(self, share: float, floor: float) -> "Budget":
        """Make an allowance of its own, from now, under the same deadline."""
        return Budget(self.deadline, share, floor, self.margin, effort=self.effort)
