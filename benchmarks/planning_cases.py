"""The fits and workflows that the planning benchmark measures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import loguniform, randint
from sklearn import decomposition, ensemble, linear_model, model_selection, neighbors, preprocessing, svm
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks.common import dataset
from benchmarks.predict_cases import Case
from fptc_tui.measure.paper_models import paper_model


def _cases(*lines: str) -> list[Case]:
    return [Case("other", data, model, tuple(params)) for data, model, *params in map(str.split, lines)]


REPLAYED = _cases(
    "adult forest",
    "magic SVC",
    "antivirus logreg",
    "california_housing GradientBoostingRegressor",
    "wine_quality RandomForestRegressor",
)
FITS = _cases(
    "adult forest",
    "magic forest",
    "bank_marketing forest",
    "aps forest",
    "adult logreg",
    "optdigits logreg",
    "magic SVC",
    "california_housing SVR",
    "california_housing RandomForestRegressor",
    "bank_marketing ExtraTreesClassifier",
    "bank_marketing GradientBoostingClassifier",
    "pendigits GradientBoostingClassifier",
    "magic MLPClassifier",
    "pendigits HistGradientBoostingClassifier",
)
HUNGRY = _cases(
    "sms_spam forest",
    "sms_spam LinearSVC",
    "sms_spam KMeans",
    "sms_spam DecisionTreeClassifier",
    "sms_spam GradientBoostingClassifier n_estimators=5",
    "dexter HistGradientBoostingClassifier max_iter=5",
    "dexter MLPClassifier max_iter=10",
    "dexter KMeans",
    "california_housing RandomForestRegressor",
    "california_housing ExtraTreesRegressor",
    "california_housing SVR",
    "wine_quality ExtraTreesRegressor n_estimators=300",
    "abalone GaussianProcessRegressor",
    "bank_marketing ExtraTreesClassifier",
    "bank_marketing forest",
    "adult ExtraTreesClassifier",
    "adult LinearSVC max_iter=50",
    "magic SVC",
)


def _messages() -> tuple[list[str], Any]:
    """The shared set holds word counts, so each message is spelled out again from them."""
    X, y = dataset("sms_spam", "raw")
    return [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in X], y


def _frame(name: str) -> tuple[Any, Any, Any]:
    """A column with few values is taken as categories."""
    X, y = dataset(name, "raw")
    frame = pd.DataFrame(X).rename(columns=str)
    few = frame.nunique() < 60
    columns = ColumnTransformer(
        [
            ("numbers", preprocessing.QuantileTransformer(), list(frame.columns[~few])),
            ("categories", preprocessing.OneHotEncoder(handle_unknown="ignore"), list(frame.columns[few])),
        ]
    )
    return columns, frame, y


def _on_frame(name: str, last: Any) -> tuple[Any, Any, Any]:
    columns, frame, y = _frame(name)
    return make_pipeline(columns, last), frame, y


_Grid, _Random = model_selection.GridSearchCV, model_selection.RandomizedSearchCV
_characters = TfidfVectorizer(analyzer="char", ngram_range=(2, 5))
WORKFLOWS: dict[str, Callable[[], tuple[Any, Any, Any]]] = {
    "columns, forest": lambda: _on_frame("bank_marketing", paper_model("forest")),
    "columns, boosting": lambda: _on_frame("adult", ensemble.GradientBoostingClassifier()),
    "character n-grams, forest": lambda: (make_pipeline(_characters, paper_model("forest")), *_messages()),
    "scaler, PCA, SVC": lambda: (
        make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(8), svm.SVC()),
        *dataset("magic", "raw"),
    ),
    "polynomials, forest": lambda: (
        make_pipeline(preprocessing.PolynomialFeatures(2), ensemble.ExtraTreesRegressor()),
        *dataset("wine_quality"),
    ),
    "grid of forests": lambda: (
        _Grid(paper_model("forest"), {"max_depth": [4, 10, None], "n_estimators": [30, 100]}, cv=3),
        *dataset("page_blocks"),
    ),
    "grid of SVCs": lambda: (
        _Grid(svm.SVC(), {"C": [0.1, 1, 10], "gamma": [0.003, 0.03]}, cv=3),
        *dataset("optdigits"),
    ),
    "grid of forests, 2 jobs": lambda: (
        _Grid(
            ensemble.RandomForestRegressor(),
            {"max_features": [0.3, 1.0], "min_samples_leaf": [1, 10]},
            n_jobs=2,
        ),
        *dataset("abalone"),
    ),
    "grid of neighbours": lambda: (
        _Grid(
            neighbors.KNeighborsClassifier(), {"n_neighbors": [3, 15, 50], "weights": ["uniform", "distance"]}
        ),
        *dataset("magic"),
    ),
    "random search of boosting": lambda: (
        _Random(
            ensemble.GradientBoostingRegressor(),
            {
                "max_depth": randint(2, 7),
                "learning_rate": loguniform(0.02, 0.3),
                "n_estimators": randint(30, 150),
            },
            n_iter=8,
            cv=3,
            random_state=0,
        ),
        *dataset("abalone"),
    ),
    "grid of text pipelines": lambda: (
        _Grid(
            make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression()),
            {"tfidfvectorizer__ngram_range": [(1, 1), (1, 3)], "logisticregression__C": [1, 10, 100]},
        ),
        *_messages(),
    ),
}
