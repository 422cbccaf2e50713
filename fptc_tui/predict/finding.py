"""What a method found out about a fit, and the interval that follows from it."""

import math

from msgspec import Struct
from msgspec.structs import replace

from fptc_tui.analysis.constants import FITTED

# A quarter of the rows says only so much: the interval widens by this for each factor of e in the rows.
_DOUBT_PER_GROWTH = 0.3
_UNFITTED_WIDTH = 0.7
_MOST_FIXED = 0.8  # past this share, the part that grows is lost in the noise


class Finding(Struct, frozen=True):
    seconds: float
    kind: str  # the kind of evidence, which sets the interval's width
    growth: float = 1.0  # seconds go with rows to this power
    setup: float = 0.0  # the part of `seconds` that more trees or iterations would not change
    rounds: float | None = None  # the trees or iterations expected
    fixed: float = 0.0  # the part of `seconds` that more rows would not change
    doubt: float = 0.0  # added to the interval's width, as a logarithm
    worst: float = 0.0  # a known risk that the upper bound must cover
    peak_bytes: float | None = None
    trial_scale: float = 1.0  # how much dearer the final model's predictions are than the last trial's
    scoring: tuple[float, float] = (0.0, 0.0)  # seconds to predict: for a call, and for each row
    warnings: tuple[str, ...] = ()
    parts: tuple[tuple[str, float], ...] = ()

    def interval(self) -> tuple[float, float]:
        factor = math.exp(math.hypot(FITTED.width.get(self.kind, _UNFITTED_WIDTH), self.doubt))
        return self.seconds / factor, max(self.seconds * factor, self.worst)

    def warned(self, *warnings: str) -> "Finding":
        return replace(self, warnings=(*self.warnings, *warnings))

    def times(self, factor: float) -> "Finding":
        return replace(
            self,
            seconds=self.seconds * factor,
            setup=self.setup * factor,
            fixed=self.fixed * factor,
            worst=self.worst * factor,
            parts=tuple((name, seconds * factor) for name, seconds in self.parts),
        )

    def grown(self, ratio: float) -> "Finding":
        """The same fit on `ratio` times the rows."""
        if ratio == 1:
            return self
        fixed = min(self.fixed / self.seconds, _MOST_FIXED)
        return replace(
            self.times(fixed + (1 - fixed) * ratio**self.growth),
            fixed=fixed * self.seconds,
            doubt=math.hypot(self.doubt, _DOUBT_PER_GROWTH * abs(math.log(ratio)) ** 0.75),
            peak_bytes=self.peak_bytes and self.peak_bytes * ratio,
        )

    def with_rounds(self, rounds: float) -> "Finding":
        """The same fit, run for exactly this many trees or iterations."""
        assert self.rounds
        seconds = self.setup + (self.seconds - self.setup) * rounds / self.rounds
        return replace(
            self, seconds=seconds, fixed=self.fixed * seconds / self.seconds, rounds=rounds, worst=0.0
        )


def max_iter_warnings(max_iter: int, capped: bool) -> list[str]:
    text = (
        f"This fit will probably stop at max_iter={max_iter} without converging. "
        "Raise max_iter or tol, standardise the features, or regularise more."
    )
    return [text] if capped else []
