"""We are guests in the caller's process: whatever it is, and however it ends."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil
import pytest
import sklearn
from jupyter_client.manager import run_kernel
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from fptc_tui import estimate
from tests.helpers import Doing, report, run_python, wait_for

X, y = load_digits(return_X_y=True)
OPENING = """
import os, sys, threading, time
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier as Forest
from fptc_tui import estimate
X, y = load_digits(return_X_y=True)
"""


def script(body):
    return OPENING + textwrap.dedent(body)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_linear_algebra_still_works_after_an_estimate_under_four_threads():
    said = run_python(
        script("""
        import scipy.linalg, threadpoolctl
        os.fork = None
        with threadpoolctl.threadpool_limits(4):
            print(estimate(Forest(), X, y).method)
            scipy.linalg.lu_factor(np.random.rand(1000, 1000))
    """)
    )
    assert said == "probe\n"


@pytest.mark.slow
def test_it_answers_while_another_thread_multiplies_matrices():
    said = run_python(
        script("""
        A, done = np.ones((300, 300)), threading.Event()
        def multiply():
            while not done.is_set():
                A @ A
        (thread := threading.Thread(target=multiply)).start()
        print(estimate(Forest(), X, y).method)
        done.set()
    """)
    )
    assert said == "probe\n"


def test_it_answers_once_polars_has_started_its_threads():
    frame = pl.DataFrame(X).sort("column_5").with_columns(pl.all() * 2)
    guess = estimate(RandomForestClassifier(), frame, y)
    assert guess.method == "probe" and not any("ran out" in text for text in guess.warnings)


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_may_define_its_own_class():
    Path("random.py").write_text("raise SystemExit('the wrong random')")
    Path("job").mkdir()
    Path("job/train.py").write_text(
        script("""
        from sklearn.ensemble import HistGradientBoostingClassifier
        print("once")
        HistGradientBoostingClassifier(max_iter=2).fit(X, y)
        LOCK, LOG = threading.Lock(), open("log", "w")
        class Own(BaseEstimator):
            def fit(self, X, y):
                with LOCK:
                    print("noise", file=LOG, flush=True), print("noise")
        print(estimate(Own(), X, y, budget=60).method)
    """)
    )
    done = subprocess.run(
        [sys.executable, "-X", "dev", "job/train.py"], capture_output=True, text=True, timeout=150
    )
    assert done.stdout == "once\nprobe\n" and Path("log").read_text() == "" and "fptc_tui" not in done.stderr


@pytest.mark.slow
def test_it_works_in_a_notebook():
    cell = script("""
        class Own(Forest):
            def fit(self, X, y):
                return super().fit(X, y)
        assert estimate(Own(), X, y).method == "probe"
    """)
    with run_kernel(startup_timeout=120) as client:
        assert client.execute_interactive(cell, timeout=150)["content"]["status"] == "ok"


@pytest.mark.slow
def test_it_works_in_joblibs_workers_and_in_forked_ones():
    said = run_python(
        script("""
        import joblib, multiprocessing
        def ask(_=None):
            return estimate(Forest(n_jobs=2), X, y).method
        first = ask()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            forked = pool.map(ask, [0])
        print(first, *forked, *joblib.Parallel(2)(joblib.delayed(ask)() for _ in range(2)), ask())
    """)
    )
    assert said.split() == ["probe"] * 5


def test_threads_share_one_worker_that_outlives_them(reports):
    def ask(_):
        return estimate(Doing(lambda: report(os.getpid())), X, y).method

    for _ in range(2):
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(ask, range(3))) == ["probe"] * 3
    [worker] = set(reports())
    assert worker != os.getpid()


@pytest.mark.slow
def test_a_worker_that_overruns_is_killed_and_replaced(reports):
    estimate(Doing(lambda: report(os.getpid())), X, y)
    [before] = set(reports())
    # A loop in C that never lets go of Python's lock.
    assert not estimate(Doing(lambda: sum(range(10**15))), X, y, budget=1).complete
    wait_for(lambda: is_gone(before))
    assert estimate(Doing(lambda: report(os.getpid())), X, y).complete and before not in reports()


@pytest.mark.parametrize("alarm", ["TimeoutError", "KeyError"])
@pytest.mark.slow
def test_an_error_from_the_callers_signal_handler_reaches_the_caller(alarm):
    said = run_python(
        script(f"""
        import signal
        def ring(*_):
            raise {alarm}
        class Slow(BaseEstimator):
            def fit(self, X, y):
                time.sleep(600)
        estimate(Forest(), X, y)
        signal.signal(signal.SIGALRM, ring)
        signal.alarm(2)
        try:
            estimate(Slow(), X, y)
        except {alarm}:
            print("rang")
    """)
    )
    assert said == "rang\n"


@pytest.mark.slow
def test_a_worker_that_died_while_idle_is_replaced_unnoticed(reports):
    estimate(Doing(lambda: report(os.getpid())), X, y)
    os.kill(worker := reports()[0], 9)
    wait_for(lambda: is_gone(worker))
    assert estimate(RandomForestClassifier(), X, y).complete


@pytest.mark.parametrize("ending", ["kill", "interrupt", "kill the supervisor"])
@pytest.mark.slow
def test_all_that_a_trial_started_ends_with_the_caller(reports, ending):
    body = script("""
        import json, subprocess
        class Spawning(BaseEstimator):
            def fit(self, X, y):
                daemon = subprocess.check_output("setsid sleep 600 >&- 2>&- & echo $!", shell=True)
                scratch = os.path.dirname(os.readlink("/proc/self/fd/0"))
                with open(os.environ["TEST_REPORTS"], "w") as terminal:
                    print(json.dumps([os.getpid(), os.getppid(), int(daemon), scratch]), file=terminal)
                sum(range(10**15))
        try:
            estimate(Spawning(), X, y)
        except KeyboardInterrupt:
            time.sleep(600)
    """)
    caller = subprocess.Popen([sys.executable, "-c", body])
    try:
        [(*started, scratch)] = wait_for(reports)
        assert Path(scratch).is_dir()
        os.kill(started[1] if "supervisor" in ending else caller.pid, 2 if ending == "interrupt" else 9)
        wait_for(lambda: all(map(is_gone, started)) and not Path(scratch).exists())
    finally:
        caller.kill()
        caller.wait()


@pytest.mark.slow
def test_a_small_first_budget_gets_a_probe_of_our_families_and_never_runs_the_users_code():
    said = run_python(
        script("""
        import pickle, random, warnings
        from fptc_tui.predict.worker.process import WORKER
        from fptc_tui.predict.naming import build_model
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC
        from sklearn.datasets import load_iris
        WORKER.start = lambda: None  # so that it stays cold
        warnings.simplefilter("error")
        state = lambda: pickle.dumps((random.getstate(), np.random.get_state(), X, repr(warnings.filters)))
        names = "logreg SVC LinearSVC MLPClassifier KMeans"
        names += " GradientBoostingClassifier HistGradientBoostingClassifier"
        models = [make_pipeline(StandardScaler(), Forest(verbose=2)), *map(build_model, names.split())]
        before = state()
        print({estimate(model, X, y, budget=4).method for model in models}, state() == before, WORKER._worker)
        endless = SVC(kernel="poly", C=0.67, degree=7, gamma=4178)
        flowers = load_iris()
        print(estimate(endless, flowers.data[:, :2], flowers.target, budget=0.5).complete)
        class Own(Forest):
            def fit(self, X, y):
                os._exit(5)
        print(estimate(Own(), X, y, budget=0.05).complete)
    """)
    )
    assert said == "{'probe'} True None\nFalse\nFalse\n"


def test_trials_follow_the_callers_settings(reports, monkeypatch):
    def look():
        threads = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        report([*threads, sklearn.get_config()["assume_finite"], os.environ.get("MOOD")])

    for settings in ([1, True, "calm"], [2, False, "keen"]):
        monkeypatch.setenv("MOOD", settings[2])
        with threadpool_limits(settings[0]), sklearn.config_context(assume_finite=settings[1]):
            estimate(Doing(look), X, y)
        assert reports()[0] == settings


@pytest.mark.slow
def test_an_edited_package_is_imported_again():
    said = run_python(
        script("""
        import importlib, pathlib
        sys.dont_write_bytecode = True
        pathlib.Path("own").mkdir()
        pathlib.Path("own/__init__.py").touch()
        for version in (1, 22):
            pathlib.Path("own/nets.py").write_text(
                "import sklearn.base\\nclass Net(sklearn.base.BaseEstimator):\\n"
                f"    def fit(self, X, y): raise ValueError('version {version}')"
            )
            importlib.invalidate_caches()
            try:
                estimate(importlib.reload(importlib.import_module("own.nets")).Net(), X, y)
            except ValueError as error:
                print(str(error).split()[-1])
    """)
    )
    assert said == "1\n22\n"


def test_a_model_that_cannot_be_sent_gets_an_incomplete_answer():
    guess = estimate(Doing(word for word in "a generator"), X, y)
    assert not guess.complete and "cannot be sent" in guess.warnings[0]


@pytest.mark.parametrize(
    ("model", "form", "copies"),
    [
        ("SVC", "X", 0.6),
        ("forest", "X", 0.75),
        ("forest", "pd.DataFrame(X)", 0.75),
        ("logreg", "X[:, 1:]", 1.5),
    ],
)
@pytest.mark.slow
def test_no_second_copy_unless_all_rows_are_needed_and_then_one(model, form, copies):
    said = run_python(
        script(f"""
        import pandas as pd, psutil
        from fptc_tui.measure.memory import PeakMeter
        from fptc_tui.predict.naming import build_model
        # How far a kernel cache fills depends on the machine's speed.
        params = {{"forest": ["max_depth=1", "max_features=1"], "SVC": ["cache_size=5"]}}
        model = build_model("{model}", params.get("{model}", []))
        estimate(model, X, y)
        X = np.random.default_rng(0).random((200_000, 250))
        data, y = {form}, (X[:, 1] > 0.5).astype(int)
        worker = psutil.Process().children(recursive=True)[-1]
        before, meter = worker.memory_info().rss, PeakMeter()
        assert estimate(model, data, y, budget=8).method == "probe"
        peak = int(open(f"/proc/{{worker.pid}}/status").read().partition("VmHWM:")[2].split()[0]) * 1024
        print((meter.peak() + peak - before) / X.nbytes)
    """)
    )
    assert float(said) < copies
