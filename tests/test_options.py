"""The ways to meet a deadline: what is offered, that its code does what it says, and its scores."""

import copy
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fptc_tui import estimate, plan
from fptc_tui.analysis.learning_curve import CurvePoint, extended
from fptc_tui.predict.advice import searches
from fptc_tui.predict.advice.edit import Edit
from fptc_tui.predict.advice.holding_out import hold_out
from fptc_tui.predict.advice.settings import fewer_threads, round_settings
from fptc_tui.predict.advice.substitutes import substitutes
from fptc_tui.predict.core.basis import Basis, Change
from fptc_tui.predict.core.option import Option, ranked
from fptc_tui.predict.core.repriced_options import script_options
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.core.work import Part, Steps, Work
from fptc_tui.report.options import finding
from fptc_tui.ui.app import FptcApp
from tests.driving import see

_X, _y = make_classification(9000, 20, n_informative=10, flip_y=0.05, random_state=0)
X, y, UNSEEN = _X[:5000], _y[:5000], (_X[5000:], _y[5000:])
GRID = GridSearchCV(SVC(), {"C": [0.01, 1, 10], "gamma": [0.001, 0.01]}, cv=TimeSeriesSplit(5))


def pasted(code, model, data=X, labels=y):
    names = {"model": copy.deepcopy(model), "X": data, "y": labels}
    exec(code, names)
    return names["model"], names["X"], names["y"]


def described(model):
    return type(model), repr(model.get_params())


@given(st.floats(0.1, 0.6), st.floats(0.02, 0.2), st.integers(1, 5))
def test_a_power_law_curve_ends_inside_its_interval(power, floor, doublings):
    def score(rows):
        return 1 - floor - 0.2 * (rows / 500) ** -power

    points = [CurvePoint(rows, score(rows), 0.004) for rows in (500, 1000, 2000)]
    near, far = (extended(points, 2000 * 2**each, 1.0) for each in (0, doublings))
    assert near.expected == pytest.approx(score(2000))
    assert far.low <= score(2000 * 2**doublings) <= far.high <= 1 and far.expected > near.expected


@given(
    st.lists(st.floats(-1e6, 1), min_size=1, max_size=4), st.integers(10, 10**9), st.sampled_from([None, 1.0])
)
def test_any_scores_give_an_ordered_interval(scores, rows, ceiling):
    found = extended([CurvePoint(100 * 2**i, each, 0.01) for i, each in enumerate(scores)], rows, ceiling)
    assert -math.inf < found.low <= found.expected <= found.high <= (ceiling or math.inf)


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (RandomForestClassifier(class_weight={0: 1, 1: 3}), ["LGBMClassifier", "ExtraTreesClassifier"]),
        (Pipeline([("scale", StandardScaler()), ("my svm", SVC(C=3))]), ["Nystroem + RidgeClassifier"]),
        (GRID, ["no search, Nystroem + RidgeClassifier"]),
        (make_pipeline(LogisticRegression(solver="saga")), ["logisticregression__solver='lbfgs'"]),
        (GradientBoostingRegressor(), ["LGBMRegressor"]),
        (GradientBoostingRegressor(loss="quantile"), []),
        (LGBMClassifier(), []),
    ],
)
def test_the_code_of_a_faster_model_builds_the_model_that_was_priced(model, changes):
    edits = substitutes(measure(model, X, y))
    assert [edit.words for edit in edits] == changes
    assert all(described(pasted(edit.code, model)[0]) == described(edit.model) for edit in edits)


@pytest.mark.parametrize("search", [GRID, RandomizedSearchCV(SVC(), {"C": range(1, 30)}, scoring="f1", cv=4)])
def test_the_code_of_a_cheaper_search_builds_the_search_that_was_priced(search):
    base, before = Edit("unchanged", search).with_params("threads", {"n_jobs": -1}), described(search)
    for edit in (searches.with_candidates(base, 2), searches.halving(base), searches.with_folds(base, 3)):
        assert described(pasted(edit.code, search)[0]) == described(edit.model) != before
        assert (edit.model.n_jobs, edit.model.scoring) == (-1, search.scoring)
    assert described(search) == before


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.coo_matrix, np.ndarray.tolist])
def test_the_code_of_fewer_rows_keeps_each_row_with_its_label_and_in_order(form):
    data, labels = form(np.arange(1.0, 101)[:, None]), pd.Series(range(1, 101), index=range(100, 0, -1))
    edit = Edit("unchanged", SVC()).with_rows(30, measure(SVC(), data, labels))
    _, kept, kept_labels = pasted(edit.code, SVC(), data, labels)
    kept = np.ravel(kept.toarray() if sparse.issparse(kept) else kept).tolist()
    assert len(kept) == 30 and kept == sorted(kept) == kept_labels.tolist()


def test_threads_and_rounds_are_found_at_any_depth_unless_a_search_sets_them():
    booster = make_pipeline(StandardScaler(), LGBMClassifier(n_estimators=900, learning_rate=0.02, n_jobs=64))
    assert fewer_threads(booster, 8) == {"lgbmclassifier__n_jobs": 8}
    assert fewer_threads(GridSearchCV(booster, {}, n_jobs=8), 8) == {"estimator__lgbmclassifier__n_jobs": 1}
    cut = round_settings(booster).cut_to(300, 0.3)
    assert cut == {"lgbmclassifier__n_estimators": 300, "lgbmclassifier__learning_rate": 0.06}
    assert round_settings(GridSearchCV(booster, {"lgbmclassifier__n_estimators": [5, 9]})) is None
    assert round_settings(RandomForestClassifier()).cut_to(10, 0.3) == {"n_estimators": 10}


def test_held_out_rows_follow_the_users_split_or_are_said_to_ignore_order_and_groups():
    rows, groups = np.arange(400.0)[:, None], np.arange(400) % 10
    spec = measure(SVC(), rows, y[:400], {"groups": groups})
    at_random, by_group = hold_out(spec, None), hold_out(spec, GroupKFold(5))
    assert "ignores any order or groups" in at_random.note and "GroupKFold" in by_group.note
    assert not {*at_random.train.X[:, 0]} & {*at_random.test.X[:, 0]}
    assert not {*by_group.train.X[:, 0] % 10} & {*by_group.test.X[:, 0] % 10}
    by_search = hold_out(measure(GRID, rows, y[:400]), None)
    assert by_search.train.X.max() < by_search.test.X.min()


def test_what_keeps_the_model_leads_and_what_is_late_comes_last():
    def option(kind, score, meets=True, **more):
        return Option(kind, kind, 1, 1, 1, meets, 1, metric="r2", score=0.9, score_low=score, **more)

    wanted = [
        option("threads", 0.8),
        option("model", 0.9, close_to_first=True),
        option("rows", 0.7),
        option("rounds", None),
        option("cores", 0.8, needs_other_machine=True),
        option("unchanged", 0.8, meets=False),
    ]
    assert ranked(wanted[::-1]) == wanted
    assert "cannot be told apart from that of option 2." in finding([each.document() for each in wanted])


def test_a_scripts_counts_are_lowered_by_line_to_just_what_meets_the_deadline():
    batches = Steps((Part("batch", Work(0.01), 100, ("/t.py", 8), "turn"),))
    epochs = [Part("epoch", batches, count, ("/t.py", 7), "turn") for count in (1, 59)]
    forest = Part("Forest.fit", Work(40, rounds=400), place=("/t.py", 3))
    basis = Basis(Steps((forest, *epochs), evidence="measured"), 1, None, None)
    margin = basis.estimate(Change()).high / 100
    told = [each.change for each in script_options(basis, Change(), 70.05 * margin).options]
    assert told[:2] == [
        "30 epochs in place of 60, at t.py:7",
        "100 trees or iterations in place of 400, at t.py:3",
    ]
    assert told[2].endswith("% of the training data") and told[3:] == ["no change"]


def test_lines_that_share_a_count_are_lowered_together_where_neither_is_enough():
    fits = (Part("Forest.fit", Work(50, rounds=300), place=("/t.py", line)) for line in (9, 10))
    basis = Basis(Steps(tuple(fits), evidence="measured"), 1, None, None)
    first, *_ = script_options(basis, Change(), 0.2001 * basis.estimate(Change()).high).options
    assert first.change == "60 trees or iterations in place of 300, at t.py:9 and t.py:10"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        (RandomForestClassifier(1500), {"rounds", "model"}),
        (GRID, {"model"}),
    ],
)
def test_each_option_really_scores_near_its_promise_and_the_model_is_left_alone(model, kinds):
    deadline, before = estimate(model, X, y).seconds / 4, described(model)
    options = plan(model, X, y, deadline, options=True).options
    assert {each.kind for each in options} >= kinds and described(model) == before
    assert options[0].meets_deadline and not options[-1].meets_deadline
    for option in (each for each in options if each.meets_deadline and not each.needs_other_machine):
        changed, *data = pasted(option.code, model)
        real = get_scorer(option.metric)(changed.fit(*data), *UNSEEN)
        assert option.high <= deadline and option.score_low - 0.03 < real < option.score_high + 0.03, option


@pytest.mark.slow
def test_a_late_search_is_offered_fewer_candidates_folds_rounds_and_rows():
    search = GridSearchCV(GradientBoostingRegressor(), {"max_depth": [2, 3, 4, 5, 6, 7]}, cv=10, n_jobs=1)
    asked = {"method": "model", "cores": 1}  # by formula, so that no noise decides what is worth trying
    deadline = estimate(search, X[:300], y[:300], **asked).high / 2
    options = plan(search, X[:300], y[:300], deadline, options=True, **asked).options
    assert {each.kind for each in options if each.meets_deadline} >= {
        "candidates",
        "folds",
        "rounds",
        "cores",
    }
    assert "rows" in {each.kind for each in options}


@pytest.mark.slow
def test_a_late_search_of_many_candidates_is_offered_a_halving_search_that_runs():
    search = GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": range(1, 55)}, cv=3)
    asked = {"method": "model", "cores": 1}
    deadline = estimate(search, X, y, **asked).high * 0.8
    options = plan(search, X, y, deadline, options=True, **asked).options
    [halving] = (each for each in options if each.kind == "halving")
    assert halving.meets_deadline and halving.score_low < halving.score_high
    model, data, labels = pasted(halving.code, search)
    assert model.fit(data, labels).n_candidates_[0] == 54 and model.n_iterations_ > 1


def test_a_fit_that_is_in_time_has_one_option_with_the_users_own_metric():
    def error_rate(model, data, labels):
        return -np.mean(model.predict(data) != labels)

    [only] = plan(KNeighborsClassifier(), X, y, "1h", options=True, scoring=error_rate).options
    real = error_rate(KNeighborsClassifier().fit(X, y), *UNSEEN)
    assert (only.change, only.metric, only.same_model) == ("no change", "error_rate", True)
    assert only.score == pytest.approx(real, abs=0.03)


def test_a_metric_that_fails_costs_only_the_scores():
    found = plan(DecisionTreeClassifier(), X, y % 2 + (X[:, 0] > 1), "1h", options=True, scoring="roc_auc")
    assert found.options[0].score is None and "Some options have no score: ValueError" in found.notes[-1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sklearn:wine --model SVC --options --scoring acuracy", "accuracy"),
        ("sklearn:wine --model SVC --scoring f1", "is for --options"),
        ("--model SVC", "DATA"),
        ("--script train.py --model SVC", "does not go with --script"),
    ],
)
def test_bad_questions_are_refused(cli, words, message):
    told = cli("plan", "--deadline", "1m", *words.split())
    assert told.status == 2 and message in told.err


@pytest.mark.slow
def test_a_script_is_told_how_many_trees_meet_the_deadline_and_plain_plan_points_to_the_options(cli):
    Path("train.py").write_text(
        "from sklearn import datasets, ensemble\n"
        "ensemble.ExtraTreesClassifier(50_000).fit(*datasets.load_digits(return_X_y=True))\n"
    )
    told = cli("plan", "--script", "train.py", "--deadline", "30s", "--trust")
    assert told.status == 0 and "in place of 50,000, at train.py:2" in told.out
    assert cli("plan", "--script", "train.py", "--deadline", "0.01s", "--trust").status == 3
    plain = cli("plan", "sklearn:digits", "--model", "forest", "--deadline", "0.2s", "--vary", "trees")
    assert "--options" in plain.err and "--options" not in plain.out


@pytest.mark.slow
async def test_from_a_missed_deadline_in_the_app_to_the_change(store, cli):
    models = "--model", "RandomForestClassifier", "--model", "SVC", "--param", "n_estimators=20000"
    assert cli("predict", "sklearn:digits", *models, "--deadline", "5s", "--effort", "1%").status == 0
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "misses 5 s")
        await pilot.press("down", "enter")
        await see(pilot, "misses the deadline")
        await pilot.press("l")
        await see(pilot, "option 1 has the highest lower bound")
        await pilot.press("enter")
        await see(pilot, "The change to make")
        await pilot.press("c")
        changed, *_ = pasted(pilot.app.clipboard, RandomForestClassifier(20_000), *UNSEEN)
    assert changed.n_estimators < 20_000


def test_a_booster_that_calls_its_own_methods_by_keyword_is_scored():
    [only] = plan(
        LGBMClassifier(n_estimators=20, verbose=-1), X, y, "1h", options=True, scoring="Accuracy"
    ).options
    assert 0.8 < only.score < 1
