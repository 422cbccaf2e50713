"""Any X, y and arguments of `fit` reach the trials, cut to the same rows."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from fptc_tui import estimate, track
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.families.stopping import MAY_STOP
from fptc_tui.predict.probing.overlap import is_among
from fptc_tui.predict.probing.sampler import Sampler
from tests.helpers import report

X, y = make_classification(4000, 8, n_informative=5, n_classes=3, random_state=0)
COLUMNS = {f"c{i}": column for i, column in enumerate(X.T)}
FORMS = {
    "polars": lambda: (pl.DataFrame(COLUMNS), pl.Series(y)),
    "arrow": lambda: (pa.table(COLUMNS), pa.chunked_array([y])),
    "pandas": lambda: (
        pd.DataFrame(COLUMNS, index=y),
        pd.Series(y, index=y).map("k{}".format).astype("category"),
    ),
    "lists": lambda: (X.tolist(), y.tolist()),
    "coo": lambda: (sparse.coo_matrix(X), y),
    "sparse array": lambda: (sparse.csc_array(X), y),
    "a view": lambda: (np.asfortranarray(np.vstack([X, X]))[:4000, :6], y),
    "mapped": lambda: (np.save("X.npy", X) or np.load("X.npy", mmap_mode="r"), y[:, None]),
}


def probed(guess):
    assert (guess.method, guess.complete) == ("probe", True), guess.warnings
    return guess


@given(st.integers(1, 5000))
def test_samples_of_sorted_rows_hold_the_rare_class(rows):
    labels = np.repeat([0, 1, 2], [3000, 2998, 2])
    sampler = Sampler(measure(SVC(), np.arange(6000)[:, None], labels))
    drawn, larger = sampler.sample(rows), sampler.sample(rows + 100)
    assert set(drawn.y) == {0, 1, 2} and len(np.unique(drawn.X)) == max(rows, 12)
    assert (labels[drawn.X[:, 0]] == drawn.y).all() and np.isin(drawn.X, larger.X).all()


@given(st.integers(2, 12), st.integers(600, 3000))
def test_samples_are_even_over_data_that_repeats(period, rows):
    drawn = Sampler(measure(Witness(), np.arange(period * 1000)[:, None] % period)).sample(rows)
    assert np.bincount(drawn.X[:, 0]) == pytest.approx(drawn.rows / period, rel=0.15)


@given(st.integers(10, 3999))
def test_what_has_one_value_a_row_is_sampled_with_the_rows(rows):
    ids, held = np.arange(4000), np.arange(2000)
    given = {
        "sample_weight": ids.tolist(),
        "groups": pd.Series(ids, index=ids[::-1]),
        "eval_set": [(ids[:, None], ids), (pd.DataFrame(held), held)],
        "eval_sample_weight": [ids, held],
        "feature_weights": ids,
        "cat_features": [0, 1],
        "verbose": "no",
    }
    drawn = Sampler(measure(SVC(), ids[:, None], y, given)).sample(rows)
    cut, chosen = drawn.fit_params, drawn.X[:, 0].tolist()
    (train, _), (valid, labels) = cut["eval_set"]
    assert cut["sample_weight"] == cut["groups"].tolist() == train[:, 0].tolist() == chosen
    assert valid[0].tolist() == labels.tolist() == cut["eval_sample_weight"][1].tolist()
    assert len(valid) == max(drawn.rows // 2, 200)
    assert (
        all(cut[key] == given[key] for key in ("cat_features", "verbose"))
        and len(cut["feature_weights"]) == 4000
    )


class Witness(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        report([type(X).__name__, bool(np.allclose(np.asarray(X)[:, 0], sample_weight))])


@pytest.mark.parametrize("form", ["polars", "arrow", "pandas", "lists", "a view"])
def test_a_trial_gets_the_users_own_kind_of_table_with_its_weights(reports, form):
    data, labels = FORMS[form]()
    probed(estimate(Witness(), data, labels, fit_params={"sample_weight": X[:, 0]}))
    seen = reports()
    assert len(seen) > 2 and seen == [[type(data).__name__, True]] * len(seen)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "model", [RandomForestClassifier(), SVC(), LogisticRegression(solver="sag")], ids=str
)
def test_any_data_that_the_estimator_takes(store, form, model):
    data, labels = FORMS[form]()
    guess = probed(estimate(model, data, labels))
    assert (guess.rows, guess.features) == np.shape(data)
    with track(model, data, labels):
        pass
    assert [fit.classes for fit in store.journal.read(this_host().fingerprint)] == [3]


def test_text_columns_of_polars_go_through_a_pipeline():
    frame = pl.DataFrame(COLUMNS | {"shop": [f"shop {i % 7}" for i in range(4000)]})
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), (StandardScaler(), ["c0", "c1"]))
    assert len(probed(estimate(make_pipeline(columns, RandomForestClassifier()), frame, y)).breakdown) == 2


def test_many_labels_and_a_precomputed_kernel():
    labels = np.column_stack([y == 0, y == 1, np.arange(4000) == 77]).astype(int)
    probed(estimate(OneVsRestClassifier(LogisticRegression()), X, sparse.csr_matrix(labels)))
    probed(estimate(RandomForestClassifier(), X, labels))
    probed(estimate(SVC(kernel="precomputed"), X[:1500] @ X[:1500].T, y[:1500]))


def test_arguments_of_fit_reach_steps_and_candidates(reports):
    inner = make_pipeline(StandardScaler(with_mean=False, with_std=False), Witness())
    weights = {"witness__sample_weight": X[:, 0]}
    probed(estimate(inner, X, y, fit_params=weights))
    search = GridSearchCV(inner, {}, cv=GroupKFold(3), scoring=lambda *_: 0)
    probed(estimate(search, X, y, fit_params=weights | {"groups": np.arange(4000) % 9}))
    assert {aligned for _, aligned in reports()} == {True}


@pytest.mark.parametrize(
    "holder",
    [
        np.asarray,
        sparse.coo_matrix,
        sparse.csr_array,
        lambda rows: pd.DataFrame(rows).assign(shop=pd.Categorical((rows[:, 0] > 0).astype(str))),
        lambda rows: pl.DataFrame(rows, orient="row").with_columns(shop=pl.lit("a")),
        lambda rows: pa.table({f"c{i}": column for i, column in enumerate(rows.T)}),
    ],
)
def test_training_rows_are_known_again_in_any_container(holder):
    rows = np.tile(X, 5)
    assert is_among(holder(rows[700:1000]), holder(rows[:3000]))
    assert not is_among(holder(rows[3000:]), holder(rows[:3000]))


@given(st.integers(200, 5000), st.integers(2, 40), st.integers(0, 99))
def test_rows_that_are_alike_by_chance_are_no_overlap(rows, values, seed):
    drawn = np.random.default_rng(seed).integers(values, size=(rows + rows // 4, 2))
    assert not is_among(drawn[rows:], drawn[:rows])


def test_rows_that_cannot_be_compared_overlap_only_themselves():
    for table in (catboost.Pool(X, y), pd.DataFrame({"vector": X.tolist()})):
        assert is_among(table, table) and not is_among(table, X) and not is_among(X, table)


@pytest.mark.slow
def test_the_boosters_take_their_arguments():
    held = {"eval_set": [(X[:900] + 0.5, y[:900])], "sample_weight": np.ones(4000)}
    counting = {"callbacks": [lightgbm.early_stopping(5), lightgbm.record_evaluation(record := {})]}
    light = lightgbm.LGBMClassifier(n_estimators=60_000, learning_rate=0.001, n_jobs=1)  # too long to run
    stopping, plain = (probed(estimate(light, X, y, fit_params=given)) for given in (held | counting, held))
    assert MAY_STOP in stopping.warnings and MAY_STOP not in plain.warnings
    assert stopping.high / stopping.low > plain.high / plain.low
    assert record == {}
    probed(estimate(xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1), X, y, fit_params=held))
    frame = pd.DataFrame(COLUMNS | {"shop": [f"shop {i % 7}" for i in range(4000)]})
    probed(estimate(catboost.CatBoostClassifier(20), frame, y, fit_params={"cat_features": ["shop"]}))
    probed(estimate(catboost.CatBoostClassifier(n_estimators=20, cat_features=["shop"]), frame, y))
    with pytest.raises(ValueError, match="would fail"):
        estimate(catboost.CatBoostClassifier(20), frame, y)
