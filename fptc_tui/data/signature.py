"""A digest that tells one dataset from another, and stays the same as rows are added to its end."""

import hashlib
from typing import Any

import numpy as np

from fptc_tui.data.rows import is_sparse, row_count, take
from fptc_tui.log import swallowing

_FIRST_ROWS = 32


def _content(data: Any) -> bytes:
    rows = take(data, np.arange(min(row_count(data), _FIRST_ROWS)))
    if is_sparse(rows):
        return rows.indices.astype(np.int64).tobytes() + rows.data.astype(float).tobytes()
    cells = np.asarray(rows, object if isinstance(rows, list) else None)
    return cells.astype(float).tobytes() if cells.dtype.kind in "biuf" else ascii(cells.tolist()).encode()


def signature(X: Any, y: Any) -> str | None:
    """Return a digest of its first rows, or None where those can be read only by copying it all."""
    if not is_sparse(X) or X.format in ("csr", "csc"):
        with swallowing("taking the signature of X"):  # X is whatever the estimator takes
            return hashlib.sha256(_content(X) + (b"" if y is None else _content(y))).hexdigest()[:12]
    return None
