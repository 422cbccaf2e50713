"""The common checks over every family, and what is particular to some."""

import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_classification, make_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale

from fptc_tui import Work, check_family, estimate, track
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.families import boosting, forests, sag
from fptc_tui.predict.families.fallback import GENERAL, pairwise_peak
from fptc_tui.predict.families.registry import FALLBACKS, OURS, family_of
from fptc_tui.predict.methods.probe import _at_usual_speed
from fptc_tui.predict.probing.sampler import Sample
from tests.helpers import ELASTIC_NET, by_shape, model, probed, run_python, trials_of

X, y = make_classification(6000, 20, n_informative=8, n_classes=3, random_state=0)
MODELS = {
    "logreg": "sag",
    f"LogisticRegression solver=saga {ELASTIC_NET}": "sag",
    "LogisticRegression": "lbfgs",
    "forest": "forest",
    "forest oob_score=true n_jobs=2 max_samples=0.5": "forest",
    "ExtraTreesRegressor max_depth=6": "extra trees",
    "DecisionTreeRegressor": "tree",
    "GradientBoostingClassifier": "boosting",
    "GradientBoostingRegressor n_estimators=2000 n_iter_no_change=3": "boosting",
    "HistGradientBoostingClassifier": "histogram",
    "HistGradientBoostingRegressor early_stopping=true max_iter=2000": "histogram",
    "SVC": "kernel",
    "SVR": "kernel",
    "LinearSVC": "liblinear",
    "MLPClassifier": "mlp",
    "MLPRegressor early_stopping=true": "mlp",
    "MLPClassifier solver=lbfgs max_iter=20": "mlp",
    "KMeans n_clusters=40 n_init=5": "kmeans",
    "KNeighborsClassifier algorithm=kd_tree": "neighbours",
    "AdaBoostClassifier": "ensemble",
    "Ridge": "decomposition",
    "GaussianNB": "passes",
    "LabelSpreading kernel=knn": "all pairs",
    "LocalOutlierFactor": "neighbour graph",
    "SGDClassifier": "iterations",
    "LassoCV": "penalty path",
    "lightgbm.LGBMClassifier verbose=-1": "lightgbm",
    "xgboost.XGBRegressor": "xgboost",
    "catboost.CatBoostRegressor iterations=300 verbose=0 allow_writing_files=false": "catboost",
}


def target(estimator):
    return X[:, 0] + y if is_regressor(estimator) else y


def test_every_family_has_a_case():
    assert {*MODELS.values(), GENERAL.name} == {family.name for family in (*OURS, *FALLBACKS)}


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Some inputs do not have OOB"
)
@pytest.mark.parametrize("words", MODELS)
def test_each_family_passes_the_common_checks(words):
    check_family(family_of(estimator := model(words)), estimator, X, target(estimator))


def spoil(trials):
    trials.model.alpha = 5
    yield Work(1.0)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ({"covers": lambda _: False}, "cover this model"),
        ({"covers": lambda _: True}, "leave other estimators alone"),
        ({"rounds": "epochs"}, "name a parameter"),
        ({"cost": lambda _, shape, __: 1 / shape.rows}, "no less cost"),
        ({"memory": lambda *_: 0}, "memory above zero"),
        ({"probe": lambda _: iter([])}, "yield Work"),
        ({"probe": lambda _: iter([Work(1.0, setup=2.0)])}, "setup within"),
        ({"probe": spoil}, "as they are"),
    ],
)
def test_the_common_checks_can_fail(fault, rule):
    family = replace(GENERAL, **{"covers": lambda each: isinstance(each, Ridge)} | fault)
    with pytest.raises(AssertionError, match=rule):
        check_family(family, Ridge(), X, y)


@pytest.mark.slow
def test_another_package_adds_a_family_as_the_manual_shows():
    manual = (Path(__file__).parents[1] / "docs" / "families.md").read_text()
    Path("site/sleepers-1.dist-info").mkdir(parents=True)
    Path("site/sleepers-1.dist-info/METADATA").write_text("Name: sleepers\nVersion: 1\n")
    Path("site/sleepers-1.dist-info/entry_points.txt").write_text(
        "[fptc_tui.families]\nnets = mynets_fptc:NETS\nbroken = absent:FAMILY\n"
    )
    Path("site/mynets_fptc.py").write_text(manual.split("```python")[1].split("```")[0])
    Path("site/mynets.py").write_text(
        "import time, sklearn.base\n"
        "class Net(sklearn.base.BaseEstimator):\n"
        "    def __init__(self, epochs=10): self.epochs = epochs\n"
        "    def fit(self, X, y): time.sleep(0.01 * self.epochs)\n"
    )
    said = run_python("""
        import sys; sys.path.append("site")
        import numpy as np
        from fptc_tui import check_family, estimate, plan
        from mynets import Net
        from mynets_fptc import NETS
        X = np.ones((100, 3))
        check_family(NETS, Net(), X, X[:, 0])
        guess = estimate(Net(10**6), X, X[:, 0])
        print(guess.method, guess.complete, guess.seconds >= 10**4, guess.warnings)
        print(list(plan(Net(10**6), X, X[:, 0], "1h", "iterations").params))
    """)
    assert said.startswith("probe True True") and "'broken' was left out" in said and "['epochs']" in said


def test_the_clock_sees_every_round_without_printing(capfd):
    for words in ("GradientBoostingRegressor n_estimators=7", "HistGradientBoostingRegressor max_iter=7"):
        trials = trials_of(model(words), X, X[:, 0])
        assert boosting._watch(trials, 300, lambda _: False).rounds == 7
        stopped = boosting._watch(trials, 300, lambda clock: clock.rounds == 3)
        assert stopped.stopped and stopped.rounds in (3, 4) and len(trials.last.model.predict(X)) == len(X)
    trials = trials_of(model("forest"), X, y)
    assert len(forests._grow(trials, trials.variant(), trials.sample(300), 7).gaps()) == 7
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("words", "family"), MODELS.items())
def test_each_family_answers_without_touching_anything(words, family):
    estimator = model(words)
    takes_sparse = family not in ("histogram", "passes")
    forms = [pd.DataFrame(X).astype("float32"), *[sparse.csr_matrix(X)] * takes_sparse]
    assert family_of(estimator).name == family
    for data in forms:
        before = pickle.dumps((estimator, X, random.getstate(), np.random.get_state()))
        guess = estimate(estimator, data, target(estimator))
        assert pickle.dumps((estimator, X, random.getstate(), np.random.get_state())) == before
        assert guess.method == "probe" and not any("trial fit" in text for text in guess.warnings)
        assert 0 < guess.low < guess.seconds < guess.high and guess.peak_bytes > 0 and guess.cost_seconds > 0


def few_digits(return_X_y):
    return load_digits(n_class=4, return_X_y=return_X_y)


@pytest.mark.parametrize(
    "words",
    ["logreg", "logreg C=20", "logreg tol=1e-3", "logreg solver=saga", "logreg class_weight=balanced"],
)
@pytest.mark.parametrize("loader", [load_breast_cancer, few_digits])
def test_the_flow_counts_sags_epochs(words, loader):
    data, labels = loader(return_X_y=True)
    assert_counts_epochs(model(words + " random_state=0"), scale(data), labels)


def test_the_flow_finds_the_slow_modes_of_separable_classes():
    apart = {"n_classes": 5, "n_clusters_per_class": 1, "class_sep": 2.5, "flip_y": 0, "random_state": 0}
    data, labels = make_classification(2000, 10, n_informative=8, n_redundant=0, **apart)
    assert_counts_epochs(model("logreg C=100 random_state=0"), data, labels)


def assert_counts_epochs(estimator, data, labels):
    problem = sag._problem(estimator, Sample(data, labels), measure(estimator, data, labels).shape)
    *_, epochs = sag._epochs(estimator, problem)
    assert epochs.count == pytest.approx(estimator.fit(data, labels).n_iter_[0], rel=0.3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("noise", "converges"), [(0.05, False), (0, True)])
def test_multi_class_sag_is_priced_on_the_likelier_side(noise, converges):
    random = np.random.default_rng(0)
    codes = random.integers(4, size=(2000, 40))
    labels = codes[:, :3].sum(axis=1) // 4
    redrawn = random.random(len(labels)) < noise
    labels[redrawn] = random.integers(3, size=redrawn.sum())
    data = scale(OneHotEncoder(drop="first", sparse_output=False).fit_transform(codes))
    estimator = model("logreg max_iter=500 random_state=0")
    work = probed(trials_of(estimator, data, labels))
    ran = estimator.fit(data, labels).n_iter_[0]
    assert (ran < 500) == converges and ran / 2 < work.rounds < 2 * ran
    assert any("too long" in text for text in work.warnings) != converges


@pytest.mark.parametrize(
    ("words", "counter"),
    [
        ("forest", "n_estimators"),
        ("GradientBoostingRegressor", "n_estimators"),
        ("BaggingClassifier", "n_estimators"),
        ("HistGradientBoostingRegressor", "max_iter"),
    ],
)
def test_a_warm_start_is_priced_as_the_work_that_it_adds(words, counter):
    def seconds(estimator):
        return estimate(estimator, X, y, method="model").seconds

    warm = model(f"{words} {counter}=20 warm_start=true").fit(X[:100], y[:100]).set_params(**{counter: 26})
    assert (
        seconds(warm) == seconds(make_pipeline(warm)) == pytest.approx(seconds(model(f"{words} {counter}=6")))
    )
    assert seconds(warm.set_params(warm_start=False)) > 2 * seconds(model(f"{words} {counter}=6"))


def test_a_solver_that_resumes_says_so():
    resumed = model("LogisticRegression warm_start=true").fit(X, y)
    assert any("last solution" in text for text in estimate(resumed, X, y).warnings)


def test_a_fit_that_may_never_end_has_only_a_floor(warm):
    data, labels = load_iris(return_X_y=True)
    guess = estimate(model("SVC kernel=poly C=0.67 degree=7 gamma=4178"), data[:, :2], labels, budget=1.5)
    assert not guess.complete and any("maybe unbounded. Standardise" in text for text in guess.warnings)


def test_one_tree_from_its_shape_costs_about_as_much_as_one_of_a_forest():
    for shape in (Shape(50_000, 100), Shape(50_000, 100, density=0.05, variety=0.05)):
        tree, forest = (
            by_shape(model(words), shape).seconds
            for words in ("DecisionTreeClassifier", "forest n_estimators=1 bootstrap=false max_features=none")
        )
        assert forest / 2 < tree < 30 * forest


def test_a_forest_is_priced_towards_the_hosts_usual_speed(store):
    slow = Work(100.0, evidence="trees", reference=0.0144)

    def priced(work):
        return _at_usual_speed(work, store).seconds

    assert priced(slow) == 100 and not store.path.exists()
    with track(model("forest"), X, y):
        pass
    assert [priced(Work(100.0, reference=0.01)) for _ in range(5)] == [100] * 5
    assert priced(slow) == pytest.approx(100 / 1.2)
    assert priced(Work(100.0, reference=0.03)) == 100  # such a load may last
    [readings] = (store.path / "paces").iterdir()
    readings.write_text("[0.01, ")
    assert priced(slow) == 100 and readings.read_text() == "[0.0144]"


def test_warnings_name_their_remedies():
    data, labels = load_breast_cancer(return_X_y=True)
    assert any(
        "max_iter=50 without" in text for text in estimate(model("logreg max_iter=50"), data, labels).warnings
    )
    assert any("Standardise them" in text for text in estimate(model("logreg"), data, labels).warnings)


@pytest.mark.parametrize(
    ("cheap", "dear"),
    [
        ("forest", "forest n_estimators=800"),
        ("forest max_depth=3", "forest"),
        ("forest", "forest max_features=none"),
        ("logreg max_iter=10", "logreg"),
        (
            "GradientBoostingClassifier n_estimators=5000 n_iter_no_change=5",
            "GradientBoostingClassifier n_estimators=5000",
        ),
    ],
)
def test_the_shape_model_honours_what_changes_the_cost(cheap, dear):
    shape = Shape(50_000, 100)
    assert 2 * by_shape(model(cheap), shape).seconds < by_shape(model(dear), shape).seconds


@given(st.sampled_from(list(MODELS)), st.integers(2, 10**9), st.integers(1, 10**6), st.integers(2, 1000))
def test_more_rows_never_cost_less(words, rows, features, classes):
    small, large = (by_shape(model(words), Shape(n, features, classes)) for n in (rows, 4 * rows))
    assert 0 < small.seconds <= large.seconds < np.inf


def test_a_table_of_all_pairs_is_seen_in_an_unknown_estimator():
    X, y = make_regression(6000, 5, random_state=0)
    pairs = 8 * len(y) ** 2

    def peak(model):
        return pairwise_peak(trials_of(model, X, y))

    assert 0.8 * pairs < peak(KernelRidge(kernel="rbf")) < 4 * pairs
    assert peak(Ridge()) == 0
