"""What is known of one family of estimators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fptc_tui.analysis.cost_model import Rates, on_real_data
from fptc_tui.data.shape import Shape
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab

NANOSECOND = 1e-9


@dataclass(frozen=True)
class Family:
    name: str
    cost: Callable[[Any, Shape, Rates], float]  # seconds from the shape alone
    memory: Callable[[Any, Shape], float]  # peak bytes beyond the data, from the shape alone
    probe: Callable[[Lab], Iterator[Finding]]  # ever better findings
    growth: float = 1.0
    rounds: str | None = None  # the parameter that counts its trees or iterations
    share: float = 0.06  # of the fit, that a probe aims to spend
    threaded: bool = False  # it uses every core through BLAS or OpenMP, whatever n_jobs says

    def seconds(self, model: Any, shape: Shape, rates: Rates) -> float:
        fixed = self.cost(model, shape, rates.fixed_only)
        return fixed + (self.cost(model, shape, rates) - fixed) * on_real_data(self.name, shape)
