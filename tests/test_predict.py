"""What a prediction promises. How near it comes is the benchmarks' business."""

import time
from datetime import timedelta
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fptc_tui import estimate, plan
from fptc_tui.measure import limits
from fptc_tui.measure.host import this_host
from fptc_tui.predict.naming import parse_value
from tests.helpers import made_up_results, model

X, y = make_classification(6000, 20, n_informative=8, n_classes=3, random_state=0)


def test_a_short_fit_is_simply_run():
    guess = estimate(model("Ridge"), X[:100], y[:100])
    assert guess.measured and "simply run" in guess.warnings[-1]
    assert not estimate(model("Ridge"), X[:100], y[:100], rows=1000).measured
    assert not estimate(model("forest n_estimators=5000"), X, y).measured


def test_too_little_memory_is_a_warning(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 1000)
    assert "cgroup" in estimate(model("forest"), X, y, method="model").warnings[-1]


class Unruly(BaseEstimator):
    def __init__(self, trouble=None):
        self.trouble = trouble

    def fit(self, X, y):
        self.trouble(len(X))


def test_a_trial_that_crashes_leaves_the_answer_incomplete():
    guess = estimate(Unruly(lambda _: psutil.Process().kill()), X, y)
    assert "SIGKILL" in guess.warnings[0] and not guess.complete and "--time" not in guess.sbatch()
    assert estimate(model("Ridge"), X, y).method == "probe"


@pytest.mark.slow
def test_a_trial_that_never_ends_meets_no_deadline(cli, warm):
    guess = estimate(Unruly(lambda _: time.sleep(3600)), X, y, budget=1)
    assert guess.method == "model" and "ran out of time" in guess.warnings[0] and not guess.complete
    assert plan(Unruly(lambda _: time.sleep(3600)), X, y, "10h", budget=0.5).rows == 0
    endless = "kernel=poly C=0.67 degree=7 gamma=4178"
    words = (
        "sklearn:iris",
        "--drop=3",
        "--drop=4",
        "--no-scale",
        "--model",
        "SVC",
        *(f"--param={each}" for each in endless.split()),
    )
    outcome = cli("predict", *words, "--budget", "2s", "--deadline", "10h")
    assert outcome.status == 3 and "incomplete" in outcome.out and "About" not in outcome.out


def test_with_no_time_for_a_trial_only_a_formula_of_its_own_is_a_complete_answer():
    forest = RandomForestClassifier()
    for estimator, complete in ((forest, True), (make_pipeline(TSNE(), forest), False), (TSNE(), False)):
        guess = estimate(estimator, X, y, budget=1e-6)
        assert (guess.method, guess.complete) == ("model", complete)


def fail_past(most):
    def trouble(rows):
        if rows > most:
            raise KeyError("no such category")

    return trouble


def with_a_gap(data):
    data = data.copy()
    data[4321, 3] = np.nan
    return data


@pytest.mark.parametrize(
    ("estimator", "data", "cause"),
    [
        (RandomForestClassifier(n_estimators=-5), X, "n_estimators"),
        (RandomForestClassifier(n_estimators=10**400), X, "too large"),
        (RandomForestClassifier(n_jobs=0), X, "n_jobs"),
        (RandomForestClassifier(bootstrap=False, oob_score=True), X, "bootstrap"),
        (make_pipeline(StandardScaler(), RandomForestClassifier(-5)), X, "n_estimators"),
        (make_pipeline(StandardScaler, SVC()), X, "no estimator"),
        (CalibratedClassifierCV(SVC(C=-1)), X, "would fail.*'C'"),
        (lightgbm.LGBMClassifier(n_estimators=-5), X, "n_estimators"),
        (lightgbm.LGBMClassifier(num_leaves=1), X, "would fail.*num_leaves"),
        (MLPClassifier((10**400,)), X, "too large"),
        (MLPClassifier((-500,)), X, "hidden_layer_sizes"),
        (SVC(), with_a_gap(X), "would fail.*NaN"),
        (SVC(), pd.DataFrame(with_a_gap(X)), "would fail.*NaN"),
        (RandomForestClassifier(), np.full(X.shape, "text"), "would fail.*string"),
        (Unruly(fail_past(0)), X, "would fail.*no such category"),
        (Unruly(fail_past(100)), X, "would fail.*no such category"),
        (Unruly(lambda _: exit(1)), X, "would fail.*SystemExit"),
        (SVC, X, "no estimator"),
        (SVC(), iter(X), "no array"),
    ],
)
def test_a_fit_that_would_fail_is_refused_with_the_cause(estimator, data, cause):
    with pytest.raises(ValueError, match=cause):
        estimate(estimator, data, y)


@pytest.mark.parametrize("value", [0, -1, "soon", float("nan"), float("inf"), 10**400, True, [5], "9" * 400])
def test_bad_amounts_are_refused(value):
    for ask in (
        lambda: estimate(SVC(), X, y, budget=value),
        lambda: estimate(SVC(), X, y, rows=value),
        lambda: plan(SVC(), X, y, deadline=value),
    ):
        with pytest.raises(ValueError, match=r"budget|rows|deadline|duration"):
            ask()


def test_other_bad_arguments_are_refused():
    for words, cause in (
        ({"vary": "tree"}, "'trees'"),
        ({"fit_params": [1]}, "dict"),
        ({"method": 5}, "method"),
    ):
        with pytest.raises(ValueError, match=cause):
            plan(SVC(), X, y, 5, **words)
    with pytest.raises(ValueError, match="sample_wieght"):
        estimate(SVC(), X, y, fit_params={"sample_wieght": y})


@pytest.mark.parametrize("budget", ["30s", timedelta(minutes=1), np.float32(30)])
def test_a_budget_is_any_duration(budget):
    assert estimate(model("Ridge"), X, y, budget).method == "probe"


def test_a_part_that_was_fitted_beforehand_stays_fitted():
    chooser = SelectFromModel(LogisticRegression().fit(X, y), prefit=True)
    assert estimate(make_pipeline(chooser, SVC()), X, y).method == "probe"


def test_the_three_methods_are_named(cli, store):
    words = "predict", "sklearn:wine", "--model", "forest", "--json", "--method"
    assert "calibrate" in cli(*words, "fptc").err
    answer = cli(*words, "auto").json
    assert answer.keys() >= {"seconds", "low", "high", "cost_seconds", "peak_bytes", "warnings"}
    assert answer["method"] == "probe"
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
        ("--model logreg --param dual=true", "would fail"),
        ("--model forest --param n_estimators=" + "9" * 400, "too large"),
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
