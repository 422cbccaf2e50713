"""Samples of a fit's rows, each with the labels and the arguments of `fit` that belong to them."""

import inspect
import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from sklearn.utils import check_array

from fptc_tui.data.rows import block, is_sparse, row_count, scattered, take
from fptc_tui.predict.core.estimators import is_pairwise
from fptc_tui.predict.core.spec import FitSpec, class_codes
from fptc_tui.predict.probing.overlap import is_among

_ROWS_PER_CLASS = 5  # enough for an estimator's own stratified folds
_MOST_CLASSES = 1000
_FEWEST_VALIDATION_ROWS = 200
_MOST_CHECKED_CELLS = 10_000_000
_MOST_CHECKED_COLUMNS = 256
_ABOUT_COLUMNS = "feature"  # in the name of an argument such as cat_features
# scikit-learn 1.6 renamed it.
_FINITE = next(name for name in inspect.signature(check_array).parameters if name.endswith("_all_finite"))


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Any
    fit_params: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return row_count(self.X)


class Rows(Protocol):
    """A Sampler, or its stand-in in another process."""

    def sample(self, rows: float) -> Sample: ...

    def beside_rows(self) -> Sample:
        """Return all of y and of the arguments, without X."""

    def validation_overlaps(self) -> list[bool]:
        """Say for each validation table in turn whether its rows are among X's."""

    def matrix(self, dtype: Any, sparse_format: str) -> tuple[Sample, float]:
        """Return all rows as one matrix of numbers, and the seconds that a fit spends on converting them."""


def as_matrix(X: Any, dtype: Any, sparse_format: str) -> Any:
    return check_array(X, dtype=dtype, accept_sparse=sparse_format, **{_FINITE: False})


def _holds_collections(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) < 100 and any(map(row_count, value))


def _tables(value: Any) -> list[Any]:
    """List the tables in an argument, such as `eval_set`."""
    if _holds_collections(value):
        return [table for item in value for table in _tables(item)]
    return [value] if len(getattr(value, "shape", ())) > 1 and row_count(value) else []


def _cut(value: Any, chosen: dict[int, Any]) -> Any:
    """Cut whatever has one value for each row of a table to the rows that were chosen of that table."""
    if _holds_collections(value):
        return (list if isinstance(value, list) else tuple)(_cut(item, chosen) for item in value)
    return take(value, chosen[rows]) if (rows := row_count(value)) in chosen else value


class Sampler:
    """Draws samples of a fit's data. With `most_labels`, rare classes are looked for among that many rows."""

    def __init__(self, spec: FitSpec, most_labels: int | None = None) -> None:
        self.spec, self._most_labels = spec, most_labels

    def _of_each_class(self) -> Any:
        spec = self.spec
        if not 0 < spec.shape.classes <= _MOST_CLASSES:
            return []
        if is_sparse(spec.y) or (len(getattr(spec.y, "shape", ())) > 1 and spec.y.shape[1] > 1):
            return self._of_each_label()
        try:
            looked_at, codes = class_codes(spec.y, self._most_labels)
        except (TypeError, ValueError):  # a list or a set of labels in each row
            return []
        if len(codes) != len(looked_at):
            return []
        by_class = looked_at[np.argsort(codes.astype(np.int16), kind="stable")]
        groups = np.split(by_class, np.cumsum(np.bincount(codes))[:-1])
        return np.concatenate([group[scattered(len(group), _ROWS_PER_CLASS)] for group in groups])

    def _of_each_label(self) -> Any:
        y = self.spec.y
        if y.shape[1] > _MOST_CLASSES:
            return []
        return np.asarray((y.tocsc() if is_sparse(y) else np.asarray(y)).argmax(axis=0)).ravel()

    def _with_a_gap(self) -> Any:
        """Find rows that have a missing value. One NaN fails many a fit, and a sample would miss it."""
        X, shape = self.spec.X, self.spec.shape
        if shape.rows * shape.features > _MOST_CHECKED_CELLS:
            return []
        parts = [X] if isinstance(X, np.ndarray) else []
        if hasattr(X, "columns") and hasattr(X, "iloc") and shape.features <= _MOST_CHECKED_COLUMNS:
            parts = [X.iloc[:, i].to_numpy() for i, dtype in enumerate(X.dtypes) if dtype.kind == "f"]
        with np.errstate(all="ignore"):
            gapped = (part for part in parts if part.dtype.kind == "f" and not np.isfinite(part.sum()))
            return next((np.argwhere(~np.isfinite(part))[:1, 0] for part in gapped), [])

    @cached_property
    def _witnesses(self) -> Any:
        """The rows that every sample holds."""
        return np.union1d(self._of_each_class(), self._with_a_gap()).astype(np.int64)

    @cached_property
    def _indexable(self) -> Any:
        X = self.spec.X
        return X.tocsr() if is_sparse(X) and X.format not in ("csr", "csc") else X

    @cached_property
    def _queries(self) -> Any:
        """Count the rows of each of a ranker's queries, in their order."""
        for key, value in self.spec.fit_params.items():
            name = key.rpartition("__")[2]
            if name == "group" and value is not None and np.sum(value) == self.spec.shape.rows:
                return np.asarray(value, dtype=np.int64)
            if name in ("qid", "group_id") and row_count(value) == self.spec.shape.rows:
                ids = np.asarray(value)
                return np.diff(np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True]))
        return None

    def _of_whole_queries(self, rows: float) -> Sample:
        """Draw whole queries."""
        # A ranker's work is in the pairs within each query. Its validation sets stay whole.
        spec, sizes = self.spec, self._queries
        queries = np.sort(scattered(len(sizes), max(math.ceil(len(sizes) * rows / spec.shape.rows), 2)))
        chosen = np.flatnonzero(np.repeat(np.isin(np.arange(len(sizes)), queries), sizes))
        by_size = {len(sizes): queries, spec.shape.rows: chosen}
        keywords = {
            key: value if _ABOUT_COLUMNS in key or "eval_" in key else _cut(value, by_size)
            for key, value in spec.fit_params.items()
        }
        return Sample(take(self._indexable, chosen), take(spec.y, chosen), keywords)

    def _fit_params(self, chosen: Any) -> dict[str, Any]:
        rows, given = self.spec.shape.rows, self.spec.fit_params
        by_size = {
            size: np.sort(scattered(size, max(size * len(chosen) // rows, _FEWEST_VALIDATION_ROWS)))
            for value in given.values()
            for size in map(row_count, _tables(value))
        }
        return {
            key: value if _ABOUT_COLUMNS in key.rpartition("__")[2] else _cut(value, by_size | {rows: chosen})
            for key, value in given.items()
        }

    def sample(self, rows: float) -> Sample:
        """Draw rows from all over the data, in their own order. A larger sample holds a smaller one."""
        spec = self.spec
        if rows >= spec.shape.rows:
            return Sample(spec.X, spec.y, spec.fit_params)
        if self._queries is not None:
            return self._of_whole_queries(rows)
        witnesses = self._witnesses
        others = scattered(spec.shape.rows, int(rows) + len(witnesses))
        others = others[~np.isin(others, witnesses)][: max(int(rows) - len(witnesses), 0)]
        return self._of_rows(np.sort(np.concatenate([witnesses, others])))

    def _of_rows(self, chosen: Any) -> Sample:
        spec = self.spec
        X = take(self._indexable, chosen)
        if spec.shape.features == spec.shape.rows and is_pairwise(spec.model):
            X = X.iloc[:, chosen] if hasattr(X, "iloc") else (X if is_sparse(X) else np.asarray(X))[:, chosen]
        return Sample(X, None if spec.y is None else take(spec.y, chosen), self._fit_params(chosen))

    def beside_rows(self) -> Sample:
        return Sample(None, self.spec.y, self.spec.fit_params)

    def validation_overlaps(self) -> list[bool]:
        spec = self.spec
        tables = _tables([spec.fit_params.get(key) for key in ("eval_set", "eval_X")])
        return [is_among(table, spec.X) for table in tables if table.shape[1] == spec.shape.features]

    def matrix(self, dtype: Any, sparse_format: str) -> tuple[Sample, float]:
        start = time.perf_counter()
        X = as_matrix(self.spec.X, dtype, sparse_format)
        return replace(self.beside_rows(), X=X), time.perf_counter() - start

    def block(self, start: int, stop: int) -> Any:
        return block(self.spec.X, start, stop)

    def smaller(self, rows: float) -> FitSpec:
        """Return the same fit, on a sample."""
        return self._as_spec(self.sample(rows))

    def at(self, positions: Any) -> FitSpec:
        """Return the same fit, on the rows at these rising positions."""
        return self._as_spec(self._of_rows(positions))

    def _as_spec(self, drawn: Sample) -> FitSpec:
        shape = replace(self.spec.shape, rows=drawn.rows)
        return FitSpec(self.spec.model, shape, drawn.X, drawn.y, drawn.fit_params)
