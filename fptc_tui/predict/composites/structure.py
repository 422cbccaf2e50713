"""What a model is made of."""

from typing import Any

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from fptc_tui.errors import InputError
from fptc_tui.predict.core.estimators import is_estimator
from fptc_tui.predict.core.spec import check_parameters


def is_pipeline(model: Any) -> bool:
    return isinstance(model, Pipeline) and type(model).fit is Pipeline.fit and bool(active_steps(model))


def is_search(model: Any) -> bool:
    return isinstance(model, GridSearchCV | RandomizedSearchCV)


def active_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def innermost(model: Any) -> Any:
    """Return the estimator at the heart of a workflow."""
    if is_search(model):
        return innermost(model.estimator)
    return innermost(active_steps(model)[-1][1]) if is_pipeline(model) else model


def path_to_innermost(model: Any) -> str:
    """Return what `set_params` wants before the names of the innermost estimator's parameters."""
    if is_search(model):
        return "estimator__" + path_to_innermost(model.estimator)
    if is_pipeline(model):
        name, step = active_steps(model)[-1]
        return f"{name}__{path_to_innermost(step)}"
    return ""


def estimators_in(model: Any) -> list[Any]:
    """Return the model, and each estimator that is nested in it."""
    return [model, *filter(is_estimator, model.get_params(deep=True).values())]


def check_model(model: Any) -> None:
    """Refuse bad parameters."""
    # A search's own estimator is left out, as its candidates may replace a bad value.
    check_parameters(model)
    for name, step in active_steps(model) if is_pipeline(model) else ():
        if not hasattr(step, "fit") or isinstance(step, type):
            raise InputError(f"The step {name!r} is no estimator. Pass an instance that has fit.")
        if is_estimator(step):
            check_model(step)
