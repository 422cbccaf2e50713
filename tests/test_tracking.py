"""Real fits under `track`: what is read of them, and that they notice nothing."""

import _thread
import pickle
import re
import signal
import threading
import time
import warnings
import weakref
from inspect import getattr_static

import cloudpickle
import joblib
import numpy as np
import pytest
from catboost import CatBoostClassifier
from jupyter_client.manager import run_kernel
from lightgbm import LGBMClassifier
from sklearn import decomposition, ensemble
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.manifold import TSNE
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from fptc_tui import estimate, track
from fptc_tui.instrument.adapters.scikit_learn import counters
from fptc_tui.live import monitor
from fptc_tui.measure.host import this_host
from fptc_tui.predict.worker.process import WORKER
from tests.helpers import Doing, wait_for

X, y = make_classification(600, 12, n_informative=8, n_classes=3, flip_y=0.2, random_state=0)
MANY = 1_000_000


def seen(model, pattern, call=None, knowing=True, **options):
    """The progress, read from another thread, at which an endless fit is then interrupted."""
    found = []

    def look():
        def matches():
            now = job.progress()
            return re.fullmatch(pattern, now.current or "") and (now.remaining or not knowing) and now

        try:
            found.append(wait_for(matches, 40))
        finally:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt), track(model, X, y, **options) as job:
        (looking := threading.Thread(target=look)).start()
        (call or model.fit)(np.abs(X), y)
        looking.join()
        raise KeyboardInterrupt  # an MLP swallows it
    assert found
    return found[0]


COUNTED = [
    (Forest(2000), "tree . of 2,000"),
    (ensemble.ExtraTreesClassifier(2000, n_jobs=2), "tree . of 2,000"),
    (ensemble.BaggingClassifier(n_estimators=9999), "member . of 9,999"),
    (ensemble.GradientBoostingClassifier(n_estimators=9999), "round . of 9,999"),
    (ensemble.HistGradientBoostingClassifier(max_iter=MANY), "round . of 1,000,000"),
    (ensemble.AdaBoostClassifier(n_estimators=9999, learning_rate=0.01), "round . of 9,999"),
    (MLPClassifier(max_iter=MANY, n_iter_no_change=9999), "epoch . of at most 1,000,000"),
    (MLPClassifier((200, 200), solver="lbfgs", max_iter=9999, tol=0), "iteration . of at most 9,999"),
    (TSNE(max_iter=MANY), "iteration . of 1,000,000"),
    (KMeans(n_init=MANY), "start . of 1,000,000"),
    (GaussianMixture(3, n_init=MANY), "start . of 1,000,000"),
    (GaussianMixture(3, tol=0, max_iter=MANY), "iteration . of at most 1,000,000"),
    (decomposition.NMF(5, tol=0, max_iter=MANY), "iteration . of 1,000,000"),
    (decomposition.LatentDirichletAllocation(2, max_iter=MANY), "pass . of 1,000,000"),
    (LGBMClassifier(n_estimators=MANY, verbose=-1, n_jobs=1), "round . of 1,000,000"),
    (XGBClassifier(n_estimators=MANY, n_jobs=1), "round . of 1,000,000"),
    (CatBoostClassifier(20_000, verbose=0, thread_count=1), "round . of 20,000"),
]


@pytest.mark.parametrize(("model", "words"), COUNTED, ids=[type(model).__name__ for model, _ in COUNTED])
def test_each_counter_is_read(model, words):
    now = seen(model, words.replace(".", r"[\d,]+"))
    assert 0 <= now.low <= now.remaining <= now.high and now.elapsed > 0


def test_an_early_stop_is_a_limit_and_not_a_total():
    model = LGBMClassifier(n_estimators=MANY, early_stopping_rounds=MANY, verbose=-1, n_jobs=1)
    now = seen(model, r"round [\d,]+ of at most 1,000,000", lambda *data: model.fit(*data, eval_set=[data]))
    assert now.low < now.elapsed < now.high


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_a_search_is_followed_into_its_workers(jobs):
    pipeline = make_pipeline(StandardScaler(), ensemble.GradientBoostingClassifier())
    grid = {"gradientboostingclassifier__n_estimators": [2, 9999, 3]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs)
    seen(search, r"candidate 2 of 3, fold \d, gradientboostingclassifier, round \d+ of 9,999")


def test_other_loops_know_their_length():
    model = ensemble.GradientBoostingClassifier(n_estimators=9999)
    for composite in (OneVsRestClassifier(model), CalibratedClassifierCV(model, cv=3)):
        seen(composite, r"task 1 of 3, round [\d,]+ of 9,999")
    seen(model, r"cross_val_score, fold 1 of 4, round .*", lambda *data: cross_val_score(model, *data, cv=4))


def test_with_no_counter_it_counts_down_and_is_then_overdue():
    guess = estimate(model := SVC(), X, y)
    with track(model, X, y) as job:
        assert job.progress().high <= guess.high * 1.5
        late = wait_for(lambda: (now := job.progress()).overdue and now)
    assert (late.remaining, late.current) == (None, "overdue") and late.elapsed > guess.high
    assert job.progress().remaining == 0 and job.progress().elapsed == job.progress().elapsed >= late.elapsed


def randomised():
    search = RandomizedSearchCV(Forest(5), {"max_depth": range(2, 9)}, n_iter=3, cv=ShuffleSplit(2))
    return make_pipeline(StandardScaler(), search)


@pytest.mark.parametrize(
    ("make", "state"),
    [
        (lambda: Forest(40), lambda model: model),
        (lambda: LGBMClassifier(verbose=-1, n_jobs=1), lambda model: model.booster_.model_to_string()),
        (lambda: XGBClassifier(n_jobs=1), lambda model: model.get_booster().save_raw()),
        (randomised, lambda model: (model[-1].best_estimator_, model[-1].cv_results_["mean_test_score"])),
    ],
    ids=["forest", "lightgbm", "xgboost", "a search that draws on the global generator"],
)
def test_a_watched_model_is_the_same_bit_for_bit(make, state, monkeypatch):
    monkeypatch.setattr(monitor, "READING_SECONDS", 0.001)
    np.random.seed(0)
    plain, after = make().fit(X, y), np.random.random()
    np.random.seed(0)
    with track(model := make(), X, y, progress=True):
        inside = pickle.dumps(model.fit(X, y))
    assert np.random.random() == after
    assert pickle.dumps(state(model)) == pickle.dumps(state(plain)) and b"fptc" not in inside


def test_the_hooks_go_and_a_class_that_is_pickled_whole_takes_none_along():
    class Own(BaseEstimator):
        def fit(self, X, y):
            return self

    def methods():
        return vars(Own)["fit"], getattr_static(Forest, "fit"), vars(joblib.Parallel)["__call__"]

    before = methods()
    with track(model := make_pipeline(Own()), X, y), track(Forest(), X, y):
        assert all(now is not then for now, then in zip(methods(), before, strict=True))
        assert b"fptc_tui" not in cloudpickle.dumps(model.fit(X, y))
    assert methods() == before


def test_it_is_silent_unless_asked_and_a_log_gets_plain_lines(capsys):
    with track(model := Forest(5), X, y):
        model.fit(X, y)
    assert capsys.readouterr() == ("", "")
    said = []
    with track(model, X, y, name="night\x1b[2J", progress=True):
        wait_for(lambda: said.append(capsys.readouterr().err) or any(said))
    lines = ("".join(said) + capsys.readouterr().err).splitlines()
    assert " gone, " in lines[0] and lines[-1].startswith(r"fptc-tui: night\x1b[2J: done in")


@pytest.mark.slow
def test_a_notebook_gets_one_output_that_is_updated():
    cell = """
from sklearn.ensemble import RandomForestClassifier
from fptc_tui import track
X, y = [[0], [1]] * 9, [0, 1] * 9
with track(model := RandomForestClassifier(), X, y, name="<b>", progress=True):
    model.fit(X, y)
"""
    shown = []
    with run_kernel(startup_timeout=120) as client:
        client.execute_interactive(cell, timeout=150, output_hook=shown.append)
    outputs = [each for each in shown if "display_data" in each["msg_type"]]
    assert [each["msg_type"] for each in outputs].count("display_data") == 1
    assert "&lt;b&gt;: done in" in outputs[-1]["content"]["data"]["text/html"]


def test_a_deadline_warns_early_and_stops_nothing():
    model, seconds = ensemble.GradientBoostingClassifier(n_estimators=MANY), 600
    with warnings.catch_warnings(record=True, action="always") as heard:
        with pytest.raises(KeyboardInterrupt), track(model, X, y, deadline=seconds):
            threading.Thread(target=lambda: wait_for(lambda: heard) and _thread.interrupt_main()).start()
            model.fit(X, y)
        with track(quick := Forest(3), X, y, deadline="1h"):
            quick.fit(X, y)
    [warning] = heard
    assert "likely to miss its deadline of 10m" in str(warning.message) and warning.filename == __file__
    with warnings.catch_warnings(action="error"), track(quick, X, y, deadline=1e-6):
        quick.fit(X, y)
    with pytest.raises(ValueError, match="deadline"), track(quick, X, y, deadline=-1):
        pass


def test_no_fault_of_ours_stops_the_fit(store, monkeypatch):
    def broken(*_):
        raise RuntimeError

    store.path.write_text("a file where the folder should be")
    monkeypatch.setitem(counters.BY_CLASS, "BaseForest", broken)
    for name in ("monitor.left_of", "following.loops.expected_parts", "display.time_left"):
        monkeypatch.setattr(f"fptc_tui.live.{name}", broken)
    search = GridSearchCV(Forest(5), {"max_depth": [2, 3]}, cv=2)
    with pytest.warns(RuntimeWarning, match="did not record"), track(search, X, y, progress=True) as job:
        search.fit(X, y)
        assert job.progress().remaining is None
    assert search.best_params_


def test_a_store_that_cannot_even_be_named_is_a_warning():
    with (
        pytest.warns(RuntimeWarning, match="did not record"),
        track(SVC(), X, y, store="~nobody-at-all/store"),
    ):
        pass


def test_the_users_alarm_is_not_taken_for_a_fault_of_the_probe():
    def ring(*_):
        raise TimeoutError("mine")

    WORKER.retire()  # so that it rings while the helper starts
    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with (
            pytest.raises(TimeoutError, match="mine"),
            track(Doing(lambda: time.sleep(9)), X, y, progress=True),
        ):
            pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_a_fit_in_another_thread_is_followed_and_listed(cli):
    go = threading.Event()

    class Waits(SVC):
        def fit(self, X, y):
            go.wait(60)

    with track(model := make_pipeline(StandardScaler(), Waits()), X, y, name="nightly"):
        (thread := threading.Thread(target=model.fit, args=(X, y))).start()
        [job] = wait_for(lambda: cli("jobs", "--json").json["jobs"])
        go.set()
        thread.join()
    assert (job["name"], job["state"], job["current"]) == ("nightly", "running", "waits")
    assert [job["state"] for job in cli("jobs", "--json").json["jobs"]] == ["done"]


def test_what_is_fitted_inside_is_not_kept_alive(store):
    data = X.copy()
    alive = weakref.ref(data)
    with track(model := Forest(3), data, y) as job:
        model.fit(data, y)
    del data
    assert alive() is None and job.progress().elapsed > 0
    assert len(store.journal.read(this_host().fingerprint)) == 1


def test_one_blocks_arguments_of_fit_say_nothing_of_the_next(store):
    with track(outer := SVC(), X, y, name="outer"):
        for name, more in (("weighted", {"sample_weight": y + 1}), ("plain", {})):
            with track(model := Forest(2), X, y, name=name):
                model.fit(X, y, **more)
        outer.fit(X, y)
    known = {fit.name: bool(fit.data) for fit in store.journal.read(this_host().fingerprint)}
    assert (known["weighted"], known["plain"]) == (False, True)
