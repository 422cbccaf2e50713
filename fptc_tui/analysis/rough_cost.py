"""A study fit's rough seconds on a reference core: weights for the ETA, which measured fits then rescale."""

from fptc_tui.analysis.formulas import corrected

SECONDS_PER_UNIT = {"logreg": 1e-8, "forest": 7e-9}
SECONDS_PER_TREE = 2.5e-3


def rough_seconds(model: str, rows: int, features: int, classes: int = 2, trees: int = 80) -> float:
    if model == "forest":
        units = corrected(model, rows, features, classes, trees)
        return trees * SECONDS_PER_TREE + SECONDS_PER_UNIT[model] * units
    # On the synthetic data sag needs few epochs while the classes overlap, and many once they separate.
    epochs = min(55 + 500 * features / rows, 14 * features**0.45)
    return 2e-3 + SECONDS_PER_UNIT[model] * corrected(model, rows, features, classes, epochs)
