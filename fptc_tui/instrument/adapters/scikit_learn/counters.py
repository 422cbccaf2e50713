"""Readers of the loop counters in the frames of scikit-learn's fits."""

from typing import Any

from fptc_tui.instrument.counting import Count, CounterReader, Frame
from fptc_tui.instrument.names import Names, locals_of

READ: list[Names] = []


def _loop(module: str, path: str, inner: str) -> Names:
    READ.append(names := Names(module, path, inner))
    return names


_PARALLEL = _loop("joblib.parallel", "Parallel.__call__", "self")
_FOREST = _loop("sklearn.ensemble._forest", "BaseForest.fit", "trees")
_BAGGING = _loop("sklearn.ensemble._bagging", "_parallel_build_estimators", "i n_estimators")
_STAGES = _loop("sklearn.ensemble._gb", "BaseGradientBoosting._fit_stages", "i monitor")
_HISTOGRAM = _loop(
    "sklearn.ensemble._hist_gradient_boosting.gradient_boosting", "BaseHistGradientBoosting.fit", "iteration"
)
_ADABOOST = _loop("sklearn.ensemble._weight_boosting", "BaseWeightBoosting.fit", "iboost")
_EPOCHS = _loop(
    "sklearn.neural_network._multilayer_perceptron", "BaseMultilayerPerceptron._fit_stochastic", "it"
)
_LBFGS = _loop("scipy.optimize._lbfgsb_py", "_minimize_lbfgsb", "n_iterations maxiter")
_TSNE = _loop("sklearn.manifold._t_sne", "_gradient_descent", "i")
_KMEANS = _loop("sklearn.cluster._kmeans", "KMeans.fit", "i _n_init")
_MIXTURE = _loop("sklearn.mixture._base", "BaseMixture.fit_predict", "init n_init n_iter")
_NMF = [
    _loop("sklearn.decomposition._nmf", solver, "n_iter")
    for solver in ("_fit_coordinate_descent", "_fit_multiplicative_update")
]
_TOPICS = _loop("sklearn.decomposition._lda", "LatentDirichletAllocation.fit", "i")


def _forest(frame: Frame, *_: Any) -> Count:
    done = locals_of(frame, _PARALLEL)["self"].n_completed_tasks
    return Count("tree", done, len(locals_of(frame, _FOREST)["trees"]))


def _bagging(frame: Frame, *_: Any) -> Count:
    seen = locals_of(frame, _BAGGING)
    return Count("member", seen["i"], seen["n_estimators"])


def _gradient_boosting(frame: Frame, model: Any, _: float) -> Count:
    seen = locals_of(frame, _STAGES)
    may_stop = model.n_iter_no_change is not None or seen["monitor"] is not None
    return Count("round", seen["i"], model.n_estimators, may_stop)


def _histogram_boosting(frame: Frame, model: Any, _: float) -> Count:
    done = locals_of(frame, _HISTOGRAM)["iteration"]
    return Count("round", done, model.max_iter, bool(model.do_early_stopping_), cheapens=True)


def _adaboost(frame: Frame, model: Any, _: float) -> Count:
    return Count("round", locals_of(frame, _ADABOOST)["iboost"], model.n_estimators)


def _mlp(frame: Frame, model: Any, seconds: float) -> Count:
    if model.solver == "lbfgs":
        return _lbfgs(frame, model, seconds)
    done = locals_of(frame, _EPOCHS)["it"]
    return Count("epoch", done, model.max_iter, model.n_iter_no_change < model.max_iter)


def _lbfgs(frame: Frame, *_: Any) -> Count:
    seen = locals_of(frame, _LBFGS)
    return Count("iteration", seen["n_iterations"], seen["maxiter"], may_stop=True)


def _tsne(frame: Frame, model: Any, _: float) -> Count:
    return Count("iteration", locals_of(frame, _TSNE)["i"], getattr(model, "_max_iter", model.max_iter))


def _kmeans(frame: Frame, model: Any, _: float) -> Count:
    return Count("start", locals_of(frame, _KMEANS)["i"], model._n_init if model._n_init > 1 else None)


def _mixture(frame: Frame, model: Any, _: float) -> Count:
    seen = locals_of(frame, _MIXTURE)
    if seen["n_init"] > 1:
        return Count("start", seen["init"], seen["n_init"])
    return Count("iteration", seen["n_iter"] - 1, model.max_iter, may_stop=True)


def _nmf(frame: Frame, model: Any, _: float) -> Count:
    return Count("iteration", locals_of(frame, *_NMF)["n_iter"] - 1, model.max_iter, model.tol > 0)


def _topics(frame: Frame, model: Any, _: float) -> Count:
    return Count("pass", locals_of(frame, _TOPICS)["i"], model.max_iter, model.evaluate_every > 0)


BY_CLASS: dict[str, CounterReader | None] = {
    "BaseForest": _forest,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "BaseWeightBoosting": _adaboost,
    "BaseMultilayerPerceptron": _mlp,
    "LogisticRegression": _lbfgs,
    "LogisticRegressionCV": None,  # it runs that loop many times
    "TSNE": _tsne,
    "KMeans": _kmeans,
    "BaseMixture": _mixture,
    "NMF": _nmf,
    "LatentDirichletAllocation": _topics,
    _BAGGING.path: _bagging,  # a task, which fits one worker's share of the members
}
