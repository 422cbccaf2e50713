"""What a prediction promises. How near it comes is the benchmarks' business."""

import pickle
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from fptc_tui import estimate
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.measure import limits
from fptc_tui.measure.host import this_host
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.families import family_of, sag
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.shape_model import by_shape
from fptc_tui.predict.spec import build_model, parse_value
from tests.helpers import made_up_results, wait_for

X, y = make_classification(6000, 20, n_informative=8, n_classes=3, random_state=0)
MODELS = {
    "logreg": "sag",
    "LogisticRegression solver=saga l1_ratio=0.5": "sag",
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
    "Ridge": "general",
}


def model(words):
    name, *params = words.split()
    return build_model(name, params)


@pytest.mark.parametrize(("words", "family"), MODELS.items())
def test_each_family_answers_without_touching_anything(words, family):
    estimator = model(words)
    target = X[:, 0] + y if is_regressor(estimator) else y
    forms = [X, pd.DataFrame(X).astype("float32"), *[sparse.csr_matrix(X)] * (family != "histogram")]
    assert family_of(estimator).name == family
    for data in forms:
        before = pickle.dumps((estimator, X, random.getstate(), np.random.get_state()))
        guess = estimate(estimator, data, target)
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
    data, estimator = scale(data), model(words + " random_state=0")
    problem = sag._problem(estimator, data, labels, measure_shape(estimator, data, labels))
    *_, epochs = sag._epochs(estimator, problem)
    assert epochs.count == pytest.approx(estimator.fit(data, labels).n_iter_[0], rel=0.3)


def test_sag_is_known_to_diverge_on_even_multi_class_rows():
    data, labels = make_classification(1500, 40, n_informative=12, n_classes=3, class_sep=0.5, random_state=0)
    data, estimator = scale(data > 0), model("logreg max_iter=500 random_state=0")
    assert any("too long" in text for text in estimate(estimator, data, labels).warnings)
    with pytest.warns(ConvergenceWarning):
        estimator.fit(data, labels)


def test_warnings_name_their_remedies():
    data, labels = load_breast_cancer(return_X_y=True)
    assert any(
        "max_iter=50 without" in text for text in estimate(model("logreg max_iter=50"), data, labels).warnings
    )
    assert any("Standardise them" in text for text in estimate(model("logreg"), data, labels).warnings)


def test_a_short_fit_is_simply_run():
    assert "simply run" in estimate(model("Ridge"), X[:100], y[:100]).warnings[-1]


def test_too_little_memory_is_a_warning(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 1000)
    assert "cgroup" in estimate(model("forest"), X, y, method="model").warnings[-1]


class Unruly(BaseEstimator):
    def __init__(self, trouble=None):
        self.trouble = trouble

    def fit(self, X, y):
        self.trouble()


def test_the_budget_holds_when_a_trial_hangs():
    before = set(psutil.Process().children())
    guess = estimate(Unruly(lambda: time.sleep(3600)), X, y, budget=0.3)
    assert guess.method == "model" and "ran out of time" in guess.warnings[0]
    wait_for(lambda: set(psutil.Process().children()) <= before, 10)


def test_a_trial_that_crashes_does_not_take_the_caller_down():
    assert "SIGKILL" in estimate(Unruly(lambda: psutil.Process().kill()), X, y).warnings[0]


@given(st.integers(1, 5000))
def test_samples_of_sorted_rows_hold_the_rare_class(rows):
    labels = np.repeat([0, 1, 2], [3000, 2998, 2])
    data = np.arange(6000)[:, None]
    drawn, found = Lab(model("SVC"), data, labels, Shape(6000, 1, 3), Rates(), 0, 0, 0).sample(rows)
    assert set(found) == {0, 1, 2} and len(np.unique(drawn)) == max(rows, 12)
    assert (labels[drawn[:, 0]] == found).all()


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
    assert 2 * by_shape(model(cheap), shape, Rates()).seconds < by_shape(model(dear), shape, Rates()).seconds


@given(st.sampled_from(list(MODELS)), st.integers(2, 10**9), st.integers(1, 10**6), st.integers(2, 1000))
def test_more_rows_never_cost_less(words, rows, features, classes):
    small, large = (by_shape(model(words), Shape(n, features, classes), Rates()) for n in (rows, 4 * rows))
    assert 0 < small.seconds <= large.seconds < np.inf


def test_it_works_in_a_script_with_no_main_guard_after_threaded_fits():
    Path("script.py").write_text(
        "from sklearn.datasets import load_digits\n"
        "from sklearn.ensemble import HistGradientBoostingClassifier as Model\n"
        "from fptc_tui import estimate\n"
        "print('once')\n"
        "X, y = load_digits(return_X_y=True)\n"
        "Model(max_iter=2).fit(X, y)\n"
        "print(estimate(Model(), X, y, budget=30).method)\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "once\nprobe\n"


def test_the_three_methods_are_named(cli, store):
    words = "predict", "sklearn:wine", "--model", "forest", "--json", "--method"
    assert "calibrate" in cli(*words, "fptc").err
    answer = cli(*words, "auto").json
    assert answer.keys() >= {"seconds", "low", "high", "cost_seconds", "peak_bytes", "warnings"}
    assert answer["method"] == "probe" and not store.path.exists()
    store.merge(made_up_results(this_host()))
    assert cli(*words, "model").json["method"] == "model"
    slope = cli("report", "--json").json["calibrations"][1]["slopes"][0]["median"]
    assert cli(*words, "fptc").json["seconds"] == pytest.approx(slope * 80 * 4 * 178 * 13 * np.log2(178))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--model RandomForrestClassifier", "'RandomForestClassifier'"),
        ("--model forest --param n_estimator=5", "'n_estimators'"),
        ("--model forest --param n_estimators=-5", "n_estimators"),
        ("--model forest --param n_estimators", "KEY=VALUE"),
        ("--model forest --param max_depth=__import__('os').mkdir('sprung')", "max_depth"),
        ("--model os.system", "no estimator"),
        ("--model absent.Model", "Install it"),
        ("--model SVC --method fptc", "only logreg and forest"),
        ("--model logreg --param l1_ratio=1", "would fail"),
        ("--model forest --budget soon", "duration"),
    ],
)
def test_bad_questions_get_the_nearest_valid_name_or_the_cause(cli, words, cause):
    outcome = cli("predict", "sklearn:iris", *words.split())
    assert outcome.status == 2 and cause in outcome.err
    assert not Path("sprung").exists()


def test_values_are_parsed_as_literals():
    assert list(map(parse_value, ["1e-3", "None", "TRUE", "(50,20)", "sqrt"])) == [
        1e-3,
        None,
        True,
        (50, 20),
        "sqrt",
    ]
