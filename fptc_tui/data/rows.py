"""Rows of whatever holds them: numpy, scipy, pandas, polars, Arrow, CatBoost's Pool or a list."""

import math
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2
_PLAIN_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "polars",
    "pyarrow",
    "catboost",
    "datetime",
    "decimal",
    "pathlib",
)
_LOOKED_AT = 32


def is_sparse(X: Any) -> bool:
    return hasattr(X, "nnz") and hasattr(X, "tocsr")


def library_of(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def is_plain_data(X: Any, depth: int = 3) -> bool:
    """Say, from a sample of its rows, whether they can be read without running any of the user's code."""
    if X is None or type(X) in (str, bytes, int, float, bool):
        return True
    if type(X) in (list, tuple, set, dict):
        cells = [*X.values()] if isinstance(X, dict) else [*X] if isinstance(X, set) else X
        sample = (*cells[:_LOOKED_AT], *cells[:: len(cells) // _LOOKED_AT + 1])
        return depth == 0 or all(is_plain_data(each, depth - 1) for each in sample)
    if library_of(X) not in _PLAIN_LIBRARIES:
        return False
    if library_of(X) == "pandas" and hasattr(X, "iloc"):
        X = X.iloc[:_LOOKED_AT].to_numpy() if object in np.atleast_1d(X.dtypes).tolist() else None
    is_of_objects = isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim
    return not is_of_objects or is_plain_data(X[:_LOOKED_AT].ravel().tolist(), depth)


def row_count(X: Any) -> int:
    """Count the rows. It is 0 for what has none, such as a number, a text or a generator."""
    if isinstance(sizes := getattr(X, "shape", None), tuple):
        return int(sizes[0]) if sizes else 0
    return len(X) if isinstance(X, Sized) and not isinstance(X, str | bytes | Mapping | set | type) else 0


def scattered(rows: int, count: int) -> Any:
    """Return the start of a shuffle that spreads evenly whatever the rows' order, without making the rest."""
    stride = max(round(rows * _GOLDEN_SECTION), 1)
    while math.gcd(stride, rows) != 1:
        stride += 1
    return np.arange(min(count, rows), dtype=np.int64) * stride % rows


def take(X: Any, rows: Any) -> Any:
    """Return the rows at these rising positions, in the same kind of container."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if is_sparse(X):
        return X[rows] if X.format in ("csr", "csc") else X.tocsr()[rows]
    if library_of(X) == "pyarrow":
        return X.take(rows)
    if library_of(X) == "catboost":
        return X.slice(rows)
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def block(X: Any, start: int, stop: int) -> Any:
    """Return neighbouring rows, laid out in memory as X is."""
    if isinstance(X, np.ndarray):
        return np.array(X[start:stop], order="K")
    return getattr(X, "iloc", X)[start:stop]
