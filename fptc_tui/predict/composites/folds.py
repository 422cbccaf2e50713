"""How a search splits its rows."""

import copy
import math
import time
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from fptc_tui.errors import InputError

_MOST_SPLITS = 20
_MOST_ROWS = 1_000_000  # more are split in the same shares


@dataclass(frozen=True)
class Folds:
    count: int
    train_share: float
    test_share: float


def read_folds(cv: Any, rows: int, groups: Any, until: float = math.inf) -> Folds:
    if hasattr(cv, "__next__"):
        raise InputError("The search's cv is a generator, which looking at would use up. Pass a list.")
    splitter = copy.copy(check_cv(cv))
    if hasattr(splitter, "random_state"):
        splitter.random_state = 0  # never the generator that the real search will use
    try:
        count = splitter.get_n_splits(np.empty((rows, 0)), None, groups)
    except ValueError as error:
        raise InputError(f"The folds cannot be counted ({error}). Pass the groups in fit_params.") from error
    if "KFold" in type(splitter).__name__:
        folds = count // getattr(splitter, "n_repeats", 1)
        return Folds(count, 1 - 1 / folds, 1 / folds)
    if groups is None and getattr(splitter, "random_state", None) is not None:
        counted = any(isinstance(getattr(splitter, size, None), int) for size in ("test_size", "train_size"))
        rows = rows if counted else min(rows, _MOST_ROWS)
    positions, sizes = np.arange(rows), []
    if groups is None and "Group" in type(splitter).__name__:  # any other would warn that it ignores them
        groups = positions
    splits = splitter.split(np.empty((rows, 0)), positions % 2, groups)
    for train, test in islice(splits, _MOST_SPLITS):
        sizes.append((len(train), len(test)))
        # Shuffled splits are all of one size.
        if time.monotonic() > until and hasattr(splitter, "random_state"):
            break
    train_share, test_share = np.mean(sizes, axis=0) / rows
    return Folds(count, float(train_share), float(test_share))
