"""Where a job stands."""

from dataclasses import dataclass, replace

from fptc_tui.live.eta import Eta
from fptc_tui.text import plain

_WAITING_SHARE = 0.1  # of a deadline, in which a rough figure waits for better evidence
_ROUGH = 2  # from the lower bound to the middle


@dataclass(frozen=True)
class Progress:
    """Where a job stands, in seconds or None. `low` to `high` is a 90% interval of `remaining`."""

    elapsed: float
    remaining: float | None = None
    low: float | None = None
    high: float | None = None
    current: str | None = None
    overdue: bool = False  # it has run past its interval, so the time left is unknown

    @classmethod
    def of(cls, elapsed: float, left: Eta | None, current: list[str]) -> "Progress":
        overdue = bool(left and left.is_overdue)
        found = cls(
            elapsed, current=plain(", ".join(current + ["overdue"] * overdue)) or None, overdue=overdue
        )
        if not left or overdue:
            return found
        low, high = min(left.low, left.seconds), max(left.high, left.seconds)
        return replace(found, remaining=left.seconds, low=low, high=high)

    def will_miss(self, deadline: float) -> bool:
        """Say whether a miss is likely, and not just possible."""
        remaining, low = self.remaining or 0, self.low or 0
        if remaining > _ROUGH * low and self.elapsed < _WAITING_SHARE * deadline:
            return self.elapsed + low > deadline
        return self.elapsed + (remaining * max(low, remaining / _ROUGH)) ** 0.5 > deadline
