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
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fptc_tui import estimate
from tests.helpers import Doing, contents, needs_sandbox, on_machines, report, run_python

X, y = load_breast_cancer(return_X_y=True)
OTHERS = "container", "seccomp-alone", "landlock-alone", "bare"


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


@on_machines(lambda machine: not machine.unprivileged and machine.kernel in OTHERS, ["container", "bare"])
@pytest.mark.slow
def test_on_other_machines_too_and_with_no_callbacks_or_cache_if_the_sandbox_is_partial(machine, unchanged):
    said = run_python(
        """
        from tests.test_confinement import *
        guesses = [estimate(model, X, y) for model in writers(Path("saved").absolute())]
        print({(guess.method, guess.complete) for guess in guesses})
        print([int("without the model's callbacks" in str(guess.warnings)) for guess in guesses])
        """,
        machine,
    )
    careful = [0] * 8 if machine.is_whole else [1, 0, 1, 1, 0, 1, 0, 0]
    assert said == f"{{('probe', True)}}\n{careful}\n"


@needs_sandbox
def test_native_writes_and_childrens_go_to_scratch_too(unchanged):
    for deed in (
        lambda: (
            lightgbm.LGBMClassifier(n_estimators=1).fit(X, y).booster_.save_model(unchanged / "model.pkl")
        ),
        lambda: sqlite3.connect(unchanged / "runs.db").execute("CREATE TABLE IF NOT EXISTS runs (score)"),
        lambda: pl.DataFrame(X).write_parquet(unchanged / "lookup.csv"),
        lambda: subprocess.run(["rm", "-f", unchanged / "old.txt"], check=True),
    ):
        assert estimate(Doing(deed), X[:40], y[:40]).complete


@needs_sandbox
def test_a_warm_worker_sees_the_files_as_they_are_now(reports):
    for text in ("first", "second", None):
        Path("new").write_text(text or ""), Path("new").replace("lookup")
        if text is None:
            Path("lookup").unlink()
        estimate(Doing(lambda: report([path.read_text() for path in Path().glob("lookup")])), X, y)
        assert reports()[0] == ([text] if text else [])


@needs_sandbox
def test_a_trial_reaches_no_server_and_the_answer_says_so_even_if_it_swallows_that():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        for deed in (lambda: socket.create_connection(address), lambda: socket.socket().connect_ex(address)):
            guess = estimate(Doing(deed), X, y)
            assert not guess.complete and f"a connection to 127.0.0.1:{address[1]}" in str(guess.warnings)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_sandbox
@pytest.mark.slow
def test_inside_the_sandbox_callbacks_run_files_are_read_and_workers_start(unchanged, reports):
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
