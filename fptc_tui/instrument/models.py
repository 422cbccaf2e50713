"""The estimators that something holds, found without running any of its code."""

import sys
from collections.abc import Iterator
from typing import Any

_DEEPEST = 12
_LONGEST = 200
_LISTS = "steps", "estimators", "transformers", "transformer_list"


def is_model(value: Any) -> bool:
    return hasattr(type(value), "fit") and hasattr(type(value), "get_params")


def classes_in(value: Any, depth: int = _DEEPEST) -> Iterator[type]:
    if is_model(value):
        yield type(value)
        value = {key: each for key, each in getattr(value, "__dict__", {}).items() if not key.endswith("_")}
    if type(value) in (list, tuple, dict) and depth and len(value) <= _LONGEST:
        for each in list(value.values() if isinstance(value, dict) else value):
            if type(each) in (list, tuple, dict) or is_model(each):
                yield from classes_in(each, depth - 2 + is_model(each))


def loaded_estimators() -> list[type]:
    """List the classes of scikit-learn's estimators that have been imported, and of those built on them."""
    found = [base.BaseEstimator] if (base := sys.modules.get("sklearn.base")) else []
    for kind in found:
        found += kind.__subclasses__()
    return found


def named_parts(model: Any) -> list[tuple[str, type]]:
    """List a pipeline's steps, a vote's members and their like."""
    own = getattr(model, "__dict__", {})
    listed = (each for name in _LISTS if type(own.get(name)) in (list, tuple) for each in own[name])
    pairs = (each for each in listed if type(each) in (list, tuple) and len(each) > 1)
    return [(name, type(part)) for name, part, *_ in pairs if isinstance(name, str) and is_model(part)]
