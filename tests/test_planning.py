import json
import multiprocessing
import pickle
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
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from fptc_store import TrackedFit
from fptc_tui import estimate, plan, track
from fptc_tui.analysis.trend import drift, trend
from fptc_tui.data.load import load
from fptc_tui.data.shape import Shape
from fptc_tui.measure.host import this_host
from tests.helpers import ROOT, by_shape, made_up_results, report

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
    assert drift(tracked([0.002] * 4 + [0.005] * 3)) is None
    store.journal.append(this_host(), tracked([10, 10, 10, 10, 20, 21, 20]))
    assert "--accept" in cli("history", "--json").json["warnings"][0]


@pytest.mark.parametrize("vary", ["rows", "trees"])
def test_a_plan_is_the_most_whose_upper_bound_fits(store, vary):
    store.merge(made_up_results(this_host()))
    plans = [plan(RandomForestClassifier(), X, y, deadline, vary, method="model") for deadline in (0.5, 1)]
    for chosen, deadline in zip(plans, (0.5, 1), strict=True):
        assert 0.9 * deadline < chosen.high <= deadline
    assert (plans[0].rows, *plans[0].params.values()) < (plans[1].rows, *plans[1].params.values())


@pytest.mark.slow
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
        report(self.max_iter)
        return super().fit(X, y)


def test_a_search_does_not_probe_every_candidate(reports):
    search = RandomizedSearchCV(Counting(), {"max_iter": randint(100, 10**6)}, n_iter=200, random_state=0)
    assert len(estimate(search, X, y).breakdown) == 201
    assert 1 < len(set(reports())) <= 8


def test_a_search_counts_folds_and_refit():
    def seconds(**settings):
        search = GridSearchCV(RandomForestClassifier(), {"max_depth": [None]}, **settings)
        return by_shape(search, shape).seconds

    shape = Shape(100_000, 50)
    one, fold = (by_shape(RandomForestClassifier(), replace(shape, rows=n)) for n in (100_000, 80_000))
    assert seconds(cv=5, refit=False) == pytest.approx(5 * fold.seconds, rel=0.01)
    assert seconds(cv=5) - seconds(cv=5, refit=False) == pytest.approx(one.seconds, rel=0.05)


@pytest.mark.slow
def test_the_nightly_example_learns_from_its_fits(cli):
    example = [sys.executable, ROOT / "examples" / "nightly.py", "--nights", "4", "--rows", "300"]
    lines = subprocess.check_output(example, text=True).splitlines()
    assert "by probe" in lines[0] and "by history" in lines[3]
    assert [fit["rows"] for fit in json.loads(cli("history", "--json").out)["fits"]] == [300, 330, 363, 399]
    assert subprocess.run([*example, "--window", "0.0001"], capture_output=True).returncode == 3


def test_python_and_the_command_line_give_the_same_answers(cli, store):
    store.merge(made_up_results(this_host()))
    loaded, forest = load("sklearn:digits"), RandomForestClassifier(n_jobs=2)
    asked = {"X": loaded.X, "y": loaded.y, "method": "model"}
    words = "sklearn:digits", "--model", "RandomForestClassifier", "--param", "n_jobs=2", "--method", "model"
    guess, said = (
        estimate(forest, rows=10_000, **asked),
        cli("predict", *words, "--rows", 10_000, "--json").json,
    )
    keys = "seconds", "low", "high", "peak_bytes", "rows", "features", "cores", "complete", "model"
    assert [getattr(guess, key) for key in keys] == [said[key] for key in keys]
    assert guess.sbatch() + "\n" == cli("predict", *words, "--rows", 10_000, "--format", "sbatch").out
    for vary in ("rows", "trees"):
        chosen = plan(forest, deadline="0.2s", vary=vary, **asked)
        said = cli("plan", *words, "--deadline", "0.2s", "--vary", vary, "--json").json
        keys = "rows", "params", "seconds", "low", "high", "headroom_rows", "method", "warnings"
        assert chosen.rows and [getattr(chosen, key) for key in keys] == [said[key] for key in keys]
        assert (chosen.estimate.model, chosen.estimate.cores) == (said["model"], said["cores"])


def test_python_grows_a_probe():
    now, later = (estimate(RandomForestClassifier(500), X, y, rows=rows) for rows in (None, 3_000_000))
    assert (now.rows, later.rows, later.method) == (3000, 3_000_000, "probe")
    assert later.seconds > 200 * now.seconds and later.peak_bytes > 200 * now.peak_bytes


class Drawn:
    """A distribution that counts its draws, as the caller makes them."""

    draws = 0

    def rvs(self, random_state):
        self.draws += 1
        return random_state.randint(10, 200)


@pytest.mark.parametrize("method", ["auto", "model"])
def test_a_small_budget_reads_few_of_many_candidates_and_counts_them_all(method):
    trees = Drawn()
    search = RandomizedSearchCV(RandomForestClassifier(), {"n_estimators": trees}, n_iter=10_000)
    guess = estimate(search, X, y, "0.5s", method=method)
    assert trees.draws <= 1100 and guess.dearest.endswith("more candidates")
    assert guess.seconds > 500 * dict(guess.breakdown)["refit"]


def test_a_candidate_that_the_search_skips_costs_nothing():
    search = GridSearchCV(RandomForestClassifier(300), {"max_features": ["auto", "sqrt"]}, cv=3)
    parts = dict(estimate(search, X, y).breakdown)
    assert parts["max_features=auto"] < parts["max_features=sqrt"] / 20
    for hopeless in ({"error_score": "raise"}, {"param_grid": {"max_features": ["auto"]}}):
        with pytest.raises(ValueError, match="max_features"):
            estimate(clone(search).set_params(**hopeless), X, y)


def test_folds_follow_the_groups_and_leave_the_random_state_alone():
    def seconds(cv, **fit_params):
        search = GridSearchCV(RandomForestClassifier(), {}, cv=cv, refit=False)
        return estimate(search, X, y, method="model", fit_params=fit_params).seconds

    before = pickle.dumps(np.random.get_state())
    assert seconds(LeaveOneGroupOut(), groups=np.arange(3000) % 10) == pytest.approx(seconds(10))
    assert seconds(ShuffleSplit(10, test_size=0.1)) == pytest.approx(seconds(10))
    assert pickle.dumps(np.random.get_state()) == before
    with pytest.raises(ValueError, match="groups in fit_params"):
        seconds(LeaveOneGroupOut())
