"""One fit in the worker, scored on held-out rows."""

import copy
import functools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from fptc_tui.data.rows import take
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.worker.messages import CannotTry, Scored, ScoreOrder
from fptc_tui.predict.worker.precautions import Precautions
from fptc_tui.sandbox.inside import Sandbox

_PARTS = 8  # of the held-out rows, whose scores give the standard error
_METHODS = "predict", "predict_proba", "decision_function"


def _remember_predictions(model: Any, X: Any, positions: dict[int, Any]) -> None:
    """Have the model predict X once, and cut from that its answer for any part whose id is in `positions`."""

    def remembering(method: Callable[..., Any]) -> Callable[..., Any]:
        whole = functools.cache(lambda: method(X))

        @functools.wraps(method)
        def cut(*arguments: Any, **keywords: Any) -> Any:
            rows = positions.get(id(arguments[0])) if len(arguments) == 1 and not keywords else None
            if rows is None or not isinstance(whole(), np.ndarray):
                return method(*arguments, **keywords)
            return whole()[rows]

        return cut

    vars(model).update({name: remembering(getattr(model, name)) for name in _METHODS if hasattr(model, name)})


def _deviation(model: Any, test: Sample, scorer: Any, positions: dict[int, Any], score: float) -> float:
    scores, order = [], np.random.default_rng(0).permutation(test.rows)
    for rows in map(np.sort, np.array_split(order, _PARTS)):
        positions[id(part := take(test.X, rows))] = rows
        with suppress(ValueError):  # a small part may lack a class
            scores.append(scorer(model, part, None if test.y is None else take(test.y, rows)))
        del positions[id(part)]
    scores = [each for each in scores if math.isfinite(each)]
    measured = np.std(scores, ddof=1) / math.sqrt(_PARTS) if len(scores) > _PARTS / 2 else abs(score) / 10
    return max(float(measured), abs(score) / test.rows)  # one row more could go wrong


def _score_of_halves(model: Any, test: Sample, scorer: Any) -> float:
    forest = innermost(model)
    trees, scores = forest.estimators_, []
    for half in (trees[::2], trees[1::2]):
        forest.estimators_, forest.n_estimators = half, len(half)
        scores.append(scorer(model, test.X, test.y))
    forest.estimators_, forest.n_estimators = trees, len(trees)
    return float(np.mean(scores))


def scored(model: Any, order: ScoreOrder, sandbox: Sandbox, folder: str) -> Scored:
    train, test, keywords = order.train, order.test, copy.deepcopy(order.train.fit_params)
    if sandbox.protection.gaps():
        careful = Precautions(sandbox)
        model, keywords = careful.model(model), careful.keywords(keywords)
        if not sandbox.protection.redirects_native_code:
            sandbox.enter_copy(folder)
    with in_threads():
        start = time.perf_counter()
        model.fit(train.X, train.y, **keywords)
        fitted = time.perf_counter()
        of_halves = _score_of_halves(model, test, order.scorer) if order.is_forest else None
        positions: dict[int, Any] = {id(test.X): slice(None)}
        _remember_predictions(model, test.X, positions)
        if not math.isfinite(score := float(order.scorer(model, test.X, test.y))):
            raise CannotTry("the metric is not defined on the held-out rows")
        deviation = _deviation(model, test, order.scorer, positions, score)
    gain = 0.0 if of_halves is None else max(score - of_halves, 0)
    return Scored(train.rows, score, deviation, gain, fitted - start, time.perf_counter() - fitted)
