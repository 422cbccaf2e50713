"""How far a running fit has got, by a loop counter that is read from its own frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

Frame = FrameType | None


@dataclass(frozen=True)
class Count:
    unit: str
    done: int
    total: float | None  # of which the last may be only a part
    may_stop: bool = False  # before the total
    inner: "Count | None" = None  # of the loop inside the turn in hand
    cheapens: bool = False  # as rounds by histograms do, once the data is learned

    def __str__(self) -> str:
        inner = f", {self.inner}" if self.inner else ""
        if self.total is None:
            return f"{self.unit} {self.done + 1:,}{inner}"
        total = math.ceil(self.total)
        limit = f"at most {total:,}" if self.may_stop else f"{total:,}"
        return f"{self.unit} {min(self.done + 1, total):,} of {limit}{inner}"


# From the fit's innermost frame, its model and its seconds so far. It raises LookupError outside its loop.
CounterReader = Callable[[Frame, Any, float], Count]
