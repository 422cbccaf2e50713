"""The fits that the prediction benchmark measures."""

import importlib.util
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.common import tasks
from fptc_tui.predict.spec import build_model

DATASETS_PER_SETTING = 4
# (classifier, regressor, parameters, form of the data)
SETTINGS = [
    ("DecisionTreeClassifier", "DecisionTreeRegressor", [], "dense"),
    ("ExtraTreesClassifier", "ExtraTreesRegressor", [], "dense"),
    (
        "RandomForestClassifier",
        "RandomForestRegressor",
        ["max_depth=10", "n_estimators=300", "n_jobs=2"],
        "float32",
    ),
    ("GradientBoostingClassifier", "GradientBoostingRegressor", [], "dense"),
    (
        "GradientBoostingClassifier",
        "GradientBoostingRegressor",
        ["n_estimators=999", "n_iter_no_change=5"],
        "sparse",
    ),
    ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor", ["max_iter=300"], "dense"),
    ("SVC", "SVR", [], "dense"),
    ("SVC", "SVR", ["C=20"], "dense"),
    ("LinearSVC", "LinearSVR", [], "dense"),
    ("LogisticRegression", None, ["max_iter=2000", "C=100", "tol=1e-6"], "dense"),
    ("LogisticRegression", None, ["solver=saga", "max_iter=1000", "tol=1e-3"], "sparse"),
    ("MLPClassifier", "MLPRegressor", [], "dense"),
    ("KMeans", "KMeans", ["n_clusters=60", "n_init=10"], "dense"),
    ("KNeighborsClassifier", "KNeighborsRegressor", ["algorithm=kd_tree"], "dense"),
    ("AdaBoostClassifier", "AdaBoostRegressor", ["n_estimators=150"], "dense"),
    ("SGDClassifier", "GaussianProcessRegressor", [], "dense"),
    ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", ["n_estimators=600"], "dense"),
    ("xgboost.XGBClassifier", "xgboost.XGBRegressor", ["n_estimators=600"], "dense"),
]


@dataclass(frozen=True)
class Case:
    group: str
    dataset: str
    name: str
    params: tuple[str, ...] = ()
    form: str = "dense"

    @property
    def key(self) -> str:
        return " ".join([self.dataset, self.form, self.name, *self.params])

    def model(self) -> Any:
        model = build_model(self.name, self.params)
        return model.set_params(verbose=-1) if self.name.startswith("lightgbm") else model


def paper_cases(group: str) -> list[Case]:
    return [Case(group, name, group) for name, task in tasks().items() if task == "classification"]


def other_cases() -> Iterator[list[Case]]:
    """For each setting, the datasets in a seeded order. The first few of a measurable length are used."""
    for number, (classifier, regressor, params, form) in enumerate(SETTINGS):
        if "." in classifier and not importlib.util.find_spec(classifier.split(".")[0]):
            continue
        names = {
            name: classifier if task == "classification" else regressor for name, task in tasks().items()
        }
        cases = [Case("other", name, model, tuple(params), form) for name, model in names.items() if model]
        random.Random(number).shuffle(cases)
        yield cases
