import json
import multiprocessing
import re
import subprocess
import sys
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import randint
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from fptc_store import TrackedFit
from fptc_tui import estimate, track
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.trend import drift, trend
from fptc_tui.data.shape import Shape
from fptc_tui.measure.host import this_host
from fptc_tui.predict.families.fallback import pairwise_peak
from fptc_tui.predict.forecast import Question
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.plan import plan
from fptc_tui.predict.shape_model import by_shape
from tests.helpers import ROOT, made_up_results

X, y = make_classification(3000, 20, random_state=0)


def tracked(seconds, rows=None):
    sizes = rows or [1000] * len(seconds)
    return [
        TrackedFit(uuid4().hex, "a" * 12, "nightly", "SVC", {}, i, float(time), size, 5, 2, 1.0, 1.0)
        for i, (time, size) in enumerate(zip(seconds, sizes, strict=True))
    ]


def track_fits(count, rows=100):
    for _ in range(count):
        with track(model := LogisticRegression(), X[:rows], y[:rows], name="nightly"):
            model.fit(X[:rows], y[:rows])


def test_three_tracked_fits_replace_the_probe_for_that_job_alone(cli):
    first = estimate(LogisticRegression(), X[:100], y[:100])
    track_fits(2)
    assert estimate(LogisticRegression(), X[:110], y[:110]).method == "probe"
    track_fits(1)
    assert estimate(LogisticRegression(), X[:110], y[:110]).method == "history"
    others = [
        (LogisticRegression(C=9), X[:110]),
        (LogisticRegression(), X[:110, :5]),
        (LogisticRegression(), X),
    ]
    assert {estimate(model, data, y[: len(data)]).method for model, data in others} == {"probe"}
    fits = cli("history", "--json").json["fits"]
    assert len(fits) == 3 and fits[0]["iterations"] > 0
    expected = {"name": "nightly", "model": "LogisticRegression", "rows": 100, "predicted": first.seconds}
    assert fits[0].items() >= expected.items()


def test_a_failed_fit_raises_and_is_not_learned_from(store):
    with pytest.raises(ValueError, match="class"), track(model := LogisticRegression(), X, 0 * y):
        model.fit(X, 0 * y)
    assert not store.path.exists()


def test_a_store_fault_is_only_a_warning(store):
    store.path.write_text("a file where the folder should be")
    with pytest.warns(RuntimeWarning, match="did not record"):
        track_fits(1)
    assert estimate(LogisticRegression(), X, y).seconds > 0


def test_many_processes_track_at_once_and_a_torn_line_spoils_no_other(store):
    track_fits(1)
    with next(store.path.rglob("*.jsonl")).open("ab") as file:
        file.write(b'\n{"id": "torn')
    with multiprocessing.get_context("fork").Pool(4) as pool:
        pool.map(track_nothing, [25] * 4)
    assert len(store.journal.read(this_host().fingerprint)) == 101


def track_nothing(count):
    for _ in range(count):
        with track(LogisticRegression(), X[:100], y[:100], name="nightly"):
            pass


@given(st.floats(0.5, 2.5), st.integers(0, 5))
def test_a_trend_follows_growth_and_ignores_one_slow_fit(growth, slow):
    rows = [round(1000 * 1.5**step) for step in range(7)]
    seconds = [size**growth * (5 if step == slow else 1) for step, size in enumerate(rows[:6])]
    assert trend(tracked(seconds, rows[:6]), rows[6]).seconds == pytest.approx(rows[6] ** growth, rel=0.2)


def test_drift_takes_more_than_one_slow_fit(cli, store):
    assert drift(tracked([10, 10, 10, 10, 30])) is None
    assert drift(tracked([10, 10, 10, 30, 10, 10])) is None
    store.journal.append(this_host(), tracked([10, 10, 10, 10, 20, 21, 20]))
    assert "calibrate" in cli("history", "--json").json["warnings"][0]


@pytest.mark.parametrize("vary", ["rows", "trees"])
def test_a_plan_is_the_most_whose_upper_bound_fits(store, vary):
    store.merge(made_up_results(this_host()))
    question = Question(RandomForestClassifier(), Shape(3000, 20), store, X, y, "model")
    plans = [plan(question, deadline, vary) for deadline in (0.5, 1)]
    for chosen, deadline in zip(plans, (0.5, 1), strict=True):
        assert 0.9 * deadline < chosen.found.finding.interval()[1] <= deadline
    assert (plans[0].rows, *plans[0].params.values()) < (plans[1].rows, *plans[1].params.values())


def test_deadlines_on_the_command_line(cli):
    words = "sklearn:digits", "--model", "forest", "--json", "--deadline"
    assert [cli("predict", *words, limit).status for limit in ("1h", "1ms")] == [0, 3]
    assert cli("plan", *words, "1h").json["rows"] == 1797
    assert cli("plan", *words, "1h", "--vary", "trees", "--budget", "2s").json["params"]["n_estimators"] > 80
    nothing = cli("plan", *words, "1ms")
    assert (nothing.status, nothing.json["rows"], nothing.json["seconds"]) == (3, 0, None)


def test_grown_data_takes_longer_and_is_less_sure(cli):
    answer = cli("predict", "sklearn:digits", "--model", "forest", "--rows", 100_000, "--json").json
    [now] = [point for point in answer["curve"] if point["rows"] == 1797]
    assert answer["seconds"] > 50 * now["seconds"]
    assert answer["high"] / answer["low"] > now["high"] / now["low"]


def test_sbatch_lines_cover_the_upper_bounds(cli, store):
    store.merge(made_up_results(this_host()))
    words = "predict", "--rows", 5_000_000, "--features", 100, "--model", "forest"
    answer, lines = cli(*words, "--json").json, cli(*words, "--format", "sbatch").out
    found = re.fullmatch(
        r"#SBATCH --time=(\d+-)?(\d\d):(\d\d):00\n#SBATCH --mem=(\d+)M\n#SBATCH --cpus-per-task=1\n", lines
    )
    days, hours, minutes, mebibytes = (int((part or "0").strip("-")) for part in found.groups())
    assert 86400 * days + 3600 * hours + 60 * minutes > answer["high"]
    assert mebibytes * 2**20 > answer["peak_bytes"] + 8 * 5_000_000 * 100


def test_a_pipeline_is_broken_down_by_step():
    words = np.random.default_rng(0).integers(500, size=(3000, 12))
    frame = pd.DataFrame({"text": [" ".join(f"w{i}" for i in row) for row in words], "shop": words[:, 0] % 7})
    columns = ColumnTransformer(
        [("text", TfidfVectorizer(min_df=5), "text"), ("shop", OneHotEncoder(), ["shop"])]
    )
    pipeline = Pipeline(
        [("columns", columns), ("skipped", "passthrough"), ("forest", RandomForestClassifier(2000))]
    )
    guess = estimate(pipeline, frame, y, budget=10)
    assert [name for name, _ in guess.breakdown] == ["forest", "columns"] and guess.dearest == "forest"
    assert sum(seconds for _, seconds in guess.breakdown) == pytest.approx(guess.seconds)


def test_a_search_names_its_dearest_candidate(cli):
    grid = "--grid", "n_estimators=5,400", "--grid", "max_depth=2,None"
    answer = cli("predict", "sklearn:digits", "--model", "forest", *grid, "--cv", 3, "--json").json
    names = [part["name"] for part in answer["breakdown"]]
    assert names[0] == "max_depth=None, n_estimators=400" and len(names) == 5 and "refit" in names


class Counting(LogisticRegression):
    def fit(self, X, y):
        with open("probed", "a") as file:  # noqa: PTH123
            print(self.max_iter, file=file)
        return super().fit(X, y)


def test_a_search_does_not_probe_every_candidate(tmp_path):
    search = RandomizedSearchCV(Counting(), {"max_iter": randint(100, 10**6)}, n_iter=200)
    assert len(estimate(search, X, y).breakdown) == 201
    assert 1 < len(set((tmp_path / "probed").read_text().split())) <= 8


def test_a_search_counts_folds_and_refit():
    def seconds(**settings):
        search = GridSearchCV(RandomForestClassifier(), {"max_depth": [None]}, **settings)
        return by_shape(search, shape, Rates()).seconds

    shape = Shape(100_000, 50)
    one, fold = (
        by_shape(RandomForestClassifier(), replace(shape, rows=n), Rates()) for n in (100_000, 80_000)
    )
    assert seconds(cv=5, refit=False) == pytest.approx(5 * fold.seconds, rel=0.01)
    assert seconds(cv=5) - seconds(cv=5, refit=False) == pytest.approx(one.seconds, rel=0.05)


def test_the_nightly_example_learns_from_its_fits(cli):
    example = [sys.executable, ROOT / "examples" / "nightly.py", "--nights", "4", "--rows", "300"]
    lines = subprocess.check_output(example, text=True).splitlines()
    assert "by probe" in lines[0] and "by history" in lines[3]
    assert [fit["rows"] for fit in json.loads(cli("history", "--json").out)["fits"]] == [300, 330, 363, 399]
    assert subprocess.run([*example, "--window", "0.0001"], capture_output=True).returncode == 3


def test_a_table_of_all_pairs_is_seen_in_an_unknown_estimator():
    X, y = make_regression(6000, 5, random_state=0)
    pairs = 8 * len(y) ** 2

    def peak(model):
        return pairwise_peak(Lab(model, X, y, Shape(*X.shape, classes=0), Rates(), 0, 0, 0))

    assert 0.8 * pairs < peak(KernelRidge(kernel="rbf")) < 4 * pairs
    assert peak(Ridge()) == 0
