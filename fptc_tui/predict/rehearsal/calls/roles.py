"""Whether an estimator is a composite, whose own code must run, or a leaf."""

import sys
from types import FrameType
from typing import Any

from fptc_tui.instrument.registry import adapter_of
from fptc_tui.log import swallowing
from fptc_tui.predict.core.estimators import fresh, is_estimator
from fptc_tui.predict.families.registry import has_formula, rounds_parameter
from fptc_tui.predict.probing.sampler import Sample

TRIED_ROWS = 64
_KNOWN_LIBRARIES = "sklearn.", "imblearn.", "lightgbm.", "xgboost.", "catboost."


class _Seen(BaseException):
    def __init__(self, composite: bool) -> None:
        self.composite = composite


def _holds(value: Any, depth: int = 2) -> bool:
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value[:100]
        return depth > 0 and any(_holds(item, depth - 1) for item in items)
    return is_estimator(value)


def _boosts(params: dict[str, Any]) -> bool:
    """Say whether it is boosting."""
    # Each round learns from the last one's errors, and a stand-in's would end it early.
    return {"n_estimators", "learning_rate"} <= params.keys()


def holds_estimators(model: Any) -> bool:
    """Say whether it has estimators among its parameters, or as a default that it makes for itself.

    A framework's net counts too, since its own code runs in the same way.
    """
    if adapter_of(type(model)).samples_its_fit:
        return True
    if has_formula(model) or hasattr(model, "fit_resample") > hasattr(model, "steps"):
        return False
    params = model.get_params(deep=False)
    if _boosts(params):
        return False
    return any(key in ("estimator", "regressor") or _holds(value) for key, value in params.items())


def is_predictor(model: Any) -> bool:
    """Say whether it predicts."""
    # Otherwise later code takes data from it, or uses it in ways that we cannot see.
    return hasattr(type(model), "predict") or hasattr(type(model), "fit_predict")


def is_foreign(model: Any) -> bool:
    """Say whether its `fit` is the user's own, or an unknown library's."""
    return not (getattr(type(model).fit, "__module__", "").startswith(_KNOWN_LIBRARIES) or has_formula(model))


def fits_others(model: Any, sample: Sample) -> bool:
    """Start a fit on a few rows, to see whether it makes estimators of its own."""

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name in ("fit", "train"):
            other = frame.f_locals.get("self")
            native = frame.f_globals.get("__name__") in ("lightgbm.engine", "xgboost.training")
            if native or (other is not model and is_estimator(other) and is_predictor(other)):
                # A wrapper of a whole booster has the same parameters as a booster of single trees.
                raise _Seen(
                    native or bool(rounds_parameter(other)) or not _boosts(model.get_params(deep=False))
                )

    try:
        with swallowing("a small fit that looks for a composite", Exception, SystemExit):
            model = fresh(model)
            sys.setprofile(watch)
            model.fit(sample.X, sample.y, **sample.fit_params)
    except _Seen as seen:
        return seen.composite
    finally:
        sys.setprofile(None)
    return False
