"""Every estimator has a kind of cost, and the laws that grow it."""

import math
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.datasets import make_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LassoCV

from benchmarks.kinds import kinds
from fptc_tui import estimate
from fptc_tui.data.shape import Shape
from fptc_tui.measure.memory import PeakMeter
from fptc_tui.predict.families.catalogue.laws import law_of
from fptc_tui.predict.families.fallback import GENERAL
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.probing.growth import Growth
from tests.helpers import by_shape, model, probed, trials_of


def test_every_estimator_of_scikit_learn_has_a_kind():
    found = kinds()
    assert len(found) > 200 and [name for name, kind in found.items() if kind is None] == []


def test_a_class_with_a_fit_of_its_own_is_unknown():
    class Renamed(KernelRidge):
        pass

    class Rewritten(KernelRidge):
        def fit(self, X, y):
            return self

    assert family_of(Renamed()).name == "all pairs" and family_of(Rewritten()) is GENERAL


def test_an_unknown_class_gets_a_wider_interval_than_a_family():
    class Slow(BaseEstimator):
        def fit(self, X, y):
            time.sleep(1e-4 * len(X))

    X, y = make_regression(50_000, 4, random_state=0)
    unknown, known = (estimate(each, X, y, budget=6) for each in (Slow(), model("RandomForestRegressor")))
    assert unknown.high / unknown.low > 1.5 * known.high / known.low


@pytest.mark.parametrize(
    ("words", "least", "most"),
    [
        ("StandardScaler", 1, 1.2),
        ("TSNE", 1.1, 1.5),
        ("TSNE method=exact", 2, 2.5),
        ("AgglomerativeClustering", 2, 2.5),
        ("GaussianProcessRegressor", 2.5, 3),
        ("KernelPCA n_components=2", 2, 2.3),
        ("KernelPCA", 2.5, 3),
    ],
)
def test_the_law_follows_the_settings(words, least, most):
    assert least <= law_of(model(words), Shape(50_000, 20)).growth <= most


@pytest.mark.parametrize("words", ["GaussianProcessRegressor", "AgglomerativeClustering", "MDS", "Isomap"])
def test_all_pairs_that_cannot_fit_in_memory_are_warned_of(cli, words):
    def warnings(rows):
        return cli("predict", "--rows", rows, "--features", 5, "--model", words, "--json").json

    assert any("all pairs" in text and "Use at most" in text for text in warnings(3_000_000)["warnings"])
    assert not any("all pairs" in text for text in warnings(1000)["warnings"])
    assert by_shape(model(words), Shape(100_000, 5, 0)).peak_bytes >= 8 * 100_000**2


def test_a_path_is_tried_on_one_fold_and_on_enough_rows_for_its_columns():
    X, y = make_regression(40_000, 60, noise=5, random_state=0)
    trials, tried = trials_of(LassoCV(), X, y), []
    time_it = trials.time
    trials.time = lambda each, sample: tried.append((len(each.cv), sample.rows)) or time_it(each, sample)
    trials.budget.share = 1e-6
    probed(trials)
    assert tried and all(folds == 1 and rows >= 5 * 60 for folds, rows in tried)


@given(st.floats(1, 3), st.floats(0, 0.02), st.integers(10, 100))
def test_a_curve_of_the_expected_power_is_extended_through_its_fixed_cost(power, fixed, beyond):
    def seconds(rows):
        return fixed + (rows / 2000) ** power

    rows = 2000 * beyond
    growth = Growth([(size, seconds(size)) for size in (32, 200, 800, 2000)], rows, power, 0.1)
    assert abs(math.log(growth.seconds(rows) / seconds(rows))) < 0.35 and growth.fixed < 0.1


def test_trials_that_show_only_a_fixed_cost_leave_the_answer_in_doubt():
    flat = Growth([(32, 0.01), (100, 0.01), (300, 0.01)], 100_000, 2, 0.1)
    steep = Growth([(32, 0.01), (100, 0.1), (300, 0.9)], 100_000, 2, 0.1)
    assert flat.deviation(100_000) > 1 > steep.deviation(100_000)


def test_a_meter_keeps_its_peak_when_another_starts():
    outer = PeakMeter()
    np.ones(8_000_000).sum()
    inner = PeakMeter()
    assert outer.peak() > 50e6 > inner.peak()
