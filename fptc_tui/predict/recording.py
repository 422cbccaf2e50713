"""A real fit, as the history keeps it."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np

from fptc_store import Guess, TrackedFit
from fptc_tui.data.rows import is_plain_data, row_count
from fptc_tui.data.shape import Shape
from fptc_tui.data.signature import signature
from fptc_tui.masking import mask_params
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.methods.history import describe, job_of, libraries_of
from fptc_tui.predict.options import LABELS_IN_PASSING

# This process's latest estimate of each job, so that the fit that follows is stored beside it.
last_estimates: dict[str, Estimate] = {}


def _iterations(model: Any) -> int | None:
    for name in ("n_iter_", "n_estimators_", "n_estimators"):
        with suppress(AttributeError, TypeError, ValueError):
            return int(np.max(getattr(model, name)))
    return None


@dataclass(frozen=True)
class Subject:
    """What is fitted, as it was before the fit, which may overwrite its data."""

    model: Any
    shape: Shape
    data: str | None
    is_read: bool = True  # false for data of the user's own class, which reading might change

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> "Subject":
        if not (is_plain_data(X) and is_plain_data(y)):
            return cls(model, Shape(max(row_count(X), 1), 1, 0), None, is_read=False)
        return cls(model, measure(model, X, y, most_labels=LABELS_IN_PASSING).shape, signature(X, y))

    def job(self) -> str:
        return job_of(*describe(self.model), self.shape)

    def last_estimate(self, job: str) -> Estimate | None:
        found = last_estimates.get(job)
        same = found and (found.rows, found.features) == (self.shape.rows, self.shape.features)
        return found if same else None

    def record(
        self, name: str | None, seconds: float, several: bool = False, given_more: bool = False
    ) -> TrackedFit:
        """Make its record."""
        # A fit that was given more than X and y, such as an `eval_set`, speaks only under its name.
        shape, (kind, params), inner = self.shape, describe(self.model), innermost(self.model)
        job = job_of(kind, params, shape)
        said = None if several else self.last_estimate(job)
        last_estimates.pop(job, None)
        return TrackedFit(
            uuid4().hex,
            job,
            kind if name is None else str(name),
            kind,
            mask_params(params),
            time.time(),
            seconds,
            shape.rows,
            shape.features,
            shape.classes,
            min(shape.density, 1.0),
            family_of(inner).growth,
            _iterations(inner),
            Guess(said.seconds, said.low, said.high, said.method, said.uncorrected) if said else None,
            None if given_more else self.data,
            libraries_of(self.model),
            several,
        )
