"""Learn from the user's own fits of the same job."""

import math
import re
from collections.abc import Sequence
from typing import Any

from fptc_store import TrackedFit, digest
from fptc_tui.analysis.trend import ENOUGH_FITS, trend
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work

_NO_EFFECT_ON_COST = ("random_state", "verbose", "verbosity", "memory")
_FURTHEST_GROWTH = 3


def describe(model: Any) -> tuple[str, dict[str, str]]:
    """Its class and its parameters, as text that is the same in every process."""

    def text(value: Any) -> str:
        if hasattr(value, "get_params") and not isinstance(value, type):
            return type(value).__name__  # its own parameters are listed beside it
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value[:50]))}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {text(item)}" for key, item in list(value.items())[:50]) + "}"
        if isinstance(value, set | frozenset):
            return f"set of {len(value)}"
        if getattr(value, "shape", ()):
            return f"array{value.shape}"  # it may be made of the data, which is never stored
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))[:200]

    params = model.get_params(deep=True).items()
    kept = {key: text(value) for key, value in params if key.rpartition("__")[2] not in _NO_EFFECT_ON_COST}
    return type(model).__name__, kept


def job_of(name: str, params: dict[str, str], shape: Shape) -> str:
    return digest(name, params, shape.sparse, shape.itemsize)


def alike(fits: Sequence[TrackedFit], shape: Shape, name: str | None) -> list[TrackedFit]:
    """The fits of a job whose data looks like this data. Jobs of different names are never mixed."""
    found = [
        fit
        for fit in fits
        if name in (None, fit.name)
        and abs(math.log(fit.features / shape.features)) < (0.5 if shape.sparse else 0.1)
        and abs(fit.classes - shape.classes) <= 0.2 * shape.classes
        and abs(fit.density - shape.density) < 0.02 + 0.25 * shape.density
    ]
    return found if len({fit.name for fit in found}) == 1 else []


def by_history(fits: Sequence[TrackedFit], rows: int) -> Work | None:
    """None unless there are enough fits, at sizes near enough."""
    recent = fits[-10:]
    if len(recent) < ENOUGH_FITS or min(abs(math.log(rows / fit.rows)) for fit in recent) > math.log(
        _FURTHEST_GROWTH
    ):
        return None
    line = trend(recent, rows)
    return Work(
        line.seconds, line.growth, rounds=recent[-1].iterations, evidence="history", spread=line.spread
    )
