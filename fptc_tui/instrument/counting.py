"""How far a running fit has got, by a loop counter that is read from its own frames."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

Frame = FrameType | None


@dataclass(frozen=True)
class Count:
    unit: str
    done: int
    total: int | None
    may_stop: bool = False  # before the total

    def __str__(self) -> str:
        if self.total is None:
            return f"{self.unit} {self.done + 1:,}"
        limit = f"at most {self.total:,}" if self.may_stop else f"{self.total:,}"
        return f"{self.unit} {min(self.done + 1, self.total):,} of {limit}"


# From the fit's innermost frame, its model and its seconds so far. It raises LookupError outside its loop.
CounterReader = Callable[[Frame, Any, float], Count]
