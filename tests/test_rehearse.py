"""Calls. Each rehearsal uses up a helper, so a test asks several things of one."""

import multiprocessing
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import catboost
import joblib
import lightgbm
import numpy as np
import optuna
import pytest
import xgboost
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeClassifier

from fptc_tui import rehearse, track
from tests.helpers import branches, count_of, needs_sandbox, report

pytestmark = needs_sandbox
X, y = make_classification(3000, 8, n_informative=5, random_state=0)
FIT, PREDICT = "RandomForestClassifier.fit", "RandomForestClassifier.predict"


def top(guess):
    assert guess.complete, guess.warnings
    return {branch.name: branch for branch in guess.tree}


def counts(branch):
    return {each.name: each.count for each in branches(branch.parts)}


def test_scikit_learns_functions_and_a_plain_loop_are_counted_fit_by_fit():
    forest = Forest(60)

    def call():
        assert len(model_selection.cross_val_score(forest, X, y, cv=7)) == 7
        assert len(model_selection.cross_val_predict(forest, X, y, cv=7)) == len(y)
        model_selection.learning_curve(forest, X, y, cv=3, n_jobs=2)
        for _ in range(40):
            forest.fit(X, y)
        permutation_importance(forest, X, y, n_repeats=3)
        assert forest.n_estimators == 60 and len(KMeans(3).fit(X).labels_) == len(X)

    before = pickle.dumps((forest, X, np.random.get_state()))
    guess = rehearse(call)
    found = top(guess)
    assert counts(found["cross_val_score"]) == counts(found["cross_val_predict"]) == {FIT: 7, PREDICT: 7}
    assert counts(found["learning_curve"]) == {FIT: 15, PREDICT: 30}
    assert (found[FIT].count, found[FIT].line) == (40, call.__code__.co_firstlineno + 5)
    assert counts(found["permutation_importance"]) == {PREDICT: 24}
    assert sum(branch.seconds for branch in guess.tree) == pytest.approx(guess.seconds)
    assert pickle.dumps((forest, X, np.random.get_state())) == before


def test_only_tasks_that_train_are_counted_and_only_if_they_are_alike(reports):
    def train(seed, fits):
        report("trained")
        return [Forest(30, random_state=seed).fit(X, y).score(X, y) for _ in range(fits)]

    def call():
        run, later = joblib.Parallel(2), joblib.delayed
        assert [len(part) for part in run(later(np.ones)(n) for n in range(100))] == list(range(100))
        assert len(run(later(train)(seed, fits) for fits in (1, 5) for seed in range(100))) == 200

    assert count_of(rehearse(call), FIT) == 600 and len(reports()) < 20


@pytest.mark.slow
def test_more_cores_speed_up_only_what_asks_for_them_all():
    def call():
        for jobs in (None, 1):
            model_selection.cross_val_score(Forest(800), X, y, cv=16, n_jobs=jobs)
        with joblib.parallel_config(n_jobs=-1):
            model_selection.cross_val_score(Forest(800), X, y, cv=16)

    guess = rehearse(call, cores=16)
    serial, parallel = (each.seconds for each in guess.tree if each.name == "cross_val_score")
    assert guess.cores == 16 and parallel < serial / 6


@pytest.mark.slow
def test_a_study_runs_its_first_trials_and_counts_the_rest(reports):
    def objective(trial):
        report("trial")
        forest = Forest(trial.suggest_int("trees", 5, 30)).fit(X, y)
        trial.report(score := forest.score(X, y), 0)
        return score

    def call():
        optuna.create_study(storage="sqlite:///study.db").optimize(objective, n_trials=500)
        optuna.create_study().optimize(objective, timeout=7200)

    guess = rehearse(call)
    counted, timed = sorted((each for each in guess.tree if each.name == "optimize"), key=lambda b: b.line)
    assert counts(counted)[FIT] == pytest.approx(500) and len(reports()) <= 50
    assert timed.seconds == pytest.approx(7200, rel=0.01)
    assert guess.complete and "scores" in guess.warnings[0] and guess.writes[0].endswith("study.db")


@pytest.mark.slow
def test_a_trial_is_never_pruned_by_a_stand_in_and_the_interval_covers_no_pruning():
    def objective(trial):
        for step in range(4):
            trial.report(-trial.number * Forest(30).fit(X, y).score(X, y), step)
            assert not trial.should_prune()
        return 0

    guess = rehearse(lambda: optuna.create_study(direction="maximize").optimize(objective, 100))
    assert guess.complete and count_of(guess, FIT) < 400 < count_of(guess, FIT) * guess.high / guess.seconds


def test_the_boosters_own_functions_run_a_few_rounds_on_data_that_the_caller_made(reports):
    matrix, binned = xgboost.DMatrix(X, y), lightgbm.Dataset(X, y, params={"verbose": -1}).construct()
    light = {"objective": "binary", "verbose": -1, "num_threads": 1}

    def call():
        report(lightgbm.train(light | {"num_iterations": 2000}, binned).model_to_string().count("Tree="))
        report(len(lightgbm.cv(light, binned, 2000).popitem()[1]))
        report(len(xgboost.cv({"nthread": 1}, matrix, 2000)))
        report(len(list(booster := xgboost.train({"nthread": 1}, matrix, 2000))))
        booster.predict(matrix)

    guess = rehearse(call, cores=8)
    found, rounds = top(guess), reports()
    assert found.keys() >= {"lightgbm.train", "lightgbm.cv", "xgboost.train", "xgboost.cv", "Booster.predict"}
    assert len(rounds) == 4 and max(rounds) <= 100 and guess.cores == 1


@pytest.mark.slow
def test_rounds_that_come_from_a_stand_ins_early_stop_stand_for_the_real_ones():
    def call():
        options = {"learning_rate": 0.01, "verbose": -1, "n_jobs": 1}
        lightgbm.LGBMClassifier(n_estimators=2, **options).fit(X, y)
        first = lightgbm.LGBMClassifier(n_estimators=5000, **options)
        first.fit(X, y, eval_set=[(X, y)], callbacks=[lightgbm.early_stopping(50)])
        lightgbm.LGBMClassifier(n_estimators=first.best_iteration_, **options).fit(X, y)
        assert (
            len(
                catboost.CatBoostClassifier(3000, thread_count=1)
                .fit(catboost.Pool(X, y))
                .get_tree_leaf_counts()
            )
            < 9
        )

    guess = rehearse(call)
    fits = sorted((each for each in guess.tree if each.name == "LGBMClassifier.fit"), key=lambda b: b.line)
    assert guess.complete and fits[2].seconds > 5 * fits[0].seconds and guess.high > 2 * guess.low


class Unconventional(BaseEstimator):
    def __init__(self, trees):
        self.forest = Forest(trees)

    def fit(self, X, y):
        self.forest.fit(X, y)


def fit_a_tree(_):
    return int(DecisionTreeClassifier().fit(X, y).tree_.n_node_samples[0])


@pytest.mark.slow
def test_fits_that_we_cannot_follow_run_for_real_and_no_stand_in_is_tracked(store):
    def call():
        with track(tree := DecisionTreeClassifier(), X, y):
            tree.fit(X, y)
        with ThreadPoolExecutor(2) as pool:
            assert set(pool.map(fit_a_tree, range(2))) == {len(X)}
        child = multiprocessing.get_context("fork").Process(target=lambda: exit(fit_a_tree(0) != len(X)))
        child.start()
        child.join()
        assert child.exitcode == 0 and fit_a_tree(0) < len(X)
        Unconventional(500).fit(X, y)
        threading.Thread(target=time.sleep, args=[0.5]).start()

    guess = rehearse(call)
    assert guess.complete and guess.seconds > 0.5 and "own threads" in guess.warnings[0]
    assert count_of(guess, FIT) == 1 and not guess.writes and not store.path.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"call": 5}, "function of no arguments"),
        ({"call": lambda X: X}, "function of no arguments"),
        ({"call": (each for each in ()).__next__}, "cannot be sent"),
        ({"call": dict, "cores": 0}, "cores"),
        ({"call": dict, "budget": "soon"}, "duration"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        rehearse(**arguments)


def test_a_callback_that_limits_the_trials_is_read():
    def call():
        limit = optuna.study.MaxTrialsCallback(60)
        optuna.create_study().optimize(lambda _: Forest(30).fit(X, y).score(X, y), 10_000, callbacks=[limit])

    assert count_of(rehearse(call), FIT) == pytest.approx(60)


@pytest.mark.slow
def test_a_pruner_that_ends_nearly_every_trial_saves_nearly_all_the_work():
    def objective(trial):
        for step in range(12):
            Forest(30).fit(X, y)
            trial.report(trial.number, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return trial.number

    def priced(pruner):
        return rehearse(lambda: optuna.create_study(pruner=pruner).optimize(objective, 200)).seconds

    # 222 fits of 2,400 really run.
    assert priced(optuna.pruners.MedianPruner(2)) < 0.3 * priced(optuna.pruners.NopPruner())


@pytest.mark.slow
def test_a_time_limit_does_not_make_a_guessed_early_stop_sure():
    def objective(_):
        xgboost.cv({"eta": 1e-4, "nthread": 1}, xgboost.DMatrix(X, y), 10**6, early_stopping_rounds=100)
        return 0

    guess = rehearse(lambda: optuna.create_study().optimize(objective, 6, timeout=60))
    assert not guess.measured and guess.low < 60 and "may stop early" in " ".join(guess.warnings)
