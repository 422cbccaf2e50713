"""Where a rehearsal gets hold of the libraries. They stay in place, and do nothing while no stage is open."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import joblib
import wrapt
from sklearn.base import BaseEstimator

from fptc_tui.predict.core.branches import FIT_METHODS
from fptc_tui.predict.rehearsal import native, parallel, studies
from fptc_tui.predict.rehearsal.call import Call
from fptc_tui.predict.rehearsal.estimators import METHODS, intercept
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.stage import Stage

_TRAINING = {*FIT_METHODS, "partial_fit"}
_hooked: set[type] = set()


def _on_stage(original: Any, instead: Callable[..., Any], trains: bool) -> Any:
    @functools.wraps(original)
    def hooked(*arguments: Any, **keywords: Any) -> Any:
        if trains:
            training_begins()
        if stage := Stage.here():
            return instead(stage, original, *arguments, **keywords)
        return original(*arguments, **keywords)

    return hooked


def _method(original: Any, name: str) -> Any:
    @functools.wraps(original)
    def hooked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if name in _TRAINING and hasattr(type(self), "predict"):
            training_begins()
        if name in METHODS and (stage := Stage.here()):
            return intercept(stage, Call(self, name, original, arguments, keywords))
        if name == "fit":
            Stage.note_real_fit()
        return original(self, *arguments, **keywords)

    return hooked


def hook_class(kind: type) -> None:
    """Each method is replaced where it is defined, so that who inherits it from whom stays as it was."""
    for base in () if kind in _hooked else kind.__mro__[:-1]:
        if base not in _hooked:
            _hooked.add(base)
            for name in (METHODS | _TRAINING) & vars(base).keys():
                if inspect.isfunction(method := vars(base)[name]):
                    setattr(base, name, _method(method, name))
                elif inspect.isfunction(getattr(method, "fn", None)):  # behind scikit-learn's `available_if`
                    method.fn = _method(method.fn, name)


def _new_estimator(kind: Any, *_: Any, **__: Any) -> Any:
    hook_class(kind)
    return super(BaseEstimator, kind).__new__(kind)


def _replace(owner: Any, name: str, instead: Callable[..., Any], trains: bool = False) -> None:
    original = getattr(owner, name)
    hooked = _on_stage(original, instead, trains)
    setattr(owner, name, hooked)
    if inspect.ismodule(owner):  # its submodules have their own names for it, which pickle goes by
        for module in list(vars(owner).values()):
            if inspect.ismodule(module) and vars(module).get(name) is original:
                setattr(module, name, hooked)


def _hook_booster(library: Any) -> None:
    for name in ("train", "cv"):
        _replace(library, name, functools.partial(native.train, library=library.__name__), trains=True)
    _replace(library.Booster, "predict", native.predict)


def _hook_catboost(library: Any) -> None:
    for kind in (library.CatBoostClassifier, library.CatBoostRegressor):
        hook_class(kind)


def _hook_optuna(library: Any) -> None:
    _replace(library.Study, "optimize", studies.optimize, trains=True)
    library.Trial.should_prune = studies.never_pruning(library.Trial.should_prune)


@functools.cache
def install() -> None:
    """Before any of the user's objects are made. Never in the caller's own process."""
    BaseEstimator.__new__ = staticmethod(_new_estimator)
    _replace(joblib.Parallel, "__call__", parallel.run)
    _replace(joblib.Parallel, "__enter__", lambda stage, original, loop: loop)
    _replace(joblib.Parallel, "__exit__", lambda *_: None)
    for name, hook in (
        ("lightgbm", _hook_booster),
        ("xgboost", _hook_booster),
        ("catboost", _hook_catboost),
        ("optuna", _hook_optuna),
    ):
        wrapt.register_post_import_hook(hook, name)
