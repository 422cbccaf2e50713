"""Cheaper forms of a grid search or a random search."""

import copy
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sklearn.experimental import enable_halving_search_cv  # noqa: F401 (it adds the classes)
from sklearn.model_selection import (
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)

from fptc_tui.predict.advice.edit import Edit, keywords_text
from fptc_tui.predict.composites.structure import is_search

_CARRIED = "scoring", "n_jobs", "refit", "cv"
_MOST_LISTED = 200
_FEWEST_TO_HALVE = 4
_USUAL_FOLDS = 5


def has_candidates(model: Any) -> bool:
    return is_search(model) or isinstance(model, HalvingGridSearchCV | HalvingRandomSearchCV)


def _draws(search: Any) -> int:
    return getattr(search, "n_iter", None) or search.n_candidates


def candidate_count(search: Any) -> int:
    return len(ParameterGrid(search.param_grid)) if hasattr(search, "param_grid") else _draws(search)


def candidates(search: Any) -> list[dict[str, Any]]:
    """List those that it will try, or a sample of very many. A search with no seed will draw others."""
    count = min(candidate_count(search), _MOST_LISTED)
    if hasattr(search, "param_grid"):
        return list(ParameterSampler(search.param_grid, count, random_state=0))
    seed = copy.deepcopy(search.random_state) or 0
    return list(
        islice(ParameterSampler(search.param_distributions, _draws(search), random_state=seed), count)
    )


def _remade(base: Edit, kind: Any, search_class: type, words: str, **settings: Any) -> Edit:
    search, name = base.model, search_class.__name__
    space = "param_grid" if hasattr(search, "param_grid") else "param_distributions"
    carried = {key: getattr(search, key) for key in _CARRIED}
    model = search_class(search.estimator, getattr(search, space), **settings, **carried)
    lines = (
        *["from sklearn.experimental import enable_halving_search_cv"] * (kind == "halving"),
        f"from sklearn.model_selection import {name}",
        f"model = {name}(",
        f"    model.estimator, model.{space}, {keywords_text(settings)},",
        "    " + ", ".join(f"{key}=model.{key}" for key in _CARRIED) + ",",
        ")",
    )
    return base.then(kind, model, words, *lines)


def with_candidates(base: Edit, count: int) -> Edit:
    if isinstance(base.model, RandomizedSearchCV):
        return base.with_params("candidates", {"n_iter": count})
    words = f"RandomizedSearchCV over {count:,} of the {candidate_count(base.model):,} candidates"
    return _remade(base, "candidates", RandomizedSearchCV, words, n_iter=count, random_state=0)


def halving(base: Edit) -> Edit | None:
    """Make a halving search of the same candidates. It takes one metric, and folds that it can draw anew."""
    search = base.model
    has_one_metric = not isinstance(search.scoring, dict | list | tuple | set) and isinstance(
        search.refit, bool
    )
    has_splitter = search.cv is None or isinstance(search.cv, int) or hasattr(search.cv, "split")
    if candidate_count(search) < _FEWEST_TO_HALVE or not (has_one_metric and has_splitter):
        return None
    if hasattr(search, "param_grid"):
        return _remade(base, "halving", HalvingGridSearchCV, "HalvingGridSearchCV", random_state=0)
    settings = {"n_candidates": search.n_iter, "min_resources": "exhaust", "random_state": 0}
    return _remade(base, "halving", HalvingRandomSearchCV, "HalvingRandomSearchCV", **settings)


def fold_count(search: Any) -> int:
    """Count its folds, or return 0 where they cannot be set by a number."""
    if search.cv is None or isinstance(search.cv, int):
        return search.cv or _USUAL_FOLDS
    return 0 if hasattr(search.cv, "n_repeats") else getattr(search.cv, "n_splits", 0)


def with_folds(base: Edit, count: int) -> Edit:
    """Use fewer folds, of the user's own kind of splitter."""
    if not hasattr(base.model.cv, "n_splits"):
        return base.with_params("folds", {"cv": count})
    model = copy.deepcopy(base.model)
    model.cv.n_splits = count
    return base.then("folds", model, f"n_splits={count}", f"model.cv.n_splits = {count}")


def interleaved(lists: list[list[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    """Give the candidates of several searches in turn, so that each has some among the first."""
    for place in range(max(map(len, lists), default=0)):
        yield from (each[place] for each in lists if place < len(each))
