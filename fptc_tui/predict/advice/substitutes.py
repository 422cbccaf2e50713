"""Faster models of a like kind, among those that are installed."""

import importlib
import importlib.util
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import make_pipeline

from fptc_tui.data.rows import is_sparse, scattered, take
from fptc_tui.log import swallowing
from fptc_tui.predict.advice.edit import Edit, keywords_text
from fptc_tui.predict.advice.settings import round_settings
from fptc_tui.predict.composites.structure import innermost, is_search, path_to_innermost
from fptc_tui.predict.core.estimators import scikit_learn_class, task_of, variant
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.families.boosters.settings import library_of

_TREE_ENSEMBLES = "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting", "AdaBoost"
_KERNEL_MODELS = "SVC", "NuSVC", "SVR", "NuSVR", "KernelRidge"
# A model that sets one of these learns something else than a plain substitute would.
_GOALS = "loss", "objective", "loss_function", "monotonic_cst", "monotone_constraints", "scale_pos_weight"
_USUAL_GOALS = "binary:logistic", "reg:squarederror", "binary", "multiclass", "regression", "Logloss", "RMSE"
_LANDMARKS = 500
_ROWS_FOR_VARIANCE = 2000


class Constructor(NamedTuple):
    """A constructor and its keywords, which give both the estimator and its source."""

    path: str
    params: dict[str, Any]

    def built(self) -> Any:
        module, _, name = self.path.rpartition(".")
        return getattr(importlib.import_module(module), name)(**self.params)

    def text(self) -> str:
        return f"{self.path.rpartition('.')[2]}({keywords_text(self.params)})"

    def import_line(self) -> str:
        return "from {} import {}".format(*self.path.rsplit(".", 1))


def _has_own_goal(model: Any) -> bool:
    defaults = {name: each.default for name, each in inspect.signature(type(model)).parameters.items()}
    given = model.get_params(deep=False)
    return any(
        not (isinstance(value, str) and value in (defaults.get(key), *_USUAL_GOALS))
        for key in _GOALS
        if (value := given.get(key)) is not None
    )


def _weights(model: Any) -> dict[str, Any]:
    weights = getattr(model, "class_weight", None)
    if isinstance(weights, dict):
        return {"class_weight": {np.asarray(key).item(): float(value) for key, value in weights.items()}}
    return {"class_weight": "balanced"} if weights else {}


def _for_trees(model: Any, ending: str) -> Iterator[list[Constructor]]:
    """Offer a histogram booster, with a booster's own rounds and rate; and for a forest, extra trees."""
    rounds, own = round_settings(model), scikit_learn_class(model)
    is_gradient_booster = rounds and rounds.rate_name and "Ada" not in own
    count, rate = (
        (rounds.count, {"learning_rate": rounds.rate}) if rounds and is_gradient_booster else (200, {})
    )
    # Without a penalty, both can diverge where there are many classes.
    if importlib.util.find_spec("lightgbm") and library_of(model) != "lightgbm":
        params = {"n_estimators": count, **rate, "reg_lambda": 1, "verbose": -1}
        yield [Constructor(f"lightgbm.LGBM{ending}", params | _weights(model))]
    elif library_of(model) != "lightgbm" and not own.startswith("Hist"):
        params = {"max_iter": count, **rate, "l2_regularization": 1}
        yield [Constructor(f"sklearn.ensemble.HistGradientBoosting{ending}", params | _weights(model))]
    if own.startswith("RandomForest"):
        kept = {key: getattr(model, key) for key in ("n_estimators", "max_depth", "min_samples_leaf")}
        kept = {key: np.asarray(value).item() for key, value in kept.items() if value not in (None, 1)}
        yield [Constructor(f"sklearn.ensemble.ExtraTrees{ending}", kept | {"n_jobs": -1} | _weights(model))]


def _gamma(model: Any, spec: FitSpec) -> dict[str, float]:
    """Give the kernel's width. Nystroem's default equals "scale" on standardised data."""
    if not isinstance(model.gamma, str | None):
        return {"gamma": float(model.gamma)}
    if model.gamma == "scale" and model is spec.model and spec.X is not None:
        X = take(spec.X, np.sort(scattered(spec.shape.rows, _ROWS_FOR_VARIANCE)))
        variance = X.multiply(X).mean() - X.mean() ** 2 if is_sparse(X) else np.asarray(X, float).var()
        return {"gamma": float(f"{1 / (spec.shape.features * (variance or 1)):.3g}")}
    return {}


def _for_kernels(model: Any, spec: FitSpec) -> Iterator[list[Constructor]]:
    strength = float(getattr(model, "C", 1))
    if task_of(model) == "regression":
        linear = Constructor(
            "sklearn.linear_model.Ridge", {"alpha": float(getattr(model, "alpha", 1 / strength))}
        )
    elif model.probability is True:
        linear = Constructor("sklearn.linear_model.LogisticRegression", {"C": strength} | _weights(model))
    elif model.kernel == "linear":
        linear = Constructor("sklearn.svm.LinearSVC", {"C": strength} | _weights(model))
    else:  # on hundreds of dense features, LinearSVC is tens of times slower
        linear = Constructor(
            "sklearn.linear_model.RidgeClassifier", {"alpha": 1 / strength} | _weights(model)
        )
    if model.kernel == "linear":
        yield [linear]
    elif model.kernel == "rbf":
        landmarks = {"n_components": _LANDMARKS, "random_state": 0}
        yield [Constructor("sklearn.kernel_approximation.Nystroem", _gamma(model, spec) | landmarks), linear]


def _calls(model: Any, spec: FitSpec) -> Iterator[list[Constructor]]:
    own, task = scikit_learn_class(model), task_of(model)
    if task and (library_of(model) or own.startswith(_TREE_ENSEMBLES)):
        yield from _for_trees(model, "Classifier" if task == "classification" else "Regressor")
    elif own in _KERNEL_MODELS:
        yield from _for_kernels(model, spec)
    elif own == "KMeans":
        yield [Constructor("sklearn.cluster.MiniBatchKMeans", {"n_clusters": int(model.n_clusters)})]


def _in_place_of_innermost(start: Edit, calls: list[Constructor]) -> Edit:
    imports, text = [call.import_line() for call in calls], ", ".join(call.text() for call in calls)
    built = calls[0].built()
    if len(calls) > 1:
        built, text = make_pipeline(*(call.built() for call in calls)), f"make_pipeline({text})"
        imports.append("from sklearn.pipeline import make_pipeline")
    words = " + ".join(call.path.rpartition(".")[2] for call in calls)
    if not (step := path_to_innermost(start.model).removesuffix("__")):
        return start.then("model", built, words, *imports, f"model = {text}")
    keyword = f"{step}={text}" if step.isidentifier() else f"**{{{step!r}: {text}}}"
    return start.then(
        "model", variant(start.model, **{step: built}), words, *imports, f"model.set_params({keyword})"
    )


def substitutes(spec: FitSpec) -> list[Edit]:
    """List the edits that put a faster model in the place of this one. A search is dropped with its grid."""
    model, start, found = innermost(spec.model), Edit("model", spec.model), list[Edit]()
    if is_search(spec.model):
        start = start.then("model", spec.model.estimator, "no search", "model = model.estimator")
    if set(spec.fit_params) - {"sample_weight"}:  # they are the old model's own
        return found
    with swallowing("finding a faster model of a like kind"):
        if scikit_learn_class(model) == "LogisticRegression" and model.solver not in (
            "lbfgs",
            "newton-cholesky",
        ):
            solver = {path_to_innermost(spec.model) + "solver": "lbfgs"}
            found.append(Edit("model", spec.model).with_params("model", solver))
        elif not _has_own_goal(model):
            found += [_in_place_of_innermost(start, calls) for calls in _calls(model, spec)]
    return found
