"""Whether a validation table's rows are also training rows. Samples of the two would no longer share them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fptc_tui.data.rows import is_sparse, library_of, row_count, scattered, take

_MOST_KNOWN_ROWS = 50_000
_MOST_SOUGHT_ROWS = 20_000
_MOST_COLUMNS = 16
_SHARED = 0.5  # of the table's rows
_CLEAR_DEVIATIONS = 4


def _fingerprints(X: Any, rows: Any) -> Any:
    rows, features = np.sort(rows), X.shape[1]
    if is_sparse(X):
        return take(X, rows) @ np.random.default_rng(0).random(features)
    step = math.ceil(features / _MOST_COLUMNS)
    some = (
        X.select(range(0, features, step)) if library_of(X) == "pyarrow" else getattr(X, "iloc", X)[:, ::step]
    )
    part = take(some, rows)
    frame = part if isinstance(part, pd.DataFrame) else pd.DataFrame(np.asarray(part))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _is_found(table: Any, X: Any) -> bool:
    """Say whether a table's rows are among X's."""
    # Rows may be alike by chance, so the table's must be found more often than X's own other rows are.
    rows = row_count(X)
    count = min(rows // 2, _MOST_KNOWN_ROWS)
    order = scattered(rows, count + _MOST_SOUGHT_ROWS)
    known = _fingerprints(X, order[:count])
    twins = np.isin(_fingerprints(X, order[count:]), known)
    found = np.isin(_fingerprints(table, scattered(row_count(table), _MOST_SOUGHT_ROWS)), known)
    chance = twins.mean()
    noise = math.sqrt(chance * (1 - chance) * (1 / len(twins) + 1 / len(found)))
    return bool(found.mean() - chance > max(_SHARED * (1 - chance) * count / rows, _CLEAR_DEVIATIONS * noise))


def is_among(table: Any, X: Any) -> bool:
    try:
        return table is X or (row_count(X) > 1 and _is_found(table, X))
    except (AttributeError, TypeError):  # a Pool hides its rows, and a cell that holds a list has no hash
        return False
