"""The fixed composites, calls and scripts that rehearsal is measured on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import optuna
import xgboost
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from scipy.stats import loguniform, randint
from sklearn import ensemble, feature_selection, impute, model_selection, multiclass, multioutput
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.common import ROOT, dataset
from fptc_tui.data.rows import take

Forest, Boosting = ensemble.RandomForestClassifier, ensemble.GradientBoostingClassifier
SCRIPTS = ROOT / "benchmarks" / "scripts"


@dataclass(frozen=True)
class Case:
    """`make` gives a composite; or, for a call, takes X and y and gives the function."""

    group: str
    title: str
    dataset: str
    make: Callable[..., Any]
    rows: int | None = None
    form: str = "dense"
    change: Callable[[Any, Any], tuple[Any, Any]] = lambda X, y: (X, y)

    @property
    def key(self) -> str:
        return f"{self.title} on {self.dataset}"

    def data(self, share: float = 1) -> tuple[Any, Any]:
        X, y = dataset(self.dataset, self.form)
        rows = round(share * (self.rows or len(y)))
        chosen = np.sort(np.random.default_rng(0).permutation(len(y))[:rows])
        return self.change(take(X, chosen), take(y, chosen))


@dataclass(frozen=True)
class Script:
    path: Path
    dataset: str
    group = "scripts"

    @property
    def key(self) -> str:
        return f"{self.path.name} on {self.dataset}"


class PerCluster(ClassifierMixin, BaseEstimator):
    """A user's own composite, whose parts are no parameters."""

    def fit(self, X, y):
        self.classes_, side = np.unique(y), X[:, 0] > np.median(X[:, 0])
        self.models_ = [SVC(C=10).fit(X[rows], y[rows]) for rows in (side, ~side)]
        self.models_.append(Forest(80).fit(X, y))
        return self


def _with_gaps(X, y):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y


def _three_targets(X, y):
    return X[:, 2:], np.column_stack([y, X[:, :2]])


def _flights(final):
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    texts = ["carrier", "origin", "dest"]
    numbers = ["month", "day", "sched_dep_time", "sched_arr_time", "distance"]
    return make_pipeline(make_column_transformer((encoder, texts), (StandardScaler(), numbers)), final)


def boosting_search(candidates):
    space = {
        "max_depth": randint(2, 7),
        "learning_rate": loguniform(0.02, 0.3),
        "n_estimators": randint(30, 150),
    }
    return RandomizedSearchCV(
        ensemble.GradientBoostingRegressor(), space, n_iter=candidates, cv=3, random_state=0
    )


def _study(X, y):
    def objective(trial):
        forest = Forest(
            trial.suggest_int("trees", 20, 120),
            max_depth=trial.suggest_int("depth", 4, 20),
            max_features=trial.suggest_float("features", 0.05, 0.4),
        )
        return cross_val_score(forest, X, y, cv=3).mean()

    def run():
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(objective, n_trials=30)

    return run


def _loop(X, y):
    def run():
        for leaf in (1, 3, 10, 30, 100):
            for train, test in model_selection.KFold(4, shuffle=True, random_state=0).split(X):
                trees = ensemble.ExtraTreesRegressor(60, min_samples_leaf=leaf)
                trees.fit(X[train], y[train]).score(X[test], y[test])

    return run


def _importances(X, y):
    forest = Forest(100, max_depth=12).fit(X, y)
    return lambda: permutation_importance(forest, X, y, n_repeats=4)


def _composite(title, data, make, **more):
    return Case("composites", title, data, make, **more)


def _call(title, data, make, **more):
    return Case("calls", title, data, make, **more)


_LIGHT = {"objective": "binary", "num_leaves": 63, "verbose": -1}
_FORESTS = {"max_depth": [6, 12, None], "max_features": ["sqrt", 0.6], "min_samples_leaf": [1, 10]}
CASES: list[Case | Script] = [
    _composite("one-vs-rest SVC", "connect4", lambda: multiclass.OneVsRestClassifier(SVC()), rows=10_000),
    _composite(
        "one-vs-one boosting", "pendigits", lambda: multiclass.OneVsOneClassifier(Boosting(n_estimators=50))
    ),
    _composite("calibrated SVC", "connect4", lambda: CalibratedClassifierCV(SVC(), cv=3), rows=12_000),
    _composite(
        "vote of a forest and SVC",
        "magic",
        lambda: ensemble.VotingClassifier([("a", Forest(20)), ("b", SVC())]),
    ),
    _composite(
        "stack of three",
        "magic",
        lambda: ensemble.StackingClassifier(
            [("forest", Forest()), ("svm", SVC()), ("boosting", Boosting())], cv=4
        ),
    ),
    _composite(
        "bagged SVRs", "california_housing", lambda: ensemble.BaggingRegressor(SVR(), 8, max_samples=0.4)
    ),
    _composite("bagged trees, 2 jobs", "casp", lambda: ensemble.BaggingRegressor(n_estimators=60, n_jobs=2)),
    _composite(
        "multi-output boosting",
        "california_housing",
        lambda: multioutput.MultiOutputRegressor(ensemble.GradientBoostingRegressor()),
        change=_three_targets,
    ),
    _composite(
        "RFECV of a forest",
        "wine_quality",
        lambda: feature_selection.RFECV(ensemble.RandomForestRegressor(20), cv=3),
    ),
    _composite(
        "sequential selection",
        "pendigits",
        lambda: feature_selection.SequentialFeatureSelector(
            KNeighborsClassifier(), n_features_to_select=6, cv=3
        ),
    ),
    _composite(
        "halving grid of forests",
        "magic",
        lambda: model_selection.HalvingGridSearchCV(Forest(50), _FORESTS, cv=3, random_state=0),
    ),
    _composite("tuned threshold", "adult", lambda: model_selection.TunedThresholdClassifierCV(Forest(50))),
    _composite(
        "transformed target",
        "california_housing",
        lambda: TransformedTargetRegressor(
            SVR(), transformer=QuantileTransformer(output_distribution="normal")
        ),
    ),
    _composite(
        "KNN imputer, forest",
        "magic",
        lambda: make_pipeline(impute.KNNImputer(), Forest(30)),
        change=_with_gaps,
    ),
    _composite(
        "iterative imputer of trees",
        "california_housing",
        lambda: impute.IterativeImputer(DecisionTreeRegressor(), max_iter=6),
        change=_with_gaps,
    ),
    _composite(
        "SMOTE, boosting",
        "bank_marketing",
        lambda: make_resampling_pipeline(SMOTE(), Boosting(n_estimators=60)),
    ),
    _composite("a user's own", "magic", PerCluster),
    _composite(
        "grid with an invalid candidate",
        "magic",
        lambda: GridSearchCV(Forest(30), {"max_features": ["auto", "sqrt"]}, cv=3),
    ),
    _composite(
        "grid of forests, 2 jobs in 2 jobs",
        "magic",
        lambda: GridSearchCV(Forest(70, n_jobs=2), _FORESTS, cv=3, n_jobs=2),
    ),
    _composite(
        "grid over PCA and SVC",
        "optdigits",
        lambda: GridSearchCV(
            make_pipeline(PCA(), SVC()), {"pca__n_components": [10, 40], "svc__C": [0.1, 1, 10]}
        ),
    ),
    _composite(
        "grid over a pipeline to LightGBM",
        "flights",
        lambda: GridSearchCV(
            _flights(lightgbm.LGBMClassifier(verbose=-1)),
            {"lgbmclassifier__n_estimators": [200, 500], "lgbmclassifier__num_leaves": [15, 63, 127]},
            cv=3,
            scoring="roc_auc",
        ),
        form="table",
    ),
    _composite("random search of 40", "abalone", lambda: boosting_search(40)),
    _call(
        "cross_val_score of a pipeline",
        "flights",
        lambda X, y: lambda: cross_val_score(_flights(Forest(40)), X, y),
        form="table",
    ),
    _call(
        "cross_val_predict of an MLP",
        "magic",
        lambda X, y: (
            lambda: model_selection.cross_val_predict(MLPClassifier((64,), max_iter=100), X, y, cv=3)
        ),
    ),
    _call(
        "nested cross-validation",
        "optdigits",
        lambda X, y: (
            lambda: cross_val_score(
                GridSearchCV(LogisticRegression(max_iter=500), {"C": np.logspace(-2, 2, 9)}), X, y
            )
        ),
    ),
    _call(
        "learning_curve of SVC",
        "magic",
        lambda X, y: lambda: model_selection.learning_curve(SVC(), X, y, cv=2, shuffle=True),
    ),
    _call(
        "validation_curve, 2 jobs",
        "aps",
        lambda X, y: (
            lambda: model_selection.validation_curve(
                DecisionTreeClassifier(), X, y, param_name="max_depth", param_range=range(2, 22, 2), n_jobs=2
            )
        ),
    ),
    _call("permutation_importance", "magic", _importances),
    _call("Optuna study of forests", "optdigits", _study),
    _call("a plain loop", "california_housing", _loop),
    _call(
        "lightgbm.train", "flights", lambda X, y: lambda: lightgbm.train(_LIGHT, lightgbm.Dataset(X, y), 600)
    ),
    _call("lightgbm.cv", "adult", lambda X, y: lambda: lightgbm.cv(_LIGHT, lightgbm.Dataset(X, y), 500)),
    _call(
        "xgboost.train",
        "casp",
        lambda X, y: lambda: xgboost.train({"max_depth": 8, "eta": 0.05}, xgboost.DMatrix(X, y), 1500),
    ),
    _call(
        "xgboost.cv",
        "magic",
        lambda X, y: (
            lambda: xgboost.cv({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 600, nfold=5)
        ),
    ),
    Script(ROOT / "examples" / "train_flights.py", "flights"),
    Script(SCRIPTS / "intents.py", "banking77"),
    Script(SCRIPTS / "bake_off.py", "magic"),
    Script(SCRIPTS / "out_of_fold.py", "connect4"),
    Script(SCRIPTS / "house_prices.py", "california_housing"),
    Script(SCRIPTS / "explain.py", "casp"),
    Script(SCRIPTS / "monthly.py", "flights"),
    Script(SCRIPTS / "campaign.py", "bank_marketing"),
]
