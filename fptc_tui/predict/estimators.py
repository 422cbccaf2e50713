"""Facts about any scikit-learn-compatible estimator."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from fptc_tui.data.options import Task
from fptc_tui.data.shape import Shape, shape_of
from fptc_tui.errors import InputError
from fptc_tui.measure.limits import usable_cores


def estimator_type(model: Any) -> str | None:
    with suppress(AttributeError):
        return get_tags(model).estimator_type
    return getattr(model, "_estimator_type", None)


def task_of(model: Any) -> Task | None:
    tasks: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}
    return tasks.get(estimator_type(model))


def is_pairwise(model: Any) -> bool:
    with suppress(AttributeError):
        return get_tags(model).input_tags.pairwise
    return False


def workers(model: Any) -> int:
    """How many of its `n_jobs` can really run at once."""
    jobs, cores = getattr(model, "n_jobs", None) or 1, usable_cores()
    return max(1, min(cores, jobs if jobs > 0 else cores + 1 + jobs))


def measure_shape(model: Any, X: Any, y: Any, most_labels: int | None = None) -> Shape:
    """With `most_labels`, classes are counted among that many evenly spaced rows."""
    if not (hasattr(model, "fit") and hasattr(model, "get_params")) or isinstance(model, type):
        raise InputError(f"{model!r} is no estimator. Pass an instance that has fit and get_params.")
    sizes = getattr(X, "shape", None) or (len(X) if hasattr(X, "__len__") else 0,)
    if 0 in sizes:
        raise InputError("X is empty, or is no array, sparse matrix, DataFrame or list.")
    if y is not None and (labels := y.shape[0] if hasattr(y, "shape") else len(y)) != sizes[0]:
        raise InputError(f"X has {sizes[0]:,} rows and y has {labels:,}. They must match.")
    classes = 0
    if y is not None and task_of(model) == "classification":
        step = -(-sizes[0] // most_labels) if most_labels else 1
        values = np.asarray(getattr(y, "iloc", y)[::step]).ravel()
        classes = len(set(values) if values.dtype == object else np.unique(values))
    return shape_of(X, classes)
