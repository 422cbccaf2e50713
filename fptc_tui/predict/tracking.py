"""`track`: record a real fit, and never get in its way."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import numpy as np

from fptc_store import Guess, Store, TrackedFit
from fptc_tui.data.signature import signature
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.methods.history import describe, job_of, libraries_of
from fptc_tui.predict.rehearsal.stage import Stage

_MOST_LABELS = 20_000
# This process's latest estimate of each job, with its rows, so that the fit that follows is stored beside it.
last_guesses: dict[str, tuple[int, Guess]] = {}


def _iterations(model: Any) -> int | None:
    for name in ("n_iter_", "n_estimators_", "n_estimators"):
        with suppress(AttributeError, TypeError, ValueError):
            return int(np.max(getattr(model, name)))
    return None


def _record(model: Any, X: Any, y: Any, name: str | None, seconds: float) -> TrackedFit:
    shape, (kind, params) = measure(model, X, y, most_labels=_MOST_LABELS).shape, describe(model)
    job, inner = job_of(kind, params, shape), innermost(model)
    rows, guess = last_guesses.pop(job, (0, None))
    return TrackedFit(
        uuid4().hex,
        job,
        kind if name is None else str(name),
        kind,
        params,
        time.time(),
        seconds,
        shape.rows,
        shape.features,
        shape.classes,
        min(shape.density, 1.0),
        family_of(inner).growth,
        _iterations(inner),
        guess if rows == shape.rows else None,
        signature(X, y),
        libraries_of(model),
    )


@contextmanager
def track(
    model: Any, X: Any, y: Any = None, *, name: str | None = None, store: str | os.PathLike[str] | None = None
) -> Iterator[None]:
    """Record the time of the fit inside the block, with its shape and parameters but none of its data.

    A block that raises is not recorded. A fault of the store is a `RuntimeWarning`.
    """
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    if Stage.running:  # a rehearsal, whose fit was a stand-in
        return
    try:
        Store(store).journal.append(this_host(), [_record(model, X, y, name, seconds)])
    except Exception as error:
        # Even where warnings are errors, a finished training must not be lost to us.
        with suppress(RuntimeWarning):
            warnings.warn(f"fptc-tui did not record this fit. {error}", RuntimeWarning, stacklevel=3)
