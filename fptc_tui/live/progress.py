"""Where a job stands."""

from dataclasses import dataclass, replace

from fptc_tui.live.left import Left
from fptc_tui.text import plain


@dataclass(frozen=True)
class Progress:
    """In seconds, and None where unknown. `low` to `high` is a 90% interval of `remaining`."""

    elapsed: float
    remaining: float | None = None
    low: float | None = None
    high: float | None = None
    current: str | None = None
    overdue: bool = False  # it has run past its interval, so the time left is unknown

    @classmethod
    def of(cls, elapsed: float, left: Left | None, current: list[str]) -> "Progress":
        overdue = bool(left and left.is_overdue)
        found = cls(
            elapsed, current=plain(", ".join(current + ["overdue"] * overdue)) or None, overdue=overdue
        )
        if not left or overdue:
            return found
        low, high = min(left.low, left.seconds), max(left.high, left.seconds)
        return replace(found, remaining=left.seconds, low=low, high=high)

    def will_miss(self, deadline: float) -> bool:
        """Likely, not just possible: it holds for the lower quartile, roughly."""
        return self.elapsed + ((self.remaining or 0) * (self.low or 0)) ** 0.5 > deadline
