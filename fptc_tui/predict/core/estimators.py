"""Facts about any scikit-learn-compatible estimator, on each supported version of scikit-learn."""

import copy
from contextlib import suppress
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import SequentialBackend, get_active_backend
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from fptc_tui.data.options import Task
from fptc_tui.instrument.registry import adapter_of
from fptc_tui.log import swallowing


def is_estimator(model: Any) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params") and not isinstance(model, type)


def task_of(model: Any) -> Task | None:
    with suppress(AttributeError):  # it has no tags
        if is_classifier(model):
            return "classification"
        if is_regressor(model):
            return "regression"
    tasks: dict[str, Task] = {"classifier": "classification", "regressor": "regression"}
    return tasks.get(getattr(model, "_estimator_type", ""))


def is_pairwise(model: Any) -> bool:
    with suppress(AttributeError):
        return model.__sklearn_tags__().input_tags.pairwise
    with suppress(AttributeError):
        return model._get_tags()["pairwise"]  # before scikit-learn 1.6
    return False


def scikit_learn_class(model: Any) -> str:
    """Return the scikit-learn class whose `fit` this model runs; empty if it has a `fit` of its own."""
    own = type(model)
    theirs = (base for base in own.__mro__ if base.__module__.startswith("sklearn."))
    return next((base.__name__ for base in theirs if getattr(base, "fit", None) is own.fit), "")


def workers(model: Any) -> int | None:
    """Return what joblib would make of its `n_jobs` on any machine, as `Work.workers` has it."""
    (backend, configured), jobs = get_active_backend(), getattr(model, "n_jobs", None)
    jobs = configured if jobs is None else jobs
    if jobs is not None and jobs <= 0 and not isinstance(backend, SequentialBackend):
        return None if jobs >= -1 else int(jobs)  # the boosters read 0 as all
    return effective_n_jobs(jobs or None)


def fresh(model: Any) -> Any:
    with swallowing("cloning a model"):  # CatBoost changes its arguments, which `clone` refuses
        return clone(model)
    return adapter_of(type(model)).remake(model)


def unfitted(model: Any) -> Any:
    """Return the model without what an earlier fit left in it."""
    # Parts that it needs fitted beforehand stay so.
    # It is not fitted, or does not follow the conventions that would tell.
    with swallowing("asking whether a model is fitted"):
        if not (hasattr(model, "is_fitted") and model.is_fitted()):  # CatBoost's own way
            check_is_fitted(model)
        return fresh(model)
    return model


def variant(model: Any, **params: Any) -> Any:
    """Make a copy to fit.

    `clone` would refuse the estimators that change their arguments, such as CatBoost's.
    """
    model = copy.deepcopy(model)
    if params:
        model.set_params(**copy.deepcopy(params))
    return model
