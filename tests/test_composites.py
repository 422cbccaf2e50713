"""A composite's own code says what it fits. These count that, on a stage in the helper."""

import time

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling
from joblib import parallel_config
from scipy.stats import randint
from sklearn import ensemble, feature_selection, impute, model_selection, multiclass, multioutput
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.decomposition import KernelPCA
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fptc_tui import Work, estimate, plan
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.core.work import nodes
from fptc_tui.predict.methods.probe import by_probe
from fptc_tui.predict.rehearsal.estimator_probe import predicting
from tests.helpers import branches, count_of, report, trials_of

X, y = make_classification(3000, 8, n_informative=5, n_classes=3, random_state=0)
GAPPED = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
FOREST, TREES = ensemble.RandomForestClassifier(400), ensemble.RandomForestRegressor(400)


class OwnComposite(BaseEstimator):
    def fit(self, X, y):
        self.parts_ = [clone(FOREST).fit(X[half::2], y[half::2]) for half in (0, 1)]
        return self


@pytest.mark.parametrize(
    ("model", "data", "fits"),
    [
        (multiclass.OneVsRestClassifier(FOREST), (X, y), 3),
        (multiclass.OneVsOneClassifier(FOREST), (X, y), 3),
        (CalibratedClassifierCV(FOREST, cv=4), (X, y), 4),
        (ensemble.BaggingClassifier(FOREST, 7), (X, y), 7),
        (multioutput.MultiOutputRegressor(TREES), (X, X[:, :5]), 5),
        (feature_selection.RFE(FOREST, n_features_to_select=4), (X, y), 5),
        (feature_selection.SequentialFeatureSelector(FOREST, n_features_to_select=2, cv=2), (X, y), 30),
        (model_selection.TunedThresholdClassifierCV(FOREST, cv=3), (X, y > 0), 3),
        (TransformedTargetRegressor(TREES, transformer=StandardScaler()), (X, y), 1),
        (impute.IterativeImputer(TREES, max_iter=2), (GAPPED, None), 16),
        (OwnComposite(), (X, y), 2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_composite_is_billed_for_each_fit_of_its_leaves(model, data, fits):
    guess = estimate(model, *data)
    assert (guess.method, guess.complete) == ("probe", True)
    assert count_of(guess, "RandomForestClassifier.fit", "RandomForestRegressor.fit") == fits


def test_members_and_steps_keep_their_names():
    members = [("trees", FOREST), ("svm", SVC())]
    stack = estimate(ensemble.StackingClassifier(members, cv=3), X, y)
    assert count_of(stack, "svm") == 1 + 3 + 3  # on all rows; then a fit and a prediction a fold
    assert {"trees", "svm"} == dict(estimate(ensemble.VotingClassifier(members), X, y).breakdown).keys()
    assert estimate(resampling(SMOTE(), FOREST), X, y == 0).dearest == "randomforestclassifier"


def test_a_wrapper_has_the_narrow_interval_of_what_it_wraps():
    guess = estimate(multiclass.OneVsRestClassifier(FOREST), X, y)
    assert guess.high / guess.low < 4


@pytest.mark.slow
def test_memory_counts_the_models_that_are_kept_and_not_those_that_are_dropped():
    large = clone(TREES).set_params(n_estimators=2000)
    one = estimate(large, X, X[:, 0]).peak_bytes
    kept = estimate(multioutput.MultiOutputRegressor(large), X, X[:, :6]).peak_bytes
    dropped = estimate(GridSearchCV(large, {}, cv=6), X, X[:, 0]).peak_bytes
    assert kept == pytest.approx(6 * one, rel=0.15) and dropped == pytest.approx(one, rel=0.15)


class OwnBoosting(ensemble.AdaBoostClassifier):
    def fit(self, X, y):
        return super().fit(X, y)


@pytest.mark.parametrize("boosting", [ensemble.AdaBoostClassifier, OwnBoosting])
def test_boosting_is_no_composite_since_a_stand_ins_errors_would_end_it(boosting):
    guess = estimate(boosting(n_estimators=500), X, y)
    assert guess.complete and not guess.tree


def test_a_leaf_fitted_on_few_rows_is_still_priced_for_each_row_that_it_predicts():
    asked = []

    class Line(LinearRegression):
        def predict(self, X):
            asked.append(len(X))
            return super().predict(X)

    trials = trials_of(Line(), X[:9], X[:9, 0])
    trials.fit(9)
    predicting(trials, Work(1))
    assert max(asked) >= 300


def test_a_plan_still_counts_a_bagging_ensembles_members():
    chosen = plan(ensemble.BaggingClassifier(n_estimators=50), X, y, deadline=3, vary="trees")
    assert chosen.params["n_estimators"] > 1 and chosen.high <= 3


class Witness(LogisticRegression):
    def fit(self, X, y):
        report(len(X))
        return super().fit(X, y)


@pytest.mark.slow
def test_ten_times_the_candidates_take_hardly_more_fits(reports):
    def fits(candidates):
        search = RandomizedSearchCV(Witness(), {"max_iter": randint(100, 10**6)}, n_iter=candidates)
        guess = estimate(search, X, y)
        assert count_of(guess, "Witness.fit") == pytest.approx(5 * candidates)
        return len(reports())

    assert fits(400) < 3 * fits(40) < 3 * 150


def test_a_value_that_changes_the_code_and_not_a_leaf_is_run():
    search = GridSearchCV(ensemble.BaggingClassifier(FOREST), {"n_estimators": [2, 3, 10]}, cv=2, refit=False)
    assert count_of(estimate(search, X, y), "RandomForestClassifier.fit") == 2 * (2 + 3 + 10)


@pytest.mark.slow
def test_a_candidate_that_fails_is_priced_as_failing_whether_by_a_number_or_a_pair_of_words():
    grid = {"min_samples_split": [2, 3, 4, 5, 1]}
    guess = estimate(GridSearchCV(FOREST, grid, cv=2, refit=False), X, y)
    assert count_of(guess, "RandomForestClassifier.fit") == 8 and "failed" in guess.warnings[0]
    grid = {"bootstrap": [True, False], "oob_score": [True, False]}
    assert count_of(estimate(GridSearchCV(FOREST, grid, cv=2), X, y), "RandomForestClassifier.fit") == 6


@pytest.mark.parametrize("kind", [GridSearchCV, model_selection.HalvingGridSearchCV])
def test_the_interval_covers_a_refit_of_any_candidate(kind):
    def cheap_wins(model, X, y):
        return -model.n_estimators

    guess = estimate(kind(FOREST, {"n_estimators": [20, 2000]}, cv=2, scoring=cheap_wins), X, y)
    parts = dict(guess.breakdown)
    assert parts["refit"] > 10 * parts["n_estimators=20"]
    assert guess.high > guess.seconds - parts["refit"] + parts["n_estimators=2000"] / 2


def test_a_scorer_is_timed():
    def slow(model, X, y):
        time.sleep(0.2)
        return 0

    search = GridSearchCV(LogisticRegression(), {"C": np.arange(1, 21)}, scoring=slow)
    guess = estimate(search, X, y)
    assert guess.seconds >= 20 and any(each.name == "its own code" for each in branches(guess.tree))


@pytest.mark.slow
def test_a_search_in_workers_counts_each_core_once():
    def cores(outer, inner):
        return estimate(GridSearchCV(clone(FOREST).set_params(n_jobs=inner), {}, n_jobs=outer), X, y).cores

    every = cores(-1, None)
    assert (cores(None, None), cores(None, -1), cores(-1, -1)) == (1, every, every)
    assert cores(-2, None) == cores(None, -2) == max(every - 1, 1)
    with parallel_config(n_jobs=-1):
        assert cores(None, None) == every


class AllPairs(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        report(len(X))
        self.rows_ = len(X)
        return self

    def transform(self, X):
        time.sleep(5e-8 * self.rows_ * len(X))
        return X


def test_a_dear_transformer_is_priced_by_its_curve_and_never_fitted_on_all_rows(reports):
    many = np.tile(X, (10, 1)), np.tile(y, 10)
    guess = estimate(make_pipeline(AllPairs(), FOREST), *many)
    assert max(reports()) < 10_000 and dict(guess.breakdown)["allpairs"] > 10


class Stalling(AllPairs):
    seen = set()

    def transform(self, X):
        if len(X) < 1000 and len(X) not in self.seen:
            self.seen.add(len(X))
            time.sleep(len(X) ** 2 / 2e6)
        return X


def test_a_stall_on_a_small_sample_is_not_taken_for_a_curve(reports):
    estimate(make_pipeline(Stalling(), FOREST), np.tile(X, (2, 1)), np.tile(y, 2))
    assert max(reports()) == 2 * len(X)


class Widening(AllPairs):
    def transform(self, X):
        time.sleep(1e-4 * len(X))
        return np.tile(X, int(np.log(self.rows_)))


@pytest.mark.slow
def test_a_transformer_that_no_stand_in_can_replace_is_rehearsed_on_fewer_rows_if_it_is_dear(reports):
    guess = estimate(make_pipeline(Widening(), LogisticRegression()), np.tile(X, (100, 1)), np.tile(y, 100))
    assert max(reports()) < 100_000 and guess.complete and dict(guess.breakdown)["widening"] > 25


def test_a_transformer_on_few_rows_keeps_its_own_law_of_growth(store):
    def growth(transformer):
        spec = measure(make_pipeline(transformer, FOREST), X[:300], y[:300])
        works = nodes(by_probe(spec, Machine(2), store, float("inf"), None, None))
        return max(work.growth for work in works if isinstance(work, Work) and not work.rounds)

    assert growth(KernelPCA(5, kernel="rbf")) > 1.8 and growth(StandardScaler()) < 1.2


def test_the_composite_stays_unfitted_and_nothing_is_stored(store):
    model = make_pipeline(StandardScaler(), clone(FOREST))
    before = [dict(vars(step)) for step in model]
    estimate(model, X, y)
    assert [vars(step) for step in model] == before and not store.path.exists()
    assert "__new__" not in vars(BaseEstimator)
