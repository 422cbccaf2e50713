"""The fits that the prediction benchmark measures: a fixed list, chosen to span the families and the data."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint
from sklearn import calibration, compose, datasets, ensemble, linear_model, multiclass, preprocessing, svm
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.cases import UNKNOWN, Case, listed
from benchmarks.common import dataset
from benchmarks.kinds import COMPOSITES
from fptc_tui.predict.naming import build_model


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
    flights forest n_estimators=70
    casp RandomForestRegressor n_estimators=130
"""
LOGISTIC = """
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
    sms_spam logreg max_iter=350
    sms_spam/sparse LogisticRegression solver=saga max_iter=2000
    connect4 LogisticRegression max_iter=2000 C=100 tol=1e-6
    pendigits:400000 LogisticRegression max_iter=500
"""
OTHER_FAMILIES = """
    flights DecisionTreeClassifier
    aps DecisionTreeClassifier
    magic GradientBoostingClassifier
    california_housing GradientBoostingRegressor
    pendigits HistGradientBoostingClassifier max_iter=300
    optdigits HistGradientBoostingClassifier
    flights HistGradientBoostingClassifier
    magic SVC
    adult:12000 SVC
    wine_quality SVR C=20
    california_housing:12000 SVR
    aps LinearSVC
    connect4 LinearSVC
    optdigits:15000 SVC probability=true
    magic MLPClassifier
    optdigits MLPClassifier
    wine_quality MLPRegressor
    casp KMeans n_clusters=60 n_init=10
    bank_marketing KMeans n_clusters=60 n_init=10
    flights:100000 KNeighborsClassifier algorithm=kd_tree
    flights GradientBoostingClassifier n_estimators=30
    connect4:30000 SVC
"""
BOOSTERS = """
    connect4 lightgbm.LGBMClassifier n_estimators=500
    flights lightgbm.LGBMClassifier num_boost_round=400 eta=0.05 num_leaves=63
    pendigits lightgbm.LGBMClassifier n_estimators=600 learning_rate=0.02
    aps lightgbm.LGBMClassifier n_estimators=400 learning_rate=0.03 num_threads=1
    flights/categories lightgbm.LGBMClassifier n_estimators=400
    sms_spam/sparse lightgbm.LGBMClassifier n_estimators=1000 min_child_samples=3
    casp lightgbm.LGBMRegressor n_estimators=500 boosting_type=dart
    casp lightgbm.LGBMRanker n_estimators=1000
    casp:1000000 lightgbm.LGBMRegressor n_estimators=1500 num_leaves=127 learning_rate=0.03
    casp xgboost.XGBRegressor n_estimators=1000 max_depth=8 learning_rate=0.05
    bank_marketing xgboost.XGBClassifier n_estimators=1000 n_jobs=1
    optdigits xgboost.XGBClassifier n_estimators=1000 learning_rate=0.02
    sms_spam/sparse xgboost.XGBClassifier n_estimators=1000
    magic xgboost.XGBClassifier n_estimators=150 booster=dart rate_drop=0.1
    california_housing xgboost.XGBRanker n_estimators=600
    flights/categories xgboost.XGBClassifier n_estimators=300 enable_categorical=true
    connect4 xgboost.XGBClassifier n_estimators=3000 max_depth=8 learning_rate=0.03
    magic catboost.CatBoostClassifier
    california_housing catboost.CatBoostRegressor n_estimators=800 depth=8
    pendigits catboost.CatBoostClassifier iterations=600
    aps catboost.CatBoostClassifier iterations=300 auto_class_weights=Balanced
    abalone catboost.CatBoostRegressor boosting_type=Ordered thread_count=1
    casp catboost.CatBoostRanker iterations=200
    flights/categories:100000 catboost.CatBoostClassifier iterations=600
"""
EARLY_STOPPING = """
    flights lightgbm.LGBMClassifier n_estimators=5000 learning_rate=0.2 early_stopping_rounds=20
    optdigits lightgbm.LGBMClassifier n_estimators=5000 learning_rate=0.02 early_stopping_rounds=50
    aps lightgbm.LGBMClassifier n_estimators=5000 learning_rate=0.01 early_stopping_rounds=100
    casp lightgbm.LGBMRegressor n_estimators=20000 learning_rate=0.03 early_stopping_rounds=50
    compas lightgbm.LGBMClassifier n_estimators=9000 learning_rate=0.003 early_stopping_rounds=200
    adult xgboost.XGBClassifier n_estimators=9000 learning_rate=0.01 early_stopping_rounds=50
    sms_spam/sparse xgboost.XGBClassifier n_estimators=5000 learning_rate=0.03 early_stopping_rounds=50
    california_housing xgboost.XGBRegressor n_estimators=9000 learning_rate=0.01 early_stopping_rounds=100
    connect4 xgboost.XGBClassifier n_estimators=9000 learning_rate=0.05 early_stopping_rounds=30
    bank_marketing catboost.CatBoostClassifier iterations=5000 early_stopping_rounds=100
    optdigits catboost.CatBoostClassifier iterations=500 early_stopping_rounds=20
    wine_quality catboost.CatBoostRegressor iterations=9000 learning_rate=0.02 early_stopping_rounds=100
    flights/categories:100000 catboost.CatBoostClassifier iterations=3000 early_stopping_rounds=50
    adult/sparse GradientBoostingClassifier n_estimators=999 n_iter_no_change=5 random_state=0
    california_housing GradientBoostingRegressor n_estimators=2000 n_iter_no_change=10 random_state=0
    bank_marketing HistGradientBoostingClassifier max_iter=5000 learning_rate=0.01 random_state=0
    casp HistGradientBoostingRegressor max_iter=9000 learning_rate=0.03 random_state=0
"""
CATALOGUE = Path(__file__).with_name("catalogue.txt").read_text()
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
    *listed("logistic regression", LOGISTIC),
    *listed("other families", OTHER_FAMILIES),
    *listed("boosters", BOOSTERS),
    *listed("early stopping", EARLY_STOPPING),
    *listed("catalogue", CATALOGUE),
    *COMPOSITES,
    *listed(UNKNOWN, "\n".join(CATALOGUE.splitlines()[::7])),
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
    Case("workflows", "flights", "columns, forest", lambda: _flights_pipeline(100), "table"),
]
