"""Algorithm 2's errors: each slope's prediction against the mean time."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fptc_tui.analysis.slopes import Group


@dataclass(frozen=True)
class SlopeError:
    slope_features: int
    predicted: float
    rmse: float
    mape: float


def deviation(values: Sequence[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None


def percent_error(predicted: float, actual: float) -> float:
    return 100 * abs(predicted - actual) / actual


def slope_errors(
    groups: Iterable[Group], complexity: float, seconds: Sequence[float], *, intercept: bool = False
) -> list[SlopeError]:
    """Find each slope's errors on one dataset."""
    # With one prediction against one mean, RMSE is the absolute error.
    actual = statistics.fmean(seconds)
    errors = []
    for group in groups:
        predicted = group.median * complexity + (group.intercept if intercept else 0)
        error = SlopeError(
            group.features, predicted, abs(predicted - actual), percent_error(predicted, actual)
        )
        errors.append(error)
    return errors
