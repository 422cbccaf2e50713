"""An estimator from the command line's words. Values are parsed as literals and never evaluated."""

import ast
import importlib
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.utils import all_estimators

from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.paper_models import paper_model
from fptc_tui.predict.composites.structure import check_model
from fptc_tui.predict.core.estimators import unfitted, variant
from fptc_tui.predict.families.boosters.settings import other_parameters
from fptc_tui.predict.options import is_own_model
from fptc_tui.predict.own_model import own_model

_WORDS = {"none": None, "null": None, "true": True, "false": False, "inf": math.inf}
_COMMON_MODULES = ("ensemble", "linear_model", "svm", "tree", "neighbors")
_BOOSTERS = {
    prefix + task: f"{module}.{prefix}{task}"
    for module, prefix in (("lightgbm", "LGBM"), ("xgboost", "XGB"), ("catboost", "CatBoost"))
    for task in ("Classifier", "Regressor")
}
_TOP_LEVEL_COMMA = re.compile(r",(?![^(\[{]*[)\]}])")


def parse_value(text: str) -> Any:
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _dotted(path: str) -> Any:
    module_name, _, name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"Cannot import {module_name!r} ({error}). Install it beside fptc-tui.") from error
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    estimators = {
        key: value for key, value in classes.items() if hasattr(value, "fit") and hasattr(value, "get_params")
    }
    if name not in estimators:
        hint = suggest(name, estimators) if estimators else "It has none."
        raise InputError(f"{module_name!r} has no estimator {name!r}. {hint}")
    return estimators[name]


def _class(name: str) -> Any:
    name = next((path for key, path in _BOOSTERS.items() if key.lower() == name.lower()), name)
    if "." in name:
        return _dotted(name)
    for module in _COMMON_MODULES:  # listing them all imports the whole of scikit-learn
        found = vars(importlib.import_module(f"sklearn.{module}")).get(name)
        if isinstance(found, type) and hasattr(found, "fit"):
            return found
    known = dict(all_estimators())
    if found := next((value for key, value in known.items() if key.lower() == name.lower()), None):
        return found
    raise InputError(f"There is no model {name!r}. {suggest(name, ['logreg', 'forest', *known, *_BOOSTERS])}")


def _parameters(model: Any, key: str) -> set[str]:
    """List its own parameters, and those that a booster takes beside that key."""
    (owner, nesting, _), params = key.rpartition("__"), model.get_params()
    return {*params, *(owner + nesting + name for name in other_parameters(params.get(owner, model)))}


def _setting(model: Any, text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not value.strip():
        raise InputError(f"{option} takes KEY=VALUE, not {text!r}.")
    if (key := key.strip()) not in (known := _parameters(model, key)):
        raise InputError(f"{type(model).__name__} has no parameter {key!r}. {suggest(key, sorted(known))}")
    return key, value


def _checked(model: Any, **params: Any) -> Any:
    model = variant(unfitted(model), **params) if params else model
    check_model(model)
    return model


def _named(name: str) -> Any:
    if is_own_model(name):
        return own_model(name)
    try:
        return paper_model(name.lower()) if name.lower() in ("logreg", "forest") else _class(name)()
    except TypeError as error:
        raise InputError(
            f"{name} needs other estimators as arguments. Build it in a module of yours, "
            "and name it like --model mymodels:ensemble."
        ) from error


def build_models(
    names: Sequence[str],
    params: Sequence[str],
    grid: Sequence[str],
    cv: int | None,
    say: Callable[[str], None],
) -> list[tuple[Any, list[str]]]:
    """Build each model, and its settings in short. A setting goes to those that have it, and one must."""
    models, built = [_named(name.strip()) for name in names], []

    def has(model: Any, text: str) -> bool:
        return (key := text.partition("=")[0].strip()) in _parameters(model, key)

    for name, model in zip(names, models, strict=True):
        others = [
            text for text in (*params, *grid) if not has(model, text) and any(has(m, text) for m in models)
        ]
        if others:
            say(f"{name} has no {' or '.join(text.partition('=')[0] for text in others)}, and goes without.")
        fixed, searched = ([text for text in each if text not in others] for each in (params, grid))
        built.append((_built(model, fixed, searched, cv=cv), [*(["search"] if searched else []), *fixed]))
    return built


def build_model(
    name: str, params: Sequence[str] = (), grid: Sequence[str] = (), cv: int | None = None
) -> Any:
    return _built(_named(name.strip()), params, grid, cv=cv)


def _built(model: Any, params: Sequence[str], grid: Sequence[str] = (), *, cv: int | None) -> Any:
    """Build the model, or with a grid or folds a `GridSearchCV` of it."""
    settings = (_setting(model, text, "--param") for text in params)
    model = _checked(model, **{key: parse_value(value) for key, value in settings})
    if not grid and cv is None:
        return model
    choices: dict[str, list[Any]] = {}
    for key, values in (_setting(model, text, "--grid") for text in grid):
        for value in map(parse_value, _TOP_LEVEL_COMMA.split(values)):
            _checked(model, **{key: value})
            choices.setdefault(key, []).append(value)
    return GridSearchCV(model, choices, cv=cv or 5)
