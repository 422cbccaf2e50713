"""Trials that leave out part of a fit: most of its columns or components, or all folds but one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing

from fptc_tui.data.shape import Shape, evenly
from fptc_tui.predict.core.estimators import workers
from fptc_tui.predict.core.sharing import claimed
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trial, Trials

_FEWEST_COLUMNS = 8
_MANY_PARTS = 100
_ROWS_PER_PART = 20


def narrowed(sample: Sample, shape: Shape) -> Sample:
    """Return the sample with the same share of the columns as it has of the rows."""
    if sample.rows >= shape.rows:
        return sample
    count = max(round(shape.features * sample.rows / shape.rows), _FEWEST_COLUMNS)
    X = np.asarray(sample.X) if isinstance(sample.X, list) else sample.X
    return replace(sample, X=_safe_indexing(X, evenly(shape.features, count), axis=1))


def many_parts(model: Any, shape: Shape) -> dict[str, int]:
    """Return its components or clusters, where they are too many for a small sample."""
    counts = {name: getattr(model, name, None) for name in ("n_components", "n_clusters")}
    least = max(_MANY_PARTS, shape.rows / _ROWS_PER_PART)
    return {name: count for name, count in counts.items() if isinstance(count, int) and count > least}


def in_proportion(counts: dict[str, int], sample: Sample, shape: Shape) -> dict[str, int]:
    share = sample.rows / shape.rows
    return {name: min(max(round(share * count), _FEWEST_COLUMNS), count) for name, count in counts.items()}


@contextmanager
def _timing_tasks() -> Iterator[list[float]]:
    """Time the tasks that an estimator gives to joblib, which are its folds."""
    original, times = joblib.Parallel.__call__, []

    def timed(parallel: Any, tasks: Any) -> Any:
        joblib.Parallel.__call__ = original  # tasks within tasks are in their time already
        start = time.perf_counter()
        try:
            return original(parallel, tasks)
        finally:
            times.append(time.perf_counter() - start)
            joblib.Parallel.__call__ = timed

    joblib.Parallel.__call__ = timed
    try:
        yield times
    finally:
        joblib.Parallel.__call__ = original


def folds_of(trials: Trials) -> int:
    """Count its folds. An estimator that makes none has 1."""
    if "n_jobs" not in trials.model.get_params(deep=False) or not hasattr(trials.model, "cv"):
        return 1
    given = trials.sampler.beside_rows()
    rows = np.empty((trials.rows, 0))
    return check_cv(trials.model.cv).get_n_splits(rows, given.y, given.fit_params.get("groups"))


def by_one_fold(trials: Trials, sample: Sample, folds: int) -> Trial:
    """Time one fold, and return a trial with the seconds of all folds and of the refit once."""
    tested = np.arange(sample.rows) % max(folds, 2) == 0
    split = np.flatnonzero(~tested), np.flatnonzero(tested)
    keywords = {key: value for key, value in sample.fit_params.items() if key != "groups"}
    with _timing_tasks() as times:
        trial = trials.time(trials.variant(cv=[split], n_jobs=1), replace(sample, fit_params=keywords))
    in_turn = folds / min(claimed(workers(trials.model), trials.machine.cores), folds)
    # A later call is the refit's own, unless the path is refined in several passes.
    fold = sum(times) if hasattr(trials.model, "n_refinements") else sum(times[:1])
    return replace(trial, seconds=trial.seconds + fold * (in_turn - 1))
