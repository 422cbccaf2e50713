"""Readers of the loop counters in a fit's own frames. They are private, so a reader may fall silent."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from fptc_tui.live.rounds import Count

Frame = FrameType | None
Reader = Callable[[Frame, Any, float], Count]  # from the innermost frame, the model and its seconds so far
_STOPPERS = "_EarlyStoppingCallback", "EarlyStopping"
_TAIL_BYTES = 200


def _locals(frame: Frame, module: str, *functions: str) -> Mapping[str, Any]:
    """Only a library's frames are read, since reading makes a frame hold on to its values."""
    while frame:
        if frame.f_code.co_name in functions and frame.f_globals.get("__name__", "").startswith(module):
            return frame.f_locals
        frame = frame.f_back
    raise LookupError(functions)


def _forest(frame: Frame, *_: Any) -> Count:
    done = _locals(frame, "joblib.parallel", "__call__")["self"].n_completed_tasks
    return Count("tree", done, len(_locals(frame, "sklearn.ensemble._forest", "fit")["trees"]))


def _bagging(frame: Frame, *_: Any) -> Count:
    seen = _locals(frame, "sklearn.ensemble", "_parallel_build_estimators")
    return Count("member", seen["i"], seen["n_estimators"])


def _gradient_boosting(frame: Frame, model: Any, _: float) -> Count:
    seen = _locals(frame, "sklearn.ensemble", "_fit_stages")
    may_stop = model.n_iter_no_change is not None or seen["monitor"] is not None
    return Count("round", seen["i"], model.n_estimators, may_stop)


def _histogram_boosting(frame: Frame, model: Any, _: float) -> Count:
    done = _locals(frame, "sklearn.ensemble._hist_gradient_boosting.gradient_boosting", "fit")["iteration"]
    return Count("round", done, model.max_iter, bool(model.do_early_stopping_))


def _adaboost(frame: Frame, model: Any, _: float) -> Count:
    done = _locals(frame, "sklearn.ensemble._weight_boosting", "fit")["iboost"]
    return Count("round", done, model.n_estimators)


def _mlp(frame: Frame, model: Any, seconds: float) -> Count:
    if model.solver == "lbfgs":
        return _lbfgs(frame, model, seconds)
    done = _locals(frame, "sklearn.neural_network", "_fit_stochastic")["it"]
    return Count("epoch", done, model.max_iter, model.n_iter_no_change < model.max_iter)


def _lbfgs(frame: Frame, *_: Any) -> Count:
    seen = _locals(frame, "scipy.optimize", "_minimize_lbfgsb")
    return Count("iteration", seen["n_iterations"], seen["maxiter"], may_stop=True)


def _tsne(frame: Frame, model: Any, _: float) -> Count:
    done = _locals(frame, "sklearn.manifold", "_gradient_descent")["i"]
    return Count("iteration", done, getattr(model, "_max_iter", model.max_iter))


def _kmeans(frame: Frame, model: Any, _: float) -> Count:
    done = _locals(frame, "sklearn.cluster", "fit")["i"]
    return Count("start", done, model._n_init if model._n_init > 1 else None)


def _mixture(frame: Frame, model: Any, _: float) -> Count:
    seen = _locals(frame, "sklearn.mixture", "fit_predict")
    if seen["n_init"] > 1:
        return Count("start", seen["init"], seen["n_init"])
    return Count("iteration", seen["n_iter"] - 1, model.max_iter, may_stop=True)


def _nmf(frame: Frame, model: Any, _: float) -> Count:
    seen = _locals(frame, "sklearn.decomposition", "_fit_coordinate_descent", "_fit_multiplicative_update")
    return Count("iteration", seen["n_iter"] - 1, model.max_iter, model.tol > 0)


def _topics(frame: Frame, model: Any, _: float) -> Count:
    done = _locals(frame, "sklearn.decomposition", "fit")["i"]
    return Count("pass", done, model.max_iter, model.evaluate_every > 0)


def _stops(callbacks: Any) -> bool:
    return any(type(callback).__name__ in _STOPPERS for callback in callbacks)


def _lightgbm(frame: Frame, *_: Any) -> Count:
    seen = _locals(frame, "lightgbm.engine", "train", "cv")
    done = seen["i"] - seen.get("init_iteration", 0)
    return Count("round", done, seen["num_boost_round"], _stops(seen["callbacks_after_iter"]))


def _xgboost(frame: Frame, *_: Any) -> Count:
    seen = _locals(frame, "xgboost.training", "train", "cv")
    return Count("round", seen["i"], seen["num_boost_round"], _stops(seen["callbacks"]))


def _catboost(frame: Frame, _: Any, seconds: float) -> Count:
    """Its loop is native, and a callback would be saved in the model. It keeps a file of its own, though."""
    seen = _locals(frame, "catboost.core", "_fit")
    params = seen["params"]
    limit = next((params[name] for name in ("iterations", "n_estimators") if name in params), 1000)
    with Path(params.get("train_dir", "catboost_info"), "time_left.tsv").open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - _TAIL_BYTES, 0))
        done, milliseconds, _ = file.read().split(b"\n")[-2].split()
    # An earlier fit may have left the file, and one in another process may be writing it.
    if not int(milliseconds) / 1000 <= seconds - (time.time() - status.st_mtime) + 0.05:
        raise LookupError(file.name)
    may_stop = bool(seen["train_params"]["eval_sets"]) and any(key.startswith("od_") for key in params)
    return Count("round", int(done) + 1, limit, may_stop)


READERS: dict[str, Reader] = {
    "BaseForest": _forest,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "BaseWeightBoosting": _adaboost,
    "BaseMultilayerPerceptron": _mlp,
    "LogisticRegression": _lbfgs,
    "TSNE": _tsne,
    "KMeans": _kmeans,
    "BaseMixture": _mixture,
    "NMF": _nmf,
    "LatentDirichletAllocation": _topics,
    "LGBMModel": _lightgbm,
    "XGBModel": _xgboost,
    "CatBoost": _catboost,
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "_parallel_build_estimators": _bagging,
}


def reader_of(kind: type) -> Reader | None:
    if kind.__name__ == "LogisticRegressionCV":  # it runs the loop many times
        return None
    return next((READERS[base.__name__] for base in kind.__mro__ if base.__name__ in READERS), None)
