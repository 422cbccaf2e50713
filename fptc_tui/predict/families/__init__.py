"""One module for each family of estimators."""

from typing import Any

from fptc_tui.predict.families import boosting, fallback, kmeans, linear, mlp, neighbours, sag, svm, trees
from fptc_tui.predict.family import Family

# By name, so that predicting one model does not import all of scikit-learn.
_BY_CLASS = {
    f"{stem}{ending}": family
    for stems, endings, family in (
        (["RandomForest"], ["Classifier", "Regressor"], trees.FOREST),
        (["ExtraTrees"], ["Classifier", "Regressor"], trees.EXTRA_TREES),
        (["DecisionTree", "ExtraTree"], ["Classifier", "Regressor"], trees.TREE),
        (["GradientBoosting"], ["Classifier", "Regressor"], boosting.BOOSTING),
        (["HistGradientBoosting"], ["Classifier", "Regressor"], boosting.HISTOGRAM),
        (["SV", "NuSV"], ["C", "R"], svm.KERNEL),
        (["LinearSV"], ["C", "R"], linear.LIBLINEAR),
        (["MLP"], ["Classifier", "Regressor"], mlp.MLP),
        (["KMeans"], [""], kmeans.KMEANS),
        (["KNeighbors", "RadiusNeighbors"], ["Classifier", "Regressor"], neighbours.NEIGHBOURS),
        (["NearestNeighbors"], [""], neighbours.NEIGHBOURS),
    )
    for stem in stems
    for ending in endings
}
_BY_SOLVER = {"sag": sag.SAG, "saga": sag.SAG, "liblinear": linear.LIBLINEAR}


def scikit_learn_class(model: Any) -> str:
    """The scikit-learn class whose `fit` this model runs; empty if it has a `fit` of its own."""
    own = type(model)
    return next(
        (
            c.__name__
            for c in own.__mro__
            if c.__module__.startswith("sklearn.") and getattr(c, "fit", None) is own.fit
        ),
        "",
    )


def family_of(model: Any) -> Family:
    name = scikit_learn_class(model)
    if name == "LogisticRegression":
        return _BY_SOLVER.get(model.solver, linear.SMOOTH)
    return _BY_CLASS.get(name) or (fallback.ENSEMBLE if fallback.counts_rounds(model) else fallback.GENERAL)
