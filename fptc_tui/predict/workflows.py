"""The structure of pipelines and searches, as both the shape model and the probe need it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
    check_cv,
)
from sklearn.pipeline import Pipeline

from fptc_tui.errors import InputError
from fptc_tui.predict.estimators import workers
from fptc_tui.predict.finding import Finding

MAX_CANDIDATES = 10_000
_WORKER_MEMORY = 150e6  # a Python process with scikit-learn loaded
_WORKER_START = 2.5  # seconds to import it, on the reference core
_PARALLEL_LOSS = 1.08
_FOLD_SECONDS = 3e-3  # cloning, splitting and the metric


def is_pipeline(model: Any) -> bool:
    return isinstance(model, Pipeline) and type(model).fit is Pipeline.fit


def is_search(model: Any) -> bool:
    return isinstance(model, GridSearchCV | RandomizedSearchCV)


def active_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def innermost(model: Any) -> Any:
    """The estimator at the heart of a workflow."""
    if is_search(model):
        return innermost(model.estimator)
    return innermost(active_steps(model)[-1][1]) if is_pipeline(model) else model


def label(candidate: dict[str, Any]) -> str:
    shown = (f"{k}={f'{v:.4g}' if isinstance(v, float) else str(v)[:40]}" for k, v in candidate.items())
    return ", ".join(shown) or "defaults"


@dataclass(frozen=True)
class Search:
    search: Any
    candidates: list[dict[str, Any]]
    folds: int
    train_share: float
    test_share: float

    def model(self, index: int) -> Any:
        return clone(self.search.estimator).set_params(**clone(self.candidates[index], safe=False))

    def fold_seconds(self, fit: Finding, rows: int) -> float:
        """One candidate on one fold, scoring included."""
        scored = rows * (self.test_share + self.train_share * self.search.return_train_score)
        return _FOLD_SECONDS + fit.seconds + fit.scoring[0] + fit.scoring[1] * scored

    def total(self, fits: Sequence[Finding], rows: int, slowness: float, kind: str) -> Finding:
        """`fits` are the candidates' own, on one fold's training rows."""
        each, threads = [self.fold_seconds(fit, rows) for fit in fits], workers(self.search)
        busy = [0.0] * threads
        for seconds in each:
            for _ in range(min(self.folds, 100)):
                heapq.heapreplace(busy, busy[0] + seconds * self.folds / min(self.folds, 100))
        seconds = max(busy) * _PARALLEL_LOSS + _WORKER_START * slowness if threads > 1 else busy[0]
        parts = [(label(c), seconds * own / sum(each)) for c, own in zip(self.candidates, each, strict=True)]
        if self.search.refit:
            # Which candidate wins is unknown, so the refit is their mean.
            parts.append(("refit", float(np.mean([fit.grown(1 / self.train_share).seconds for fit in fits]))))
        peak = max(fit.peak_bytes or 0 for fit in fits)
        return Finding(
            sum(part for _, part in parts),
            kind,
            float(np.average([fit.growth for fit in fits], weights=each)),
            peak_bytes=threads * (peak + _WORKER_MEMORY) if threads > 1 else peak,
            warnings=tuple(dict.fromkeys(warning for fit in fits for warning in fit.warnings)),
            parts=tuple(parts),
        )

    def with_copies(self, total: Finding, data_bytes: float) -> Finding:
        """Each worker copies its fold's rows."""
        return replace(total, peak_bytes=(total.peak_bytes or 0) + workers(self.search) * data_bytes)


def _folds(search: Any, rows: int) -> tuple[int, float, float]:
    """Their number, and the shares of the rows that each trains on and tests on."""
    if hasattr(search.cv, "__next__"):
        raise InputError("The search's cv is a generator, which looking at would use up. Pass a list.")
    splitter, positions = check_cv(search.cv), np.empty((rows, 0))
    try:
        count = splitter.get_n_splits(positions)
    except ValueError as error:
        raise InputError(
            f"The number of folds depends on groups ({error}). Pass the splits as a list."
        ) from error
    if "KFold" in type(splitter).__name__:
        folds = count // getattr(splitter, "n_repeats", 1)
        return count, 1 - 1 / folds, 1 / folds
    dummy = np.arange(rows)
    sizes = [
        (len(a), len(b))
        for _, (a, b) in zip(range(20), splitter.split(positions, dummy % 2, dummy), strict=False)
    ]
    train, test = np.mean(sizes, axis=0) / rows
    return count, float(train), float(test)


def read_search(search: Any, rows: int) -> Search:
    try:
        if isinstance(search, GridSearchCV):
            candidates = ParameterGrid(search.param_grid)
        else:
            # Its own draw if it has a seed; never the generator that the real search will use.
            seed = search.random_state if isinstance(search.random_state, int) else 0
            candidates = ParameterSampler(search.param_distributions, search.n_iter, random_state=seed)
        if len(candidates) > MAX_CANDIDATES:
            raise InputError(
                f"The search has {len(candidates):,} candidates, and the limit is {MAX_CANDIDATES:,}."
            )
        found = Search(search, list(candidates), *_folds(search, rows))
        found.model(0)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"This search cannot run: {error}") from error
    return found
