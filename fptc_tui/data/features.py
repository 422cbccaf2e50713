"""From a table's columns to one matrix, with scikit-learn's transformers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fptc_tui.data.cells import DataColumn, understand
from fptc_tui.data.free_text import MAX_CATEGORIES, is_free_text, vectorised
from fptc_tui.data.options import ReadOptions
from fptc_tui.data.stream import check_size
from fptc_tui.data.table import DataTable
from fptc_tui.errors import InputError
from fptc_tui.text import counted

_ID_NAME = re.compile(r"(?i:(?:.*[ _.-])?(?:id|uuid)|index|idx|row|rowid|row[ _]?number)|.*[a-z]I[Dd]")
_CHUNK_CELLS = 200_000
_FILLED_ROWS = 2048
_MOST_DENSE_WORDS = 25_000_000  # cells


def _row_chunks(rows: int, columns: int, fewest: int = 1) -> Iterator[slice]:
    """Give slices of rows. Whole-matrix steps would each make a temporary copy of it."""
    step = max(fewest, _CHUNK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def _is_id(table: DataTable, name: str, values: Any) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < 3 or np.isinf(values).any() or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if _ID_NAME.fullmatch(name):
        return distinct > 0.5
    if table.has_header:
        return distinct == 1
    # Headerless: a first column that counts the rows, or that holds long, mostly distinct serial numbers.
    return bool((np.diff(values) == 1).all() or (distinct > 0.9 and np.median(values) >= 100_000))


def _understand_columns(table: DataTable, options: ReadOptions, kept: set[str]) -> dict[str, DataColumn]:
    """Leave numbers in the frame, and return the categorical columns."""
    categorical, first = {}, table.names[0]
    for name, dtype in table.frame.dtypes.items():
        maybe_id = name not in kept and (
            _ID_NAME.fullmatch(name) or (name == first and table.is_nameless(name) and table.label is None)
        )
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not maybe_id:
            continue
        column = understand(table.frame[name], options, table.decimal)
        if column.kind == "categories":
            del table.frame[name]
            if name not in kept and column.levels > max(2 if maybe_id else 15, len(column.values) / 2):
                table.notes.append(
                    f"Dropped {name!r}: an id, with {column.levels:,} values (--text reads words)."
                )
            else:
                categorical[name] = column
        elif maybe_id and _is_id(table, name, column.values):
            del table.frame[name]
            table.notes.append(f"Dropped {name!r}: it looks like a row index or id (--keep keeps it).")
        else:
            table.frame[name] = column.values
            if column.kind == "dates":
                table.notes.append(f"Read {name!r} as dates, counted in days.")
    return categorical


def _one_hot(name: str, column: DataColumn, notes: list[str]) -> Any:
    codes = column.values.reshape(-1, 1)
    if gaps := int(np.isnan(codes).sum()):
        codes = SimpleImputer(strategy="most_frequent").fit_transform(codes)
        notes.append(f"Filled {counted(gaps, 'cell')} of {name!r} with its most frequent value.")
    encoded = OneHotEncoder(max_categories=MAX_CATEGORIES).fit_transform(codes)
    note = f"One-hot encoded {name!r} as {counted(encoded.shape[1], 'feature')}"
    if column.levels > encoded.shape[1]:
        note += f"; the rarest of its {column.levels:,} values share one"
    if column.merged:
        note += f"; {counted(column.merged, 'other spelling')} merged"
    notes.append(note + ".")
    return encoded


def _refuse_infinite(name: str, row: int) -> InputError:
    return InputError(
        f"column {name!r} holds an infinite value in data row {row + 1}. Mend it, or use --drop."
    )


def _fill_dense(table: DataTable, X: Any) -> None:
    """Write the frame's numbers into the first columns of X, imputed."""
    frame = table.frame
    X, gaps = X[:, : frame.shape[1]], np.zeros(frame.shape[1], dtype=int)
    columns = [values.to_numpy() for _, values in frame.items()]
    for chunk in _row_chunks(len(X), X.shape[1], _FILLED_ROWS):
        block = X[chunk]
        for place, values in enumerate(columns):
            block[:, place] = values[chunk]
        if not np.isfinite(block).all():
            if np.isinf(block).any():
                row, column = np.argwhere(np.isinf(block))[0]
                raise _refuse_infinite(frame.columns[column], frame.index[chunk][row])
            gaps += np.isnan(block).sum(axis=0)
    for i in np.flatnonzero(gaps):
        X[:, [i]] = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(X[:, [i]])
        filling = "zeros, as it is empty" if gaps[i] == len(X) else "its median"
        table.notes.append(f"Filled {counted(gaps[i], 'cell')} of {frame.columns[i]!r} with {filling}.")


def _sparse_matrix(table: DataTable, encoded: list[Any]) -> Any:
    X = table.sparse if table.sparse.dtype == np.float32 else table.sparse.astype(float)
    if np.isinf(X.data).any():
        entries = X.tocoo()
        at = int(np.isinf(entries.data).argmax())
        raise _refuse_infinite(table.sparse_names[entries.col[at]], entries.row[at])
    if gaps := int(np.isnan(X.data).sum()):
        X = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(X)
        table.notes.append(f"Filled {counted(gaps, 'cell')} with their columns' medians.")
    numbers = np.empty(table.frame.shape, X.dtype)
    _fill_dense(table, numbers)
    X = sparse.hstack([X, sparse.csr_matrix(numbers), *encoded], format="csr", dtype=X.dtype)
    # svmlight's reader gives 64-bit indices, which trees and liblinear refuse; this picks the narrowest.
    return sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)


def _dense_matrix(table: DataTable, encoded: list[Any]) -> Any:
    rows, start = table.frame.shape
    width = start + sum(block.shape[1] for block in encoded)
    check_size(8 * rows * width)
    X = np.empty((rows, width), np.float32 if set(table.frame.dtypes) == {np.dtype("float32")} else float)
    _fill_dense(table, X)
    table.frame = pd.DataFrame()  # frees it before scaling
    for block in encoded:
        X[:, start : start + block.shape[1]] = block.toarray()
        start += block.shape[1]
    return X


def standardise(X: Any) -> Any:
    """Scale the columns in place. Sparse data is not centred, which would fill it."""
    if sparse.issparse(X):
        return StandardScaler(with_mean=False, copy=False).fit_transform(X)
    scaler = StandardScaler(copy=False)
    for chunk in _row_chunks(*X.shape):
        scaler.partial_fit(X[chunk])
    for chunk in _row_chunks(*X.shape):
        X[chunk] = scaler.transform(X[chunk])
    return X


def _take_texts(table: DataTable, options: ReadOptions, kept: set[str]) -> dict[str, Any]:
    """Take the columns of free text out of the frame."""
    named = {table.find(name, "--text") for name in options.text}
    found = [
        name
        for name in table.frame
        if name in named or (name not in kept and is_free_text(table.frame[name]))
    ]
    texts = {name: table.frame.pop(name) for name in found}
    for name in found:
        if not (options.find_text or name in named):
            del texts[name]
            table.notes.append(f"Dropped {name!r}: free text, as asked.")
    return texts


def build_matrix(table: DataTable, options: ReadOptions) -> tuple[Any, int]:
    """Return the unscaled matrix, and the number of columns that went into it."""
    kept = {table.find(name, "--keep") for name in options.keep}
    texts, categorical = _take_texts(table, options, kept), _understand_columns(table, options, kept)
    others = table.frame.shape[1] + len(categorical) + len(table.sparse_names)
    if not (columns := others + len(texts)):
        raise InputError(" ".join(["no feature column is left beside the label.", *table.notes[-3:]]))
    encoded = [_one_hot(name, column, table.notes) for name, column in categorical.items()]
    words = [vectorised(table, name, series, bool(others)) for name, series in texts.items()]
    cells = sum(block.shape[0] * block.shape[1] for block in words)
    if table.sparse is None and (not others or cells > _MOST_DENSE_WORDS):
        table.sparse = sparse.csr_matrix((len(table.frame), 0))
    encoded += words
    return (_dense_matrix if table.sparse is None else _sparse_matrix)(table, encoded), columns


def as_read(table: DataTable, options: ReadOptions) -> Any:
    """Return the frame with nothing dropped, filled or encoded."""
    # Only numbers that pandas left as text are mended.
    frame = table.frame.reset_index(drop=True).infer_objects()
    if not frame.shape[1]:
        raise InputError("no feature column is left beside the label.")
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O":
            with suppress(InputError):  # what an unclear cell means is the model's business
                if (column := understand(frame[name], options, table.decimal)).kind == "numbers":
                    frame[name] = column.values
    return frame
