"""The time that a probe may spend."""

import math
import time
from dataclasses import dataclass, field

FLOOR_SECONDS = 0.15  # a probe may spend this on any fit


@dataclass
class Budget:
    """A soft allowance under a hard deadline. Times are on `time.monotonic`, which processes share."""

    deadline: float = math.inf
    share: float = 0.0  # of the expected fit; 0 leaves it to the family
    floor: float = FLOOR_SECONDS
    margin: float = 0.75  # of the time before the deadline, as trials may run longer than planned
    start: float = field(default_factory=time.monotonic)
    warming: float = 0.0  # what the first calls took, which the floor does not count

    def spent(self) -> float:
        return time.monotonic() - self.start

    def time_left(self) -> float:
        return self.margin * (self.deadline - time.monotonic())

    def spare(self, expected: float) -> float:
        """What may still be spent on a fit that is thought to take `expected` seconds."""
        allowance = max(self.share * expected, self.floor + min(self.warming, self.floor))
        return min(allowance - self.spent(), self.time_left())

    def for_part(self, share: float, floor: float) -> "Budget":
        """An allowance of its own, from now, under the same deadline."""
        return Budget(self.deadline, share, floor, self.margin)
