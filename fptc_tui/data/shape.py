"""The few numbers about a matrix that cost models use. Each is found from a small sample of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fptc_tui.data.rows import is_sparse, library_of, take

_SAMPLE_ROWS = 128
_SAMPLE_COLUMNS = 256


@dataclass(frozen=True)
class Shape:
    """The sizes of a dataset.

    `density` is the share of cells that differ from their column's usual value: the non-zeros, had the
    data not been centred. `variety` is the columns' mean entropy, from 0 (constant) to 1 (no value twice),
    where dense data was seen. `classes` is 0 for regression and clustering."""

    rows: int
    features: int
    classes: int = 2
    density: float = 1.0
    sparse: bool = False
    itemsize: int = 8
    variety: float | None = None

    @property
    def stored_per_row(self) -> float:
        return max(1.0, self.features * (self.density if self.sparse else 1))

    @property
    def stored(self) -> float:
        return self.rows * self.stored_per_row

    @property
    def bytes(self) -> float:
        return self.stored * (self.itemsize + 4 * self.sparse)


def evenly(count: int, most: int) -> Any:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _variety(ordered: Any) -> float:
    """Measure how varied the values are, of columns that are each sorted."""
    rows = len(ordered)
    starts = np.ones(ordered.shape, bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    repeats = np.diff(np.flatnonzero(starts.T), append=starts.size)
    return max(0.0, 1 - float(repeats @ np.log(repeats) / ordered.size / np.log(max(rows, 2))))


def shape_of(X: Any, classes: int) -> Shape:
    sizes: tuple[int, ...] = getattr(X, "shape", ())
    if len(sizes) > 2:  # images, or several series a row
        return Shape(int(sizes[0]), math.prod(sizes[1:]), classes)
    if len(sizes) != 2:  # texts, or a list of rows
        first = next(iter(X))
        return Shape(len(X), len(first) if isinstance(first, list | tuple | np.ndarray) else 1, classes)
    rows, features = map(int, X.shape)
    if is_sparse(X):
        return Shape(rows, features, classes, X.nnz / (rows * features), True, X.dtype.itemsize)
    picked = evenly(rows, _SAMPLE_ROWS), evenly(features, _SAMPLE_COLUMNS)
    if isinstance(X, np.ndarray):
        sample = np.asarray(X[np.ix_(*picked)])
    elif hasattr(X, "iloc"):
        sample = np.asarray((X.iloc[:, picked[1]] if features > _SAMPLE_COLUMNS else X).iloc[picked[0]])
    elif library_of(X) == "pyarrow":
        columns = take(X.select(picked[1].tolist()), picked[0]).columns
        cells = [np.asarray(column) for column in columns]
        sample = np.column_stack(
            [each if each.dtype.kind in "biuf" else each.astype(object) for each in cells]
        )
    else:
        sample = np.asarray(take(X, picked[0]))
    if sample.dtype.kind not in "biuf":
        return Shape(rows, features, classes)
    ordered = np.sort(sample, axis=0)
    density = max(float((sample != ordered[len(sample) // 2]).mean()), 1 / sample.size)
    itemsize = 4 if sample.dtype == np.float32 else 8
    return Shape(rows, features, classes, density, False, itemsize, _variety(ordered))
