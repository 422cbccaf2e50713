"""Trials leave no trace."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import catboost
import joblib
import lightgbm
import polars as pl
import pytest
import xgboost
from py_landlock import LandlockError, get_abi_version
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fptc_tui import estimate
from tests.helpers import ROOT, Doing, report, run_python

X, y = load_breast_cancer(return_X_y=True)
# A seccomp filter answers Landlock's first system call with ENOSYS, as an older kernel does.
NO_LANDLOCK = """
import ctypes, struct
steps = (0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert 0 == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0)
"""


def has_wall():
    try:
        return get_abi_version() >= 4
    except LandlockError:
        return False


needs_wall = pytest.mark.skipif(not has_wall(), reason="this kernel has no Landlock with TCP rules")


def contents():
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in Path().rglob("*")}


def lay_out():
    Path("saved").mkdir()
    for name in ("model.pkl", "log.txt", "model_1.ubj", "old.txt", "lookup.csv"):
        Path("saved", name).write_text("precious\n1\n")


@pytest.fixture
def unchanged():
    lay_out()
    before = contents()
    yield Path("saved").absolute()
    assert contents() == before


def writers(saved):
    """Models that write as they fit, to a folder named both ways."""
    for folder in (str(saved), "saved"):
        checkpoints = xgboost.callback.TrainingCheckPoint(folder, interval=1)
        yield xgboost.XGBClassifier(n_estimators=20, callbacks=[checkpoints])
        yield catboost.CatBoostClassifier(10, train_dir=f"{folder}/training")
        cached = make_pipeline(StandardScaler(), LogisticRegression(), memory=f"{folder}/cache")
        yield GridSearchCV(cached, {"logisticregression__C": [1, 2]}, cv=2)
    yield catboost.CatBoostClassifier(10)
    yield Doing(lambda: housekeeping(saved))


def housekeeping(saved):
    """What a training script does with its files, each step checked as it would see it."""
    joblib.dump([1, 2], saved / "model.tmp")
    os.replace(saved / "model.tmp", saved / "model.pkl")  # noqa: PTH105
    assert joblib.load("saved/model.pkl") == [1, 2] and not (saved / "model.tmp").exists()
    with (saved / "log.txt").open("a") as log:
        log.write("more")
    assert Path("saved/log.txt").read_text().startswith("precious\n1\nmore")
    (saved / "old.txt").unlink(missing_ok=True)
    (saved / "lookup.csv").chmod(0o400)
    (saved / "run" / "1").mkdir(parents=True)
    shutil.copy2(saved / "model_1.ubj", saved / "run" / "1")
    assert {path.name for path in saved.iterdir()} == {
        "model.pkl",
        "log.txt",
        "model_1.ubj",
        "lookup.csv",
        "run",
    }
    shutil.rmtree(saved / "run")
    with pytest.raises(FileExistsError):
        saved.mkdir()
    with pytest.raises(FileNotFoundError):
        (saved / "absent" / "file").write_text("")


def test_models_that_write_are_probed_and_leave_nothing(unchanged):
    for model in writers(unchanged):
        guess = estimate(model, X, y)
        assert (guess.method, guess.complete) == ("probe", True), guess.warnings


def test_a_folder_that_a_trial_removes_stays(unchanged):
    def clear():
        shutil.rmtree(unchanged, ignore_errors=True)
        assert not unchanged.exists()

    assert estimate(Doing(clear), X, y).complete


def test_without_landlock_trials_run_with_no_callbacks_or_cache(unchanged, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    said = run_python(
        NO_LANDLOCK
        + """
from tests.test_confinement import *
assert not has_wall()
guesses = [estimate(model, X, y) for model in writers(Path("saved").absolute())]
guesses.append(estimate(lightgbm.LGBMClassifier(), X, y, fit_params={"callbacks": [lambda _: os.abort()]}))
print({(guess.method, guess.complete) for guess in guesses})
print([int("without the model's callbacks" in str(guess.warnings)) for guess in guesses])
"""
    )
    assert said == "{('probe', True)}\n[1, 0, 1, 1, 0, 1, 0, 0, 1]\n"


@needs_wall
def test_the_wall_stops_native_writes_and_children_and_the_answer_says_so(unchanged):
    for deed in (
        lambda: (
            lightgbm.LGBMClassifier(n_estimators=1).fit(X, y).booster_.save_model(unchanged / "model.pkl")
        ),
        lambda: sqlite3.connect(unchanged / "runs.db").execute("CREATE TABLE runs (score)"),
        lambda: pl.DataFrame(X).write_parquet(unchanged / "lookup.csv"),
        lambda: subprocess.run(["rm", "-f", unchanged / "old.txt"], check=True),
    ):
        guess = estimate(Doing(deed), X[:40], y[:40])
        assert not guess.complete and "scratch folder" in guess.warnings[0]


@needs_wall
def test_the_wall_stops_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        assert not estimate(Doing(lambda: socket.create_connection(address)), X, y).complete
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_wall
def test_inside_the_wall_callbacks_run_files_are_read_and_workers_start(unchanged, reports):
    counting = {"callbacks": [lambda step: report(step.iteration)]}
    estimate(lightgbm.LGBMClassifier(n_estimators=5), X, y, fit_params=counting)
    assert 0 in reports()
    for deed in (
        lambda: pl.read_csv("saved/lookup.csv"),
        lambda: subprocess.run([sys.executable, "-c", "open('new.txt', 'w')"], check=True),
        lambda: joblib.Parallel(2, backend="loky")(joblib.delayed(abs)(i) for i in range(2)),
    ):
        assert estimate(Doing(deed), X[:40], y[:40]).complete
    with pytest.raises(ValueError, match=r"would fail.*absent\.csv"):
        estimate(Doing(lambda: Path("absent.csv").read_text()), X, y)
