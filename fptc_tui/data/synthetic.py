"""The synthetic dataset of Algorithm 1."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.datasets import make_classification

from fptc_store import Protocol


@lru_cache(maxsize=1)
def pool(rows: int, features: int, seed: int) -> tuple[Any, Any]:
    return make_classification(n_samples=rows, n_features=features, random_state=seed)


def draw(protocol: Protocol, round_: int, features: int, rows: int) -> tuple[Any, Any]:
    """Draw random rows of the first columns. The same job always gets the same data."""
    X, y = pool(protocol.pool_rows, protocol.pool_features, protocol.seed)
    random = np.random.default_rng([protocol.seed, round_, features, rows])
    chosen = random.choice(len(y), rows, replace=False)
    return X[chosen, :features], y[chosen]
