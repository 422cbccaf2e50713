"""`estimate`, and the answer that it gives."""

import os
import time
from dataclasses import dataclass
from typing import Any

from fptc_store import Guess, Store
from fptc_tui.measure import limits
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.forecast import Forecast, Question, forecast
from fptc_tui.predict.history import describe, job_of
from fptc_tui.predict.tracking import last_guesses
from fptc_tui.text import size


@dataclass(frozen=True)
class Estimate:
    """`low` to `high` is a 90% interval. `breakdown` has a workflow's steps or candidates, dearest first."""

    seconds: float
    low: float
    high: float
    method: str
    cost_seconds: float
    peak_bytes: int
    warnings: list[str]
    breakdown: list[tuple[str, float]]

    @property
    def dearest(self) -> str | None:
        return self.breakdown[0][0] if self.breakdown else None


def conclude(found: Forecast, start: float, free_bytes: float) -> Estimate:
    finding = found.finding
    peak, warnings = int(finding.peak_bytes or 0), list(finding.warnings)
    if peak > free_bytes:
        warnings.append(
            f"This fit needs about {size(peak)} of memory beyond its data, and the host or its cgroup has "
            f"{size(free_bytes)} free. Use fewer rows, float32, a smaller model or a lower n_jobs."
        )
    low, high = finding.interval()
    parts = sorted(finding.parts, key=lambda part: -part[1])
    cost = time.perf_counter() - start
    return Estimate(
        float(finding.seconds), float(low), float(high), found.method, cost, peak, warnings, parts
    )


def estimate(
    model: Any,
    X: Any,
    y: Any = None,
    budget: float | None = None,
    *,
    method: str = "auto",
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
) -> Estimate:
    """Predict how long `model.fit(X, y)` will take on this machine.

    `budget` is a hard limit in seconds. `name` picks the history of one tracked job.
    The model, the data and the global random state are left as they are.
    """
    start = time.perf_counter()
    shape = measure_shape(model, X, y)
    found = forecast(Question(model, shape, Store(store), X, y, method, budget, name), start)
    answer = conclude(found, start, limits.free_memory())
    guess = Guess(answer.seconds, answer.low, answer.high, answer.method)
    last_guesses[job_of(*describe(model), shape)] = shape.rows, guess
    return answer
