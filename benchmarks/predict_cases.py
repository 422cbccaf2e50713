"""The fits that the prediction benchmark measures: a fixed list, chosen to span the families and the data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint
from sklearn import calibration, compose, datasets, ensemble, linear_model, multiclass, preprocessing, svm
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.common import dataset
from fptc_tui.data.rows import take
from fptc_tui.predict.naming import build_model


@dataclass(frozen=True)
class Case:
    group: str
    dataset: str
    title: str
    model: Callable[[], Any]
    form: str = "dense"
    rows: int | None = None  # a random sample of so many
    fit_params: dict[str, Any] = field(default_factory=dict)
    made: Callable[[], tuple[Any, Any]] | None = None  # data that is no shared file
    ends: bool = True

    @property
    def key(self) -> str:
        about = [
            self.dataset,
            *[self.form] * (self.form != "dense"),
            *[f"{self.rows} rows"] * bool(self.rows),
        ]
        return f"{self.title} on {', '.join(about)}"

    def data(self) -> tuple[Any, Any]:
        X, y = self.made() if self.made else dataset(self.dataset, self.form)
        if self.rows is None:
            return X, y
        chosen = np.random.default_rng(0).permutation(len(y))[: self.rows]
        return take(X, chosen), take(y, chosen)


def listed(group: str, text: str) -> list[Case]:
    """Each line is `dataset[/form][:rows] model [KEY=VALUE ...]`."""

    def case(data: str, name: str, *params: str) -> Case:
        data, _, rows = data.partition(":")
        data, _, form = data.partition("/")
        title = " ".join([name.rpartition(".")[2], *params])
        quiet = {"verbose": -1} if name.startswith("lightgbm") else {}

        def model() -> Any:
            return build_model(name, params).set_params(**quiet)

        return Case(group, data, title, model, form or "dense", int(rows) if rows else None)

    return [case(*line.split()) for line in text.strip().splitlines()]


def _flights_pipeline(trees: int) -> Any:
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), ["carrier", "origin"]),
        (preprocessing.OrdinalEncoder(), ["dest"]),
        (preprocessing.StandardScaler(), ["month", "day", "sched_dep_time", "sched_arr_time", "distance"]),
    )
    return make_pipeline(columns, ensemble.RandomForestClassifier(trees))


def _texts(last: Any, **vectorising: Any) -> Any:
    return make_pipeline(compose.make_column_transformer((TfidfVectorizer(**vectorising), "text")), last)


def _catboost() -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(iterations=200, verbose=False, allow_writing_files=False)


def _warm_forest() -> Any:
    return (
        ensemble.RandomForestClassifier(warm_start=True).fit(*dataset("magic")).set_params(n_estimators=130)
    )


def _noisy_codes() -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    codes = random.integers(4, size=(2000, 40))
    y = codes[:, :3].sum(axis=1) // 4
    redrawn = random.random(len(y)) < 0.05
    y[redrawn] = random.integers(3, size=redrawn.sum())
    return preprocessing.scale(preprocessing.OneHotEncoder(drop="first").fit_transform(codes).toarray()), y


def _sepals() -> tuple[Any, Any]:
    """With the petals too, this fit fails at once."""
    X, y = datasets.load_iris(return_X_y=True)
    return X[:, :2], y


FORESTS = """
    adult forest
    aps forest
    magic forest
    bank_marketing forest
    pendigits forest n_estimators=200
    compas forest n_estimators=200
    sms_spam forest
    connect4 forest
    flights:50000 forest
    wine_quality RandomForestRegressor
    california_housing/float32 RandomForestRegressor max_depth=10 n_estimators=200 n_jobs=2
    casp ExtraTreesRegressor n_estimators=50
    bank_marketing ExtraTreesClassifier
"""
SAG = """
    adult logreg
    antivirus logreg
    aps logreg max_iter=500
    arcene logreg max_iter=1000
    compas logreg
    optdigits logreg
    pendigits logreg C=10
    page_blocks logreg
    mushroom logreg
    sick logreg
    connect4 logreg
    sms_spam/sparse LogisticRegression solver=saga max_iter=2000
"""
OTHER_FAMILIES = """
    flights DecisionTreeClassifier
    aps DecisionTreeClassifier
    magic GradientBoostingClassifier
    california_housing GradientBoostingRegressor
    adult/sparse GradientBoostingClassifier n_estimators=999 n_iter_no_change=5
    pendigits HistGradientBoostingClassifier max_iter=300
    optdigits HistGradientBoostingClassifier
    flights HistGradientBoostingClassifier
    magic SVC
    adult:12000 SVC
    wine_quality SVR C=20
    california_housing:12000 SVR
    aps LinearSVC
    connect4 LinearSVC
    connect4 LogisticRegression max_iter=2000 C=100 tol=1e-6
    magic MLPClassifier
    optdigits MLPClassifier
    wine_quality MLPRegressor
    casp KMeans n_clusters=60 n_init=10
    bank_marketing KMeans n_clusters=60 n_init=10
    flights:100000 KNeighborsClassifier algorithm=kd_tree
"""
NO_FAMILY = """
    magic AdaBoostClassifier n_estimators=100
    casp AdaBoostRegressor
    abalone GaussianProcessRegressor
    bank_marketing SGDClassifier
    flights SGDClassifier
    flights LinearDiscriminantAnalysis
    sms_spam PCA n_components=200
    aps ElasticNet alpha=0.0001
    connect4 FactorAnalysis n_components=10
    adult HuberRegressor
    connect4 lightgbm.LGBMClassifier n_estimators=300
    flights lightgbm.LGBMClassifier n_estimators=300
    pendigits lightgbm.LGBMClassifier n_estimators=600
    casp xgboost.XGBRegressor n_estimators=600
    bank_marketing xgboost.XGBClassifier n_estimators=600
"""
LONG = """
    flights forest n_estimators=120
    casp RandomForestRegressor n_estimators=250
    flights GradientBoostingClassifier n_estimators=150
    connect4:45000 SVC
    sms_spam logreg max_iter=700
"""
HARD = """
    pendigits:4000 TSNE
    casp GaussianMixture n_components=30 random_state=0
    aps LassoCV
"""
_forest, _scaler = ensemble.RandomForestClassifier, preprocessing.StandardScaler
_boosting_space = {
    "max_depth": randint(2, 7),
    "learning_rate": loguniform(0.02, 0.3),
    "n_estimators": randint(30, 150),
}
_workflows = {
    ("flights", "columns, forest", "table", 60_000): lambda: _flights_pipeline(100),
    ("banking77", "TF-IDF, forest", "table"): lambda: _texts(_forest(60)),
    ("banking77", "character n-grams, LinearSVC", "table"): lambda: _texts(
        svm.LinearSVC(), analyzer="char", ngram_range=(2, 4)
    ),
    ("magic", "scaler, PCA, SVC", "raw"): lambda: make_pipeline(_scaler(), PCA(8), svm.SVC()),
    ("wine_quality", "polynomials, extra trees"): lambda: make_pipeline(
        preprocessing.PolynomialFeatures(2), ensemble.ExtraTreesRegressor(50)
    ),
    ("page_blocks", "grid of forests"): lambda: GridSearchCV(
        _forest(), {"max_depth": [4, 10, None], "n_estimators": [30, 100]}, cv=3
    ),
    ("optdigits", "grid of SVCs"): lambda: GridSearchCV(
        svm.SVC(), {"C": [0.1, 1, 10], "gamma": [0.003, 0.03]}, cv=3
    ),
    ("abalone", "grid of forests, 2 jobs"): lambda: GridSearchCV(
        ensemble.RandomForestRegressor(), {"max_features": [0.3, 1.0], "min_samples_leaf": [1, 10]}, n_jobs=2
    ),
    ("magic", "grid of neighbours"): lambda: GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [3, 15, 50]}
    ),
    ("abalone", "random search of boosting"): lambda: RandomizedSearchCV(
        ensemble.GradientBoostingRegressor(), _boosting_space, n_iter=8, cv=3, random_state=0
    ),
}
_hard = {
    ("connect4", "one-vs-rest SVC", "dense", 10_000): lambda: multiclass.OneVsRestClassifier(svm.SVC()),
    ("connect4", "calibrated SVC", "dense", 12_000): lambda: calibration.CalibratedClassifierCV(
        svm.SVC(), cv=3
    ),
    ("magic", "vote of a forest and SVC"): lambda: ensemble.VotingClassifier(
        [("a", _forest(20)), ("b", svm.SVC())]
    ),
    ("magic", "grid with an invalid candidate"): lambda: GridSearchCV(
        _forest(30), {"max_features": ["auto", "sqrt"]}, cv=3
    ),
    ("connect4", "LGBMClassifier num_iterations=1000"): lambda: build_model(
        "lightgbm.LGBMClassifier"
    ).set_params(num_iterations=1000, verbose=-1),
    ("magic", "warm forest, from 100 to 130 trees"): _warm_forest,
}
_categories = {"cat_features": ["carrier", "tailnum", "origin", "dest", "time_hour"]}
CASES = [
    *listed("forests", FORESTS),
    *listed("sag", SAG),
    *listed("other families", OTHER_FAMILIES),
    *listed("no family", NO_FAMILY),
    *(Case("workflows", data, title, model, *more) for (data, title, *more), model in _workflows.items()),
    *(Case("hard", data, title, model, *more) for (data, title, *more), model in _hard.items()),
    *listed("hard", HARD),
    Case("hard", "flights", "CatBoost with cat_features", _catboost, "table", 30_000, _categories),
    Case(
        "hard",
        "noisy codes",
        "multi-class sag",
        lambda: linear_model.LogisticRegression(solver="sag", max_iter=10_000),
        made=_noisy_codes,
    ),
    Case(
        "hard",
        "iris",
        "SVC of degree 7",
        lambda: svm.SVC(kernel="poly", C=0.67, degree=7, gamma=4178),
        made=_sepals,
        ends=False,
    ),
    *listed("long", LONG),
    Case("long", "flights", "columns, forest", lambda: _flights_pipeline(200), "table"),
]
