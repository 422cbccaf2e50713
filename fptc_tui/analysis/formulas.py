"""The paper's complexity F, and the corrected one. `count` is sag's iterations or the forest's trees."""

import math
from collections.abc import Callable

Formula = Callable[[str, int, int, int, float], float]

# What sag spends on a row whatever its width (the draw, the loss), in features' worth.
SAG_ROW_COST = 10
# The paper gives no way to know Q beforehand. This is scikit-learn's default max_iter.
FPTC_EPOCHS = 100


def fptc(model: str, rows: int, features: int, classes: int, count: float) -> float:
    # Floats from the start: n_iter_ is an int32, and this product overflows one.
    n, v, m, count = float(rows), float(features), float(classes), float(count)
    if model == "logreg":
        return count * m**2 * v * n
    return count * (m + 1) * n * v * math.log2(n)


def weight_vectors(classes: int) -> int:
    return classes if classes > 2 else 1


def corrected(model: str, rows: int, features: int, classes: int, count: float) -> float:
    """Return the corrected complexity."""
    # An epoch is linear in its weight vectors, and a split looks at √v features.
    n, v, count = float(rows), float(features), float(count)
    if model == "logreg":
        # Half of the work on a feature is shared by all classes.
        return count * n * (v + SAG_ROW_COST) * (weight_vectors(classes) + 1) / 2
    return count * n * max(1, math.isqrt(int(v))) * math.log2(n) ** 2
