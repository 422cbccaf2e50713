"""A search's candidates, as the parts that its step is expected to hold."""

import math
import statistics
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from fptc_tui.analysis.tuning import winner_of
from fptc_tui.instrument.events import SearchPlan, label_of
from fptc_tui.live.steps import Expected

_MOST_TRAITS = 40
_MOST_VALUES = 8


def _features(candidates: Sequence[Mapping[str, Any]]) -> list[dict[str, float]]:
    """Describe each candidate by features."""
    # A number counts by its logarithm, in deviations from the candidates' mean. The rest count by value.
    found: list[dict[str, float]] = [{} for _ in candidates]
    room = _MOST_TRAITS
    for key in sorted({key for each in candidates for key in each}):
        values = [each.get(key) for each in candidates]
        if all(isinstance(value, Real) and 0 < value < math.inf for value in values):  # type: ignore[operator]
            logarithms = [math.log(value) for value in values]  # type: ignore[arg-type]
            mean, deviation = statistics.fmean(logarithms), statistics.pstdev(logarithms)
            columns = [(key, (each - mean) / (deviation or 1)) for each in logarithms]
        else:
            plain = (
                value if isinstance(value, Real | str | tuple | None) else type(value) for value in values
            )
            columns = [(f"{key}={value!s:.60}", 1.0) for value in plain]
        width = len({name for name, _ in columns})
        if width <= min(room, _MOST_VALUES):
            room -= width
            for features, (name, value) in zip(found, columns, strict=True):
                features[name] = value
    return found


def _weight(candidate: Mapping[str, Any]) -> float:
    counts = (value for key, value in candidate.items() if key.endswith(("n_estimators", "iterations")))
    return float(math.prod(count for count in counts if isinstance(count, Real) and count > 0))  # type: ignore[misc,operator]


def expected_parts(search: SearchPlan) -> dict[str, Expected]:
    """List all that the search will fit, or nothing if more candidates may follow."""
    if not search.is_whole:
        return {}
    parts: dict[str, Expected] = {}
    weights = list(map(_weight, search.candidates))
    for candidate, weight, features in zip(
        search.candidates, weights, _features(search.candidates), strict=True
    ):
        count = search.folds + (parts[name].count if (name := label_of(candidate)) in parts else 0)
        parts[name] = Expected(count, weight, features, shared=True, kind="task")
    if search.refits:
        more_rows = search.folds / max(search.folds - 1, 1)
        parts["refit"] = Expected(1, winner_of(weights).likely * more_rows, kind="refit")
    return parts
