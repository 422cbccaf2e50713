"""The rows and the metric by which options are scored."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv

from fptc_tui.data.rows import scattered
from fptc_tui.errors import InputError, suggest
from fptc_tui.masking import mask_text
from fptc_tui.predict.composites.structure import is_search
from fptc_tui.predict.core.estimators import task_of
from fptc_tui.predict.core.spec import FitSpec, class_codes
from fptc_tui.predict.probing.sampler import Sampler

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 5000
_UNBOUNDED = "mutual_info_score", "positive_likelihood_ratio"
_SHARES = "accuracy", "balanced_accuracy", "roc_auc", "f1", "precision", "recall", "average_precision"
_AT_RANDOM = (
    "Those rows were drawn at random, which ignores any order or groups in the data. If it has either, "
    "the scores are too high: pass `--ordered`, or in Python your own splitter as `cv`."
)


@dataclass(frozen=True)
class Metric:
    name: str
    scorer: Any
    ceiling: float | None  # the best score that there is
    origin: str

    @property
    def floor(self) -> float:
        return 0.0 if self.name.startswith(_SHARES) and self.ceiling == 1 else -math.inf


def _named_metric(scoring: Any, origin: str) -> Metric:
    if callable(scoring):
        return Metric(
            mask_text(getattr(scoring, "__name__", None) or repr(scoring))[:60], scoring, None, origin
        )
    if not isinstance(scoring, str) or scoring.strip().lower() not in get_scorer_names():
        raise InputError(f"There is no scoring {scoring!r:.60}. {suggest(str(scoring), get_scorer_names())}")
    name = scoring.strip().lower()
    ceiling = 0.0 if name.startswith("neg_") else None if name in _UNBOUNDED else 1.0
    return Metric(name, get_scorer(name), ceiling, origin)


def metric_of(spec: FitSpec, scoring: Any) -> Metric | None:
    """Take the user's scoring, or else their search's, or else the usual one for the task."""
    model, task = spec.model, task_of(spec.model)
    if scoring is not None:
        return _named_metric(scoring, "as asked")
    own = model.scoring if is_search(model) else None
    if isinstance(own, dict | list | tuple | set) and isinstance(model.refit, str):
        own = own.get(model.refit) if isinstance(own, dict) else model.refit
    if isinstance(own, str) or callable(own):
        return _named_metric(own, "the search's own")
    if task is None or spec.y is None:
        return None
    ranks = spec.shape.classes == 2 and (
        hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    )
    name = "r2" if task == "regression" else "roc_auc" if ranks else "accuracy"
    return _named_metric(name, "the default, which `--scoring` changes")


@dataclass(frozen=True)
class HeldOut:
    train: FitSpec
    test: FitSpec
    note: str


def _own_split(spec: FitSpec, cv: Any) -> tuple[Any, Any]:
    """Return the last split, which for rows in time order has the longest past."""
    try:
        splitter = check_cv(cv, spec.y, classifier=task_of(spec.model) == "classification")
        *_, (train, test) = splitter.split(spec.X, spec.y, spec.fit_params.get("groups"))
    except (ValueError, TypeError) as error:
        raise InputError(f"The rows cannot be split by this cv: {error!s:.200}") from error
    positions = np.arange(spec.shape.rows)
    return np.sort(positions[train]), np.sort(positions[test])


def _random_split(spec: FitSpec) -> tuple[Any, Any]:
    """Hold out rows from all over the data, but never the first row of a class."""
    rows = spec.shape.rows
    is_held = np.zeros(rows, bool)
    count = min(int(_HELD_OUT_SHARE * rows), _MOST_HELD_OUT)
    is_held[np.random.default_rng(0).choice(rows, count, replace=False)] = True
    if spec.shape.classes and np.ndim(spec.y) == 1:
        is_held[np.unique(class_codes(spec.y)[1], return_index=True)[1]] = False
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def hold_out(spec: FitSpec, cv: Any) -> HeldOut:
    """Split by the user's `cv`, or else by their search's own splitter, or else at random."""
    own = spec.model.cv if is_search(spec.model) else None
    if cv is None and own is not None and not isinstance(own, int):
        cv = own
    if cv is None:
        (train, test), note = _random_split(spec), _AT_RANDOM
    else:
        train, test = _own_split(spec, copy.deepcopy(cv) if hasattr(cv, "split") else cv)
        test = test[np.sort(scattered(len(test), _MOST_HELD_OUT))]
        splitter = type(cv).__name__ if hasattr(cv, "split") else "your cv"
        note = f"Those rows are from the last split of {splitter}."
    sampler = Sampler(spec)
    return HeldOut(sampler.at(train), sampler.at(test), note)
