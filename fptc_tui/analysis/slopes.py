"""Algorithm 1's lines: seconds against F, one for each feature count and round."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fptc_store import Calibration, Timing
from fptc_tui.analysis.formulas import Formula, fptc

NOISY_SPREAD = 0.25
_OUTLIER_DEVIATIONS = 5 * 1.4826  # five standard deviations, estimated from the median deviation


@dataclass(frozen=True)
class Line:
    round: int
    slope: float
    intercept: float = 0.0
    r_squared: float | None = None


@dataclass(frozen=True)
class Group:
    """The lines of one feature count."""

    features: int
    lines: tuple[Line, ...]

    @property
    def slopes(self) -> list[float]:
        return [line.slope for line in self.lines]

    @property
    def median(self) -> float:
        return statistics.median(self.slopes)

    @property
    def intercept(self) -> float:
        return statistics.median(line.intercept for line in self.lines)

    @property
    def r_squared(self) -> float | None:
        defined = [line.r_squared for line in self.lines if line.r_squared is not None]
        return statistics.median(defined) if defined else None

    @property
    def spread(self) -> float | None:
        """The interquartile range over the median."""
        if len(self.lines) < 2 or self.median == 0:
            return None
        low, _, high = statistics.quantiles(self.slopes, method="inclusive")
        return (high - low) / abs(self.median)

    @property
    def noisy(self) -> bool:
        return self.median <= 0 or (self.spread or 0) > NOISY_SPREAD or (self.r_squared or 1) < 0.8

    @property
    def outlier_rounds(self) -> list[int]:
        if len(self.lines) < 4:
            return []
        median = self.median
        deviation = statistics.median(abs(slope - median) for slope in self.slopes)
        limit = max(_OUTLIER_DEVIATIONS * deviation, NOISY_SPREAD * abs(median))
        return [line.round for line in self.lines if abs(line.slope - median) > limit]


def fit_line(round_: int, complexities: Sequence[float], seconds: Sequence[float]) -> Line | None:
    if len(set(complexities)) < 2:
        return None
    slope, intercept = statistics.linear_regression(complexities, seconds)
    # Two points always lie on their line, so R² would say nothing.
    defined = len(seconds) > 2 and len(set(seconds)) > 1
    r_squared = statistics.correlation(complexities, seconds) ** 2 if defined else None
    return Line(round_, slope, intercept, r_squared)


def slope_groups(run: Calibration, timings: Iterable[Timing], formula: Formula = fptc) -> list[Group]:
    """Fit the lines of each feature count."""
    # A line is drawn once all of its row counts were tried, so that it never changes afterwards.
    cells = defaultdict(list)
    for timing in timings:
        cells[timing.features, timing.round].append(timing)
    lines = defaultdict(list)
    for (features, round_), cell in sorted(cells.items()):
        points = sorted(
            (formula(run.model, t.rows, features, 2, t.count), t.seconds) for t in cell if t.seconds
        )
        line = fit_line(round_, [x for x, _ in points], [y for _, y in points])
        if line and len(cell) >= len(run.protocol.rows):
            lines[features].append(line)
    return [Group(features, tuple(found)) for features, found in lines.items()]


def without(groups: Iterable[Group], features: Iterable[int] = (), rounds: Iterable[int] = ()) -> list[Group]:
    features, rounds = set(features), set(rounds)
    kept = (
        Group(group.features, tuple(line for line in group.lines if line.round not in rounds))
        for group in groups
        if group.features not in features
    )
    return [group for group in kept if group.lines]
