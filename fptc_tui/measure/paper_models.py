"""The study's two estimators, with the paper's settings."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression


def paper_model(name: str, seed: int | None = None, trees: int = 80, max_iter: int = 10_000) -> Any:
    if name == "forest":
        return RandomForestClassifier(n_estimators=trees, random_state=seed)
    # L2 is the default, and naming the penalty is deprecated.
    return LogisticRegression(solver="sag", max_iter=max_iter, random_state=seed)
