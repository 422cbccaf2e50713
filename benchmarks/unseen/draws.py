"""The fits. A seed settles each one's estimator, settings, data and intended length."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn import calibration, decomposition, ensemble, linear_model, model_selection, multiclass, svm
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.cases import QUIET, resized
from benchmarks.unseen.data import NAMES, dataset, has_classes
from fptc_tui.predict.naming import build_model

REST = "the rest of scikit-learn"
_VALIDATION_SHARE = 0.2
# A line is an estimator, then settings with their choices. `{}` stands for Classifier or Regressor, `#` for
# the count that sets the fit's length; without one, the rows do. `c` needs classes, and `r` a number.
_FORESTS = """
    - RandomForest{} n_estimators=# max_depth=none,12,20 min_samples_leaf=1,1,5 n_jobs=1,2
    - ExtraTrees{} n_estimators=# max_depth=12,16 min_samples_leaf=2,10 n_jobs=1,2
    - RandomForest{} n_estimators=# max_features=0.3,0.5 max_samples=0.5,0.8 min_samples_leaf=3,10
"""
_LOGISTIC = """
    c logreg C=0.1,1,10
    c LogisticRegression solver=saga C=0.1,1,10 max_iter=300,1000
    c LogisticRegression solver=lbfgs C=1,10,100 max_iter=1000,3000 tol=1e-4,1e-6
    c LogisticRegression solver=sag C=1,100 max_iter=200,2000
"""
_BOOSTERS = """
    - lightgbm.LGBM{} n_estimators=# num_leaves=31,63,255 learning_rate=0.01,0.03,0.1 colsample_bytree=1,0.7
    - xgboost.XGB{} n_estimators=# max_depth=4,6,10 learning_rate=0.01,0.03,0.1 subsample=1,0.8
    - catboost.CatBoost{} iterations=# depth=6,8 learning_rate=0.03,0.1
    - HistGradientBoosting{} max_iter=# learning_rate=0.02,0.1 max_leaf_nodes=31,127 early_stopping=false
    - lightgbm.LGBM{} n_estimators=20000 learning_rate=0.005,0.02 early_stopping_rounds=50,100
"""
_REST = """
    c SVC C=0.3,1,10 gamma=scale,0.05
    - GradientBoosting{} n_estimators=# max_depth=3,5 subsample=1.0,0.5
    - MLP{} hidden_layer_sizes=64,256 max_iter=30,200 alpha=1e-4,1e-2
    - KMeans n_clusters=20,100,300 n_init=1,4
    r SVR C=0.3,3 epsilon=0.1,0.3
    c LinearSVC C=0.1,1,10
    - SGD{} alpha=1e-5,1e-4,1e-3
    - GaussianMixture n_components=5,20 covariance_type=full,diag
    - AdaBoost{} n_estimators=# learning_rate=0.1,1.0
    - DBSCAN eps=1,2 min_samples=5,20
    - DecisionTree{} min_samples_leaf=1,20
    r ElasticNetCV l1_ratio=0.2,0.8 cv=3,5
    c SVC kernel=linear C=0.1,1
    - AgglomerativeClustering n_clusters=5,50 linkage=ward,average
    r KernelRidge kernel=rbf alpha=0.1,1
    - IsolationForest n_estimators=# max_samples=0.1,0.5
    c LogisticRegressionCV Cs=5,10 max_iter=200
    - LocalOutlierFactor n_neighbors=10,50
"""
Maker = Callable[[int], Any]


@dataclass(frozen=True)
class Draw:
    dataset: str
    title: str
    model: Maker
    by_rows: bool  # its size is its rows, and not a count of trees or rounds

    def arguments(self, size: int) -> tuple[Any, Any, Any, dict[str, Any]]:
        X, y = dataset(self.dataset)
        X, y = resized(X, y, size if self.by_rows else len(y))
        model = self.model(size)
        if not model.get_params().get("early_stopping_rounds"):
            return model, X, y, {}
        cut = int(_VALIDATION_SHARE * len(y))
        return model, X[cut:], y[cut:], {"eval_set": [(X[:cut], y[:cut])]}


def _from_line(lines: str, turn: int, chance: random.Random) -> Draw:
    each = lines.strip().splitlines()
    needs, name, *settings = each[turn % len(each)].split()
    data = chance.choice([one for one in NAMES if needs in ("-", "c" if has_classes(one) else "r")])
    name = name.format("Classifier" if has_classes(data) else "Regressor")
    pairs = (setting.split("=") for setting in settings)
    params = [f"{key}={chance.choice(values.split(','))}" for key, values in pairs]

    def model(size: int) -> Any:
        made = build_model(name, [param.replace("#", str(size)) for param in params])
        seeded = {"random_state": 0} if "random_state" in made.get_params() else {}
        return made.set_params(**seeded, **QUIET.get(name.partition(".")[0], {}))

    return Draw(data, " ".join([name.rpartition(".")[2], *params]), model, "#" not in "".join(params))


def _composite(turn: int, chance: random.Random) -> Draw:
    data, folds = chance.choice([one for one in NAMES if has_classes(one)]), chance.choice([3, 5])
    leaf, jobs, strength = chance.choice([2, 5, 20]), chance.choice([1, 2]), chance.choice([0.3, 1, 3])

    def forest(trees: int) -> Any:
        return ensemble.RandomForestClassifier(trees, min_samples_leaf=leaf, random_state=0)

    def boosting(rounds: int) -> Any:
        return ensemble.HistGradientBoostingClassifier(max_iter=rounds, early_stopping=False)

    depths = {"max_depth": [6, 12, None], "max_features": ["sqrt", 0.3]}
    rates = {"learning_rate": [0.02, 0.05, 0.1], "max_leaf_nodes": [15, 31, 63], "max_features": [0.5, 1.0]}
    by_count = {
        f"grid of forests, {jobs} jobs": lambda size: model_selection.GridSearchCV(
            forest(size), depths, cv=folds, n_jobs=jobs
        ),
        "scaler, PCA, forest": lambda size: make_pipeline(
            StandardScaler(), decomposition.PCA(8), forest(size)
        ),
        "random search of boosting": lambda size: model_selection.RandomizedSearchCV(
            boosting(size), rates, n_iter=6, cv=folds, random_state=0
        ),
        "stack of a forest and boosting": lambda size: ensemble.StackingClassifier(
            [("forest", forest(size)), ("boosting", boosting(size))],
            linear_model.LogisticRegression(),
            cv=folds,
        ),
        "selection by a forest, boosting": lambda size: make_pipeline(
            SelectFromModel(forest(size)), boosting(2 * size)
        ),
        "calibrated forest": lambda size: calibration.CalibratedClassifierCV(forest(size), cv=folds),
    }
    by_rows = {
        "one-vs-rest SVC": lambda _: multiclass.OneVsRestClassifier(svm.SVC(C=strength)),
        "grid of SVCs": lambda _: model_selection.GridSearchCV(
            svm.SVC(), {"C": [strength, 10 * strength], "gamma": ["scale", 0.1]}, cv=folds
        ),
        "bagged SVCs": lambda _: ensemble.BaggingClassifier(svm.SVC(C=strength), 8, max_samples=0.4),
    }
    kinds = [*by_count.items(), *by_rows.items()]
    title, model = kinds[4 * turn % len(kinds)]  # so that the first few are of both sorts
    return Draw(data, title, model, title in by_rows)


GROUPS: dict[str, Callable[[int, random.Random], Draw]] = {
    "forests": lambda turn, chance: _from_line(_FORESTS, turn, chance),
    "logistic regression": lambda turn, chance: _from_line(_LOGISTIC, turn, chance),
    "boosters": lambda turn, chance: _from_line(_BOOSTERS, turn, chance),
    "composites": _composite,
    REST: lambda turn, chance: _from_line(_REST, turn, chance),
}
_TURNS, _LONG_TURNS = 9, 3


def slots(seed: int) -> list[tuple[str, int, float]]:
    """List each fit's group, its turn in the group, and the seconds that it should take."""
    chance, found = random.Random(seed), []
    for turn in range(_TURNS):
        for group, own in [*((group, turn) for group in GROUPS if group != REST), (REST, 2 * turn)]:
            least, most = (75, 130) if turn < _LONG_TURNS else (20, 45) if group == REST else (6, 20)
            found.append((group, own, math.exp(chance.uniform(math.log(least), math.log(most)))))
        found.append((REST, 2 * turn + 1, chance.uniform(10, 40)))
    return found
