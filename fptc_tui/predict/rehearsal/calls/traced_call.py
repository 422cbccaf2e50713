"""One intercepted call of an estimator's method."""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from fptc_tui.data.rows import row_count
from fptc_tui.instrument.events import FIT_METHODS, EstimatorCall
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.options import LABELS_IN_PASSING
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.tree import Kind


@cache
def _positions(function: Callable[..., Any]) -> list[str]:
    """Return the names of its arguments after `self`."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


@dataclass(frozen=True)
class TracedCall:
    model: Any
    method: str
    original: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    kind: Kind

    @classmethod
    def of(cls, call: EstimatorCall) -> "TracedCall":
        kind: Kind = "fit" if call.name in FIT_METHODS else "prediction"
        return cls(call.model, call.name, call.original, call.arguments[1:], call.keywords, kind)

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}.{self.method}"

    @property
    def takes_only_labels(self) -> bool:
        return _positions(self.original)[:1] == ["y"]

    @cached_property
    def given(self) -> Sample:
        """Its X, its y and the rest, however they were passed."""
        names = _positions(self.original)
        names = [*names, *["X", "y"][len(names) :]]
        named = dict(zip(names, self.arguments, strict=False)) | self.keywords
        X, y = named.pop(names[0], None), named.pop(names[1], None)
        return Sample(X, y, {key: value for key, value in named.items() if value is not None})

    @property
    def has_rows(self) -> bool:
        X, y = self.given.X, self.given.y
        rows = row_count(X)
        return bool(rows) and 0 not in getattr(X, "shape", ()) and (y is None or row_count(y) == rows)

    def spec(self) -> FitSpec:
        return measure(self.model, self.given.X, self.given.y, self.given.fit_params, LABELS_IN_PASSING)

    @hidden
    def run(self) -> Any:
        return self.original(self.model, *self.arguments, **self.keywords)

    def timed(self) -> tuple[Any, float]:
        start = time.perf_counter()
        return self.run(), max(time.perf_counter() - start, 1e-9)

    @hidden
    def run_on(self, sample: Sample, model: Any = None) -> Any:
        data = (sample.X,) if sample.y is None else (sample.X, sample.y)
        return self.original(self.model if model is None else model, *data, **sample.fit_params)
