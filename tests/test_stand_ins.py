"""What is cheap is real, and a stand-in does not mislead the code that looks at it."""

import dataclasses
import socket
import sqlite3
import statistics
import textwrap
from pathlib import Path

import pytest

from fptc_tui.instrument.stack import is_our_fault
from fptc_tui.predict import rehearsing
from fptc_tui.predict.core.basis import Change
from fptc_tui.predict.core.work import Work
from fptc_tui.report.what_if import WhatIf
from tests.helpers import contents, fptc, needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.slow]
START = """\
import numpy as np
from sklearn import datasets, ensemble
X, y = datasets.make_classification(6000, 12, n_informative=8, random_state=0)
"""


@pytest.fixture
def asked(cli):
    def ask(lines, *words, start=START):
        Path("train.py").write_text(start + textwrap.dedent(lines).lstrip("\n"))
        before = contents()
        answer = cli("predict", "--script", "train.py", "--json", "--no-save", *words).json
        assert contents() == before
        return answer

    return ask


@pytest.fixture
def no_time_to_run(monkeypatch):
    """Only what is cheap is real."""
    monkeypatch.setattr(rehearsing, "WHOLE_SECONDS", 1e-6)


def seconds_of(tree, name):
    return sum(each["seconds"] if name in each["name"] else seconds_of(each["parts"], name) for each in tree)


def test_a_short_script_is_simply_run_with_its_real_scores_and_its_own_imports(asked, whole_runs):
    answer = asked(
        """
        import sys
        assert "numpy" not in sys.modules
        from sklearn import datasets, model_selection, svm
        X, y = datasets.load_iris(return_X_y=True)
        search = model_selection.GridSearchCV(svm.SVC(), {"C": [1e-4, 1]}).fit(X, y)
        assert search.best_params_ == {"C": 1} and len(set(search.cv_results_["split0_test_score"])) == 2
        if search.best_score_ > 0.999:
            svm.SVC().fit(X, y)
        """,
        start="",
    )
    assert answer["complete"] and answer["warning_codes"] == ["measured"]
    assert 8 not in [each["line"] for each in answer["tree"]]


def test_a_fit_that_only_looks_cheap_is_ended_and_gets_a_stand_in(asked, no_time_to_run):
    answer = asked("""
        import time
        from sklearn import linear_model
        class Slow(linear_model.Ridge):
            has_run = False
            def fit(self, X, y):
                self.rows_ = len(X)
                for _ in range(60_000 * (len(X) == 6000 and not Slow.has_run)):
                    Slow.has_run = True
                    time.sleep(0.01)
                return super().fit(X, y)
        assert len(ensemble.RandomForestClassifier(2, max_depth=1).fit(X, y).estimators_samples_[0]) == 6000
        assert Slow().fit(X[:, :1], y).rows_ < 6000 and Slow.has_run
    """)
    assert answer["complete"] and seconds_of(answer["tree"], "Slow.fit")


def test_a_stand_in_has_its_members_rounds_and_curves_and_nothing_of_ours(asked, no_time_to_run):
    answer = asked("""
        import pickle, lightgbm as lgb, xgboost as xgb
        forest = ensemble.RandomForestClassifier(120).fit(X, y)
        assert len(forest.estimators_) == 120 and len(forest.estimators_samples_[0]) < 6000
        assert b"fptc" not in (saved := pickle.dumps(forest))
        pickle.loads(saved).predict(X)
        [tree.predict(X) for tree in forest.estimators_]
        boosted = ensemble.GradientBoostingClassifier(n_estimators=90).fit(X, y)
        assert len(boosted.train_score_) == len(list(boosted.staged_predict(X))) == 90
        model = xgb.XGBClassifier(n_estimators=900, n_jobs=1).fit(X, y, eval_set=[(X, y)], verbose=False)
        assert model.get_booster().num_boosted_rounds() == 900
        assert len(model.evals_result()["validation_0"]["logloss"]) == 900
        curves, rows = {}, xgb.DMatrix(X, y)
        booster = xgb.train({"nthread": 1}, rows, 700, [(rows, "all")], evals_result=curves)
        assert booster.num_boosted_rounds() == len(curves["all"]["rmse"]) == 700
        assert b"fptc" not in pickle.dumps(booster)
        rows, record = lgb.Dataset(X, y), lgb.record_evaluation(curves)
        others = lgb.Dataset(X[:999], y[:999], reference=rows)
        lgb.train({"verbose": -1, "nthread": 1}, rows, 900, [others], callbacks=[record])
        assert len(curves["valid_0"]["l2"]) == 900
    """)
    assert answer["complete"], answer["warnings"]
    by_line = {each["line"]: each["seconds"] for each in answer["tree"] if ".predict" in each["name"]}
    assert by_line[9] == pytest.approx(
        by_line[8]
    )  # all the trees are priced as the forest, and so is its copy


def test_a_guessed_early_stop_stays_a_guess_under_a_studys_time_limit(asked):
    answer = asked("""
        import optuna, xgboost as xgb
        params, rows = {"eta": 1e-8, "booster": "dart", "nthread": 1}, xgb.DMatrix(X[:300], y[:300])
        def objective(trial):
            return len(xgb.cv(params, rows, 300, nfold=2, early_stopping_rounds=20))
        optuna.create_study().optimize(objective, 4, timeout=1e-3)
    """)
    study = seconds_of(answer["tree"], "optimize")
    assert answer["complete"] and answer["low"] < (answer["seconds"] - study / 2) / 1.4


def test_a_workers_initializer_runs_before_its_tasks(asked):
    joblib = pytest.importorskip("joblib", "1.5")
    assert joblib and asked("""
        from joblib import Parallel, delayed
        shared = {}
        Parallel(2, initializer=shared.update, initargs=({"a": 1},))([delayed(lambda: shared["a"])()])
    """, start="")["complete"]  # fmt: skip


def test_more_data_lengthens_loading_and_fits_but_no_import_nor_wait(cli, store):
    lines = "import time\ntime.sleep(0.4)\nend = time.process_time() + 0.4\n"
    lines += "while time.process_time() < end: X.sum()\n"
    Path("train.py").write_text(f"{START}{lines}ensemble.RandomForestClassifier(900).fit(X, y)")
    asked = cli("predict", "--script", "train.py", "--scale", "10", "--json").json
    [kept] = store.answers.latest(1)
    again, plain = (WhatIf(kept, Change(scale=scale)).document() for scale in (10, 1))
    assert (asked["scale"], plain["scale"]) == (10, 1) and again["seconds"] == pytest.approx(asked["seconds"])
    grown = {
        name: seconds_of(asked["tree"], name) / seconds_of(plain["tree"], name)
        for name in ("from sklearn", "time.sleep", "while", "RandomForestClassifier.fit")
    }
    assert [round(grown[name]) for name in ("from sklearn", "time.sleep")] == [1, 1] and 8 < grown[
        "while"
    ] < 10.1
    assert 7 < grown["RandomForestClassifier.fit"] < 30 and asked["peak_bytes"] < 9 * plain["peak_bytes"]


def test_long_loading_gives_a_lower_bound_and_a_budget_to_try(cli):
    Path("train.py").write_text("import time\ntime.sleep(600)")
    said = cli("predict", "--script", "train.py", "--budget", "3s")
    assert "but at least" in said.out and "still loading" in said.err and "--budget 2m" in said.err


def test_the_works_fields_keep_their_positions():
    assert Work(8, 1.5, 2, 10).with_rounds(20).seconds == 14


@pytest.mark.heavy
def test_a_set_number_of_steps_stays_on_more_data_and_tensorboard_leaves_no_run(asked):
    pytest.importorskip("tensorboard")
    answer = asked(
        """
        import torch
        from torch.utils.tensorboard import SummaryWriter
        X, net, board = torch.randn(6400, 8), torch.nn.Linear(8, 1), SummaryWriter()
        for step in range(100_000):
            (loss := net(X[torch.randint(len(X), (64,))]).sum()).backward()
            board.add_scalar("loss", loss.item(), step)
        for epoch in range(1000):
            for batch in X.split(64):
                (loss := net(batch).sum()).backward()
                board.add_scalar("loss", loss.item(), step)
        assert loss.item() < -1e30
        """,
        "--scale=1000",
        start="",
    )
    assert answer["complete"] and any("tfevents" in each for each in answer["writes"])
    assert seconds_of(answer["tree"], "epoch") > 20 * seconds_of(answer["tree"], "step")
    assert answer["high"] > 1.3 * answer["seconds"]  # the steps may grow too


@pytest.mark.heavy
def test_shap_is_priced_on_trees_of_the_real_size(asked):
    pytest.importorskip("shap")
    answer = asked("""
        import shap
        for trees, depth in ((100, 2), (100, 12), (1000, 12)):
            forest = ensemble.RandomForestClassifier(trees, max_depth=depth).fit(X, y)
            if depth == 2: assert shap.TreeExplainer(forest)(X).shape[:2] == X.shape
            elif trees == 100: shap.TreeExplainer(forest).shap_values(X)
            else: shap.Explainer(forest)(X)
        assert len(shap.KernelExplainer(forest.predict, X[:5]).shap_values(X, silent=True)) == len(X)
    """)
    shallow, deep, many = (
        next(
            each["seconds"]
            for each in answer["tree"]
            if each["line"] == line and "Explainer." in each["name"]
        )
        for line in (7, 8, 9)
    )
    assert (
        answer["complete"]
        and 20 * shallow < deep < many / 3
        and seconds_of(answer["tree"], "Kernel") > deep / 9
    )


@pytest.mark.heavy
def test_mlflow_autologs_to_the_end_and_a_server_hears_nothing_even_while_loading(asked, monkeypatch):
    pytest.importorskip("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        answer = asked(
            """
            import mlflow, os
            ensemble.RandomForestClassifier()
            mlflow.set_experiment("nightly"), mlflow.sklearn.autolog(log_models=False)
            with mlflow.start_run() as run:
                model = ensemble.RandomForestClassifier(700).fit(X, y)
                mlflow.sklearn.log_model(model, "m", pip_requirements=[], serialization_format="pickle")
            assert mlflow.get_run(run.info.run_id).data.params["n_estimators"] == "700"
            assert os.environ["WANDB_MODE"] == "offline"
            """,
            "--allow-loading",
        )
        with pytest.raises(BlockingIOError):
            server.accept()
    assert answer["complete"] and answer["warning_codes"] == ["tracker-offline"], answer["warnings"]
    assert seconds_of(answer["tree"], "RandomForestClassifier.predict")  # of autologging, beside the fit


@pytest.mark.heavy
def test_autologging_under_watch_logs_a_class_that_was_used_before_it(cli):
    pytest.importorskip("mlflow")
    Path("train.py").write_text(
        f"{START}import mlflow\nmodel = ensemble.GradientBoostingRegressor(n_estimators=7)\n"
        "mlflow.sklearn.autolog(log_models=False)\nmodel.fit(X, y)"
    )
    assert fptc("watch", "--no-rehearsal", "train.py").returncode == 0
    logged = sqlite3.connect("mlflow.db").execute("SELECT value FROM params WHERE key = 'n_estimators'")
    assert logged.fetchall() == [("7",)]
    assert "train.py:7 GradientBoostingRegressor.fit" in str(cli("jobs", "--json").json)


@pytest.mark.parametrize("slip", ["dataclasses.replace(point, z=1)", "Point()", "statistics.median([])"])
def test_a_slip_of_ours_inside_the_standard_library_is_still_ours(slip):
    point = dataclasses.make_dataclass("Point", ["x"])
    names = {"dataclasses": dataclasses, "statistics": statistics, "Point": point, "point": point(1)}
    for file, is_ours in ((rehearsing.__file__, True), ("train.py", False)):
        with pytest.raises((TypeError, ValueError)) as raised:
            exec(compile(slip, file, "exec"), names)
        assert is_our_fault(raised.value) == is_ours
