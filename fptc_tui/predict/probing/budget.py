"""The time that a probe may spend."""

import math
import time
from dataclasses import dataclass, field

FLOOR_SECONDS = 0.15  # a probe may spend this on any fit
# A long fit's probe has its evidence well before it has spent the share of a short one's.
_TAPERS_FROM_SECONDS = 10
_LEAST_TAPER = 0.6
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

    def spent(self) -> float:
        return time.monotonic() - self.start

    def time_left(self) -> float:
        return self.margin * (self.deadline - time.monotonic())

    def allowance(self, expected: float, doubt: float = 0) -> float:
        """Return the seconds that a probe may take. `doubt` is the deviation of the logarithm of `expected`.

        The share is taken of a low guess, lest a wild one be spent, and the eagerness of a high one.
        """
        factor = math.exp(min(doubt, _MOST_DOUBT))
        allowance, high = self.share * expected / factor, expected * factor
        if self.alone:
            taper = (_TAPERS_FROM_SECONDS / max(expected, _TAPERS_FROM_SECONDS)) ** 0.35
            # A fit that looks short may only be hiding its dearest step, and looking further costs little.
            most = self.eager * (_PUZZLED_EAGERNESS if doubt > 1 else 1)
            eager = min(most, max(_MOST_EAGER_SHARE * high, min(high, self.eager / 2)))
            allowance = max(allowance * max(taper, _LEAST_TAPER), eager)
        elif doubt > _TOLERABLE_DOUBT:
            allowance = max(allowance, min(high, self.eager))
        return max(allowance, self.floor + min(self.warming, self.floor))

    def spare(self, expected: float) -> float:
        """Return what may still be spent on a fit that is thought to take `expected` seconds."""
        return min(self.allowance(expected) - self.spent(), self.time_left())

    def for_part(self, share: float, floor: float) -> "Budget":
        """Make an allowance of its own, from now, under the same deadline."""
        return Budget(self.deadline, share, floor, self.margin)
