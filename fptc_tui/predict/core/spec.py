"""The fit that is asked about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fptc_tui.data.rows import is_sparse, row_count, take
from fptc_tui.data.shape import Shape, evenly, shape_of
from fptc_tui.errors import InputError
from fptc_tui.predict.core.estimators import is_estimator, scikit_learn_class, task_of

_LARGEST_COUNT = 2**63 - 1


@dataclass(frozen=True)
class FitSpec:
    """The call `model.fit(X, y, **fit_params)`. Without X, only the shape is known."""

    model: Any
    shape: Shape
    X: Any = None
    y: Any = None
    fit_params: dict[str, Any] = field(default_factory=dict)


def class_codes(y: Any, most: int | None = None) -> tuple[Any, Any]:
    """Return at most `most` evenly spaced rows, and their labels as whole numbers from 0."""
    rows = row_count(y)
    looked_at = evenly(rows, most) if most and rows > most else np.arange(rows)
    labels = np.asarray(take(y, looked_at) if len(looked_at) < rows else y)
    return looked_at, pd.factorize(labels.ravel(), use_na_sentinel=False)[0]


def _classes(y: Any, most_labels: int | None) -> int:
    if is_sparse(y):
        return 2  # each of many labels is there or not
    try:
        return int(class_codes(y, most_labels)[1].max()) + 1
    except (TypeError, ValueError):  # a list or a set of labels in each row
        return 2


def measure(
    model: Any, X: Any, y: Any = None, fit_params: Any = None, most_labels: int | None = None
) -> FitSpec:
    """Find the shape of a fit. With `most_labels`, classes are counted among that many evenly spaced rows."""
    if not is_estimator(model):
        raise InputError(f"{model!r:.200} is no estimator. Pass an instance that has fit and get_params.")
    fit_params = {} if fit_params is None else fit_params
    if not isinstance(fit_params, Mapping) or not all(isinstance(key, str) for key in fit_params):
        raise InputError("fit_params must be a dict of the keywords that fit takes.")
    rows = row_count(X)
    if not rows or 0 in getattr(X, "shape", ()):
        raise InputError("X is empty, or is no array, sparse matrix, DataFrame or list.")
    if y is not None and row_count(y) != rows:
        raise InputError(f"X has {rows:,} rows and y has {row_count(y):,}. They must match.")
    classes = _classes(y, most_labels) if y is not None and task_of(model) == "classification" else 0
    return FitSpec(model, shape_of(X, classes), X, y, dict(fit_params))


def check_parameters(model: Any) -> None:
    """Refuse the values that its `fit` would, as far as that can be told without fitting."""
    name = type(model).__name__
    for key, value in model.get_params(deep=False).items():
        numbers = value[:100] if isinstance(value, list | tuple) else [value]
        if any(isinstance(number, Integral) and abs(int(number)) > _LARGEST_COUNT for number in numbers):
            raise InputError(f"The {key!r} parameter of {name} is too large: the limit is {_LARGEST_COUNT}.")
        if (
            key == "n_estimators"
            and value is not None
            and not (isinstance(value, Integral) and int(value) >= 0)
        ):
            raise InputError(f"The 'n_estimators' parameter of {name} must be a count, not {value!r:.50}.")
    # A subclass with a fit of its own may read its parameters in its own way.
    if scikit_learn_class(model) and hasattr(model, "_parameter_constraints"):
        try:
            model._validate_params()
        except ValueError as error:
            raise InputError(f"{error!s:.500}") from error
