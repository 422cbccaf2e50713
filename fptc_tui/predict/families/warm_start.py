"""A fitted model with `warm_start` does only what is left."""

import copy
from typing import Any

from msgspec.structs import replace
from sklearn.pipeline import Pipeline

from fptc_tui.analysis import priors
from fptc_tui.predict.core.estimators import fresh, scikit_learn_class
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.warning import CodedWarning

_RESUMES = CodedWarning(
    "warm-start",
    "This fit starts from its last solution, which trials cannot do, so it may take far less than a new one.",
)


def _final(model: Any) -> Any:
    """Return the estimator that is fitted in place."""
    # A pipeline fits its last step itself, where a search or an ensemble fits a clone.
    return _final(model.steps[-1][1]) if isinstance(model, Pipeline) and model.steps else model


def _counter(model: Any) -> str:
    return "max_iter" if hasattr(model, "max_bins") else "n_estimators"


def _is_warm(model: Any) -> bool:
    return bool(hasattr(model, "fit") and scikit_learn_class(model) and getattr(model, "warm_start", False))


def rounds_done(model: Any) -> int:
    """Return the trees or the rounds of boosting that the next fit keeps."""
    if not _is_warm(model):
        return 0
    return (
        getattr(model, "n_iter_", 0) if hasattr(model, "max_bins") else len(getattr(model, "estimators_", ()))
    )


def remainder(model: Any) -> Any:
    """Make a new model whose whole fit is the work that this one has left."""
    if not (done := rounds_done(final := _final(model))):
        return model
    if final is model:
        left = max(getattr(model, _counter(model)) - done, 1)
        return fresh(model).set_params(**{_counter(model): left})
    name, last = model.steps[-1]
    rest = copy.copy(model)
    rest.steps = [
        *((key, step if isinstance(step, str | None) else fresh(step)) for key, step in model.steps[:-1])
    ]
    rest.steps.append((name, remainder(last)))
    return rest


def resumes(model: Any) -> bool:
    """Say whether it is a solver that starts from its last solution."""
    return _is_warm(final := _final(model)) and hasattr(final, "n_iter_") and not rounds_done(final)


def from_solution(cold: Tree) -> Tree:
    """Widen the Work of a cold fit for a warm start. Its upper bound covers the cold fit."""
    if not isinstance(cold, Work):
        return cold.widened(priors.WARM_START_SPREAD).warned(_RESUMES)
    warm = cold.times(priors.WARM_START_SHARE).widened(priors.WARM_START_SPREAD)
    return replace(warm, evidence="converging", worst=cold.seconds, ceiling=0.0).warned(_RESUMES)
