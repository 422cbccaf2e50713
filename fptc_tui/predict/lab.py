"""A probe's workbench: samples of the data, timed trial fits, and the time left to spend."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape, is_sparse
from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.estimators import is_pairwise

_ROWS_PER_CLASS = 5  # enough for an estimator's own stratified folds
_FEWEST_ROWS = 32


@dataclass(frozen=True)
class Trial:
    rows: int
    seconds: float
    model: Any

    @property
    def iterations(self) -> int:
        return max(1, int(np.max(self.model.n_iter_)))


@dataclass
class Lab:
    model: Any
    X: Any
    y: Any
    shape: Shape
    rates: Rates
    prior: float  # the shape model's seconds, for planning the first trials
    share: float  # of the expected fit, that the probe may spend; 0 leaves it to the family
    floor: float  # seconds that it may spend however short the fit
    deadline: float = math.inf
    start: float = 0.0
    scored: bool = False  # whether predicting must be timed too
    last: Trial | None = None
    warming: float = 0.0  # what the first calls took, which the floor does not count

    def __post_init__(self) -> None:
        self.start = self.start or time.perf_counter()

    @property
    def rows(self) -> int:
        return self.shape.rows

    def time_left(self) -> float:
        """Before the hard limit, less a margin for trials that run longer than planned."""
        return 0.75 * (self.deadline - time.perf_counter())

    def spare(self, expected: float) -> float:
        """What may still be spent on a fit that is thought to take `expected` seconds."""
        allowance = max(self.share * expected, self.floor + min(self.warming, self.floor))
        return min(allowance - (time.perf_counter() - self.start), self.time_left())

    @cached_property
    def _shuffled(self) -> Any:
        return np.random.default_rng(0).permutation(self.rows)

    @cached_property
    def _class_witnesses(self) -> Any:
        """A few rows of each class, so that no sample lacks a rare one."""
        labels = np.asarray(self.y)
        if not 0 < self.shape.classes <= 1000 or labels.size != self.rows:
            return self._shuffled[:0]
        labels = labels.ravel()[self._shuffled]
        found = [np.flatnonzero(labels == label)[:_ROWS_PER_CLASS] for label in np.unique(labels)]
        return self._shuffled[np.concatenate(found)]

    @cached_property
    def _indexable(self) -> Any:
        return self.X.tocsr() if is_sparse(self.X) and self.X.format not in ("csr", "csc") else self.X

    def sample(self, rows: float) -> tuple[Any, Any]:
        """Random rows, whatever order the data is in. A larger sample holds a smaller one."""
        if rows >= self.rows:
            return self.X, self.y
        witnesses = self._class_witnesses
        others = self._shuffled[: int(rows) + len(witnesses)]
        others = others[~np.isin(others, witnesses)][: max(int(rows) - len(witnesses), 0)]
        chosen = np.random.default_rng(0).permutation(np.concatenate([witnesses, others]))
        X = _safe_indexing(self._indexable, chosen)
        if is_pairwise(self.model):
            X = _safe_indexing(X, chosen, axis=1)
        return X, None if self.y is None else _safe_indexing(self.y, chosen)

    def variant(self, **params: Any) -> Any:
        return clone(self.model).set_params(**params)

    def time(self, model: Any, X: Any, y: Any, **fit_arguments: Any) -> Trial:
        start = time.perf_counter()
        model.fit(X, y, **fit_arguments)
        self.last = Trial(row_count(X), time.perf_counter() - start, model)
        return self.last

    def fit(self, rows: float, **params: Any) -> Trial:
        return self.time(self.variant(**params), *self.sample(rows))

    def warm_up(self, rows: int = _FEWEST_ROWS, **params: Any) -> Trial:
        """The smallest fit that works. It pays for first calls, so that no later trial does."""
        while True:
            try:
                trial = self.fit(rows, **params)
                self.warming = time.perf_counter() - self.start
                return trial
            except (ValueError, TypeError) as error:
                if rows >= self.rows:
                    raise InputError(f"This fit would fail: {cause_of(error)}") from error
                rows *= 4


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)
