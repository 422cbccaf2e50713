"""The kind of each of scikit-learn's estimators, and a fit of each composite that no other case has."""

import inspect
import warnings
from typing import Any

from sklearn import compose, ensemble, feature_selection, model_selection, multiclass, multioutput, pipeline
from sklearn.decomposition import KernelPCA
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from benchmarks.cases import Case
from fptc_tui.predict.families.fallback import GENERAL
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.rehearsal.calls.roles import holds_estimators


def example(cls: type) -> Any:
    """With whatever it cannot do without."""
    named = [("part", Ridge())]
    fillers = {"estimators": named, "steps": named, "transformer_list": named}
    fillers |= {
        "transformers": [("part", StandardScaler(), [0])],
        "param_grid": {},
        "param_distributions": {},
    }
    needed = [name for name, each in inspect.signature(cls).parameters.items() if each.default is each.empty]
    with warnings.catch_warnings(action="ignore"):  # it may be deprecated
        return cls(**{name: fillers.get(name, Ridge()) for name in needed})


def kinds() -> dict[str, str | None]:
    found = {}
    for name, cls in all_estimators():
        family = family_of(model := example(cls))
        known = None if family is GENERAL else family.name
        found[name] = "composite" if holds_estimators(model) and known in (None, "ensemble") else known
    return found


def _forest(trees: int = 30) -> Any:
    return ensemble.RandomForestClassifier(trees)


def _regressors() -> list[tuple[str, Any]]:
    return [("forest", ensemble.RandomForestRegressor(30)), ("svr", SVR())]


_DEPTHS = {"max_depth": [3, 6, 12, None], "max_features": [2, 4]}
_COMPOSITES = {
    ("magic", "dense", 8000): [
        lambda: ensemble.StackingClassifier([("forest", _forest()), ("svc", SVC())]),
        lambda: feature_selection.RFE(_forest(50)),
        lambda: feature_selection.RFECV(_forest(10), cv=3),
        lambda: feature_selection.SequentialFeatureSelector(DecisionTreeClassifier(), n_features_to_select=4),
        lambda: model_selection.TunedThresholdClassifierCV(_forest(50)),
    ],
    ("magic", "dense", None): [
        lambda: feature_selection.SelectFromModel(_forest(80)),
        lambda: model_selection.FixedThresholdClassifier(SVC()),
        lambda: model_selection.HalvingGridSearchCV(_forest(15), _DEPTHS, cv=3),
        lambda: model_selection.HalvingRandomSearchCV(_forest(20), _DEPTHS, cv=3, min_resources=2000),
    ],
    ("magic", "unlabelled", None): [lambda: SelfTrainingClassifier(_forest(20))],
    ("wine_quality", "dense", None): [
        lambda: ensemble.StackingRegressor(_regressors(), cv=3),
        lambda: compose.TransformedTargetRegressor(SVR(C=50), transformer=StandardScaler()),
    ],
    ("california_housing", "dense", 10_000): [lambda: ensemble.VotingRegressor(_regressors())],
    ("casp", "outputs", 8000): [
        lambda: multioutput.MultiOutputRegressor(SVR()),
        lambda: multioutput.RegressorChain(ensemble.RandomForestRegressor(50)),
    ],
    ("magic", "labels", None): [
        lambda: multioutput.MultiOutputClassifier(_forest(40)),
        lambda: multioutput.ClassifierChain(_forest(40)),
    ],
    ("pendigits", "dense", None): [
        lambda: multiclass.OneVsOneClassifier(_forest(60)),
        lambda: multiclass.OutputCodeClassifier(_forest(30), random_state=0),
    ],
    ("bank_marketing", "dense", 150_000): [
        lambda: compose.ColumnTransformer([("powers", PowerTransformer(), slice(0, 40))])
    ],
    ("pendigits", "dense", 3500): [
        lambda: pipeline.FeatureUnion([("kernel", KernelPCA(kernel="rbf")), ("scaled", StandardScaler())])
    ],
}
COMPOSITES = [
    Case("catalogue", data, type(model()).__name__, model, form, rows)
    for (data, form, rows), models in _COMPOSITES.items()
    for model in models
]
