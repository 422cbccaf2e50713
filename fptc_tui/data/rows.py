"""Rows of whatever holds them: numpy, scipy, pandas, polars, Arrow, CatBoost's Pool or a list."""

import math
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


def is_sparse(X: Any) -> bool:
    return hasattr(X, "nnz") and hasattr(X, "tocsr")


def library_of(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def row_count(X: Any) -> int:
    """0 for what has no rows, such as a number, a text or a generator."""
    if isinstance(sizes := getattr(X, "shape", None), tuple):
        return int(sizes[0]) if sizes else 0
    return len(X) if isinstance(X, Sized) and not isinstance(X, str | bytes | Mapping | set | type) else 0


def scattered(rows: int, count: int) -> Any:
    """The start of a shuffle that spreads evenly whatever the rows' order, and costs only what is taken."""
    stride = max(round(rows * _GOLDEN_SECTION), 1)
    while math.gcd(stride, rows) != 1:
        stride += 1
    return np.arange(min(count, rows), dtype=np.int64) * stride % rows


def take(X: Any, rows: Any) -> Any:
    """The rows at these rising positions, in the same kind of container."""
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
    """Neighbouring rows, laid out in memory as X is."""
    if isinstance(X, np.ndarray):
        return np.array(X[start:stop], order="K")
    return getattr(X, "iloc", X)[start:stop]
