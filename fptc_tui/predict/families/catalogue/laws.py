"""How each estimator's cost grows. The powers are what the algorithm suggests, and trials correct them."""

from dataclasses import dataclass, replace
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.estimators import scikit_learn_class
from fptc_tui.predict.probing.converging import Iterations

KINDS = "passes", "all pairs", "decomposition", "neighbour graph", "iterations", "penalty path"
PASSES, PAIRS, DECOMPOSITION, GRAPH, ITERATIONS, PATH = KINDS


@dataclass(frozen=True)
class Law:
    kind: str
    growth: float = 1.05  # the fit's seconds go with the rows to this power
    doubt: float = 0.1  # of that power
    tables: float = 0  # of all pairs of rows, that it holds at once
    using: float = 0  # predicting or transforming one row goes with the fitted rows to this power
    wide: float = 0  # the power when rows and columns grow together, where columns cost more than their share
    by_batches: bool = False  # its steps are about as many on any rows, if their batches are in proportion
    by_radius: bool = False  # it keeps each row's neighbours within a distance, however many those are
    iterations: Iterations | None = None  # where `max_iter` bounds its main loop


def _iterating(drift: float, usual: float = 0, growth: float = 1.05) -> Law:
    return Law(ITERATIONS, growth, iterations=Iterations(drift, usual, growth))


def _iterating_on_pairs(drift: float, usual: float, tables: float, using: float = 0) -> Law:
    return replace(_iterating(drift, usual, 2.1), kind=PAIRS, tables=tables, using=using)


_PASSES = Law(PASSES)
_FACTORING = Law(DECOMPOSITION, 1.1, wide=2.7)
_NEIGHBOURHOODS = Law(GRAPH, 1.85, 0.15, using=0.8)
_SMOOTH = _iterating(-0.1, usual=40)
_PATH = Law(PATH, 1.15, 0.2, wide=2.4)
_EIGENVECTORS = Law(PAIRS, 2.8, tables=3, using=1)
_ESTIMATORS = {
    _PASSES: """
        AdditiveChi2Sampler BernoulliNB BernoulliRBM Binarizer CategoricalNB ComplementNB CountVectorizer
        DictVectorizer DummyClassifier DummyRegressor FeatureHasher FunctionTransformer GaussianNB
        GaussianRandomProjection GenericUnivariateSelect HashingVectorizer LabelBinarizer LabelEncoder
        LatentDirichletAllocation MaxAbsScaler MinMaxScaler MissingIndicator MultiLabelBinarizer MultinomialNB
        NearestCentroid Normalizer OneHotEncoder OrdinalEncoder PatchExtractor PolynomialCountSketch
        PolynomialFeatures PowerTransformer RBFSampler SelectFdr SelectFpr SelectFwe SelectKBest
        SelectPercentile SkewedChi2Sampler SparseCoder SparseRandomProjection SplineTransformer StandardScaler
        TargetEncoder TfidfTransformer TfidfVectorizer VarianceThreshold
    """,
    # They sort.
    Law(PASSES, 1.12): "IsotonicRegression KBinsDiscretizer QuantileTransformer RobustScaler SimpleImputer",
    Law(PASSES, 1.2, 0.2, using=0.5): "Birch",
    Law(PAIRS, using=1): "KNNImputer",  # its work is all in `transform`
    Law(PAIRS, 2, using=1): "KernelCenterer",
    Law(PAIRS, 2.2, tables=1): "AgglomerativeClustering",
    Law(PAIRS, 2.15, tables=2, using=1): "LabelPropagation LabelSpreading",
    Law(PAIRS, 2.45, 0.2, tables=4): "SpectralClustering",
    Law(PAIRS, 2.65, tables=3, using=1): "GaussianProcessRegressor KernelRidge",
    Law(PAIRS, 2.65, tables=5, using=1): "GaussianProcessClassifier",
    _EIGENVECTORS: "ClassicalMDS KernelPCA",
    _iterating_on_pairs(0.3, 0, tables=4, using=0.5): "AffinityPropagation",
    _iterating_on_pairs(0.1, 200, tables=4): "MDS",
    _iterating_on_pairs(0.2, 40, tables=3): "NeighborhoodComponentsAnalysis",
    _FACTORING: """
        BayesianRidge EmpiricalCovariance GraphicalLasso IncrementalPCA
        LedoitWolf LinearDiscriminantAnalysis LinearRegression OAS OrthogonalMatchingPursuit PCA PLSSVD
        QuadraticDiscriminantAnalysis Ridge RidgeClassifier RidgeClassifierCV RidgeCV ShrunkCovariance
    """,
    Law(PAIRS, wide=3): "FeatureAgglomeration",  # the pairs are of columns
    Law(DECOMPOSITION, 0.5, 0.25): "Nystroem",  # of its components, whatever the rows
    Law(DECOMPOSITION, 1.1, 0.15): """
        CCA EllipticEnvelope MinCovDet PLSCanonical PLSRegression SpectralBiclustering SpectralCoclustering
        TruncatedSVD
    """,
    Law(GRAPH, 1.2, using=0.8): "KernelDensity",
    Law(GRAPH, 1.25): "TSNE",
    Law(GRAPH, 1.6, 0.25, using=0.5): "LocallyLinearEmbedding MeanShift OPTICS",
    _NEIGHBOURHOODS: "HDBSCAN LocalOutlierFactor",
    replace(_NEIGHBOURHOODS, by_radius=True): "DBSCAN",
    Law(GRAPH, 2.15, tables=3, using=1): "Isomap",
    Law(GRAPH, 2.6, 0.2, tables=1): "SpectralEmbedding",  # a tenth of the rows are each one's neighbours
    Law(ITERATIONS, 1.0, 0.2, by_batches=True): """
        MiniBatchDictionaryLearning MiniBatchKMeans MiniBatchNMF MiniBatchSparsePCA
    """,
    Law(ITERATIONS, 1.1, 0.15): "BisectingKMeans TheilSenRegressor",
    Law(ITERATIONS, 1.9, 0.2): "QuantileRegressor",
    _SMOOTH: "GammaRegressor PoissonRegressor TweedieRegressor",
    _iterating(0): """
        DictionaryLearning ElasticNet FactorAnalysis HuberRegressor Lasso MultiTaskElasticNet MultiTaskLasso
        SparsePCA
    """,
    _iterating(0, usual=20): "ARDRegression",
    _iterating(0, usual=60): "FastICA",
    _iterating(0, usual=300): "NMF",
    _iterating(0.15, usual=50): "GaussianMixture",
    _iterating(0.4, usual=150): "BayesianGaussianMixture",
    # More rows need fewer epochs, and shuffled rows miss the processor's caches.
    Law(ITERATIONS, 1.2, iterations=Iterations(-0.3, 0, 1.2, 5, priors.SEPARABLE_EPOCHS_GROWTH)): """
        PassiveAggressiveClassifier PassiveAggressiveRegressor Perceptron SGDClassifier SGDOneClassSVM
        SGDRegressor
    """,
    _PATH: """
        ElasticNetCV GraphicalLassoCV Lars LarsCV LassoCV LassoLars LassoLarsCV LassoLarsIC
        LogisticRegressionCV MultiTaskElasticNetCV MultiTaskLassoCV OrthogonalMatchingPursuitCV
    """,
}
_LAWS = {name: law for law, names in _ESTIMATORS.items() for name in names.split()}
_FEW_COMPONENTS = 10  # below this, KernelPCA finds only those


def kind_of(model: Any) -> str | None:
    law = _LAWS.get(scikit_learn_class(model))
    return law.kind if law else None


def pinned(model: Any, shape: Shape) -> dict[str, Any]:
    """Return what `auto` picks by the shape, which a sample must not pick otherwise."""
    if scikit_learn_class(model) != "PCA" or model.svd_solver != "auto" or shape.sparse:
        return {}
    wanted, sides = model.n_components, (shape.rows, shape.features)
    if shape.features <= 1000 and shape.rows >= 10 * shape.features:
        return {"svd_solver": "covariance_eigh"}
    if max(sides) > 500 and isinstance(wanted, int) and 1 <= wanted < 0.8 * min(sides):
        rounds = 7 if wanted < 0.1 * min(sides) else 4
        own = model.iterated_power
        return {"svd_solver": "randomized", "iterated_power": rounds if own == "auto" else own}
    return {"svd_solver": "full"}


def law_of(model: Any, shape: Shape) -> Law:
    """Return its law, as its settings and the data have it."""
    name, params = scikit_learn_class(model), model.get_params(deep=False) | pinned(model, shape)
    law = _LAWS[name]
    by_neighbours = params.get("kernel") == "knn" or "nearest_neighbors" in str(params.get("affinity"))
    if name in ("LabelPropagation", "LabelSpreading", "SpectralClustering") and by_neighbours:
        return replace(_NEIGHBOURHOODS, kind=law.kind)
    if name == "SpectralEmbedding" and by_neighbours and model.n_neighbors:
        return _NEIGHBOURHOODS
    if name == "AgglomerativeClustering" and (model.connectivity is not None or model.linkage == "single"):
        return replace(law, growth=1.9, doubt=0.3, tables=0)
    if name == "TSNE" and model.method == "exact":
        return replace(law, growth=2.1, tables=4)
    if name == "KernelPCA" and model.eigen_solver != "dense":
        few = (model.n_components or _FEW_COMPONENTS) < _FEW_COMPONENTS or model.eigen_solver != "auto"
        return replace(law, growth=2.05, tables=1) if few else law
    if name.startswith("Ridge") and params.get("solver") in ("sag", "saga"):
        return replace(_iterating(0), kind=law.kind) if model.max_iter else replace(law, doubt=0.3, wide=0)
    if params.get("svd_solver") in ("randomized", "arpack") or (law.kind == DECOMPOSITION and shape.sparse):
        return replace(law, wide=0)  # only products with the data
    return law
