"""Compare several models by cross-validation, and keep the best."""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

MODELS = {
    "logistic": LogisticRegression(max_iter=1000),
    "neighbours": KNeighborsClassifier(15),
    "svm": SVC(),
    "forest": RandomForestClassifier(),
    "extra trees": ExtraTreesClassifier(200),
    "boosting": GradientBoostingClassifier(),
}


def main():
    X = pd.read_csv(sys.argv[1])
    y = X.pop("target")
    scores = {}
    for name, model in MODELS.items():
        result = cross_validate(make_pipeline(StandardScaler(), model), X, y, cv=4, scoring=["f1", "roc_auc"])
        scores[name] = result["test_roc_auc"].mean()
    Path("scores.json").write_text(json.dumps(scores))
    winner = make_pipeline(StandardScaler(), MODELS[max(scores, key=scores.get)])
    joblib.dump(winner.fit(X, y), "winner.joblib")


if __name__ == "__main__":
    main()
