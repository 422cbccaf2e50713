"""`--model module:name`."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from fptc_tui.data.load import load
from tests.helpers import fptc

MODULE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

print("loading")
columns = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
ready = make_pipeline(columns, RandomForestClassifier(class_weight={"kept": 1, "lost": 5}))
number = 5

def pipeline():
    return ready

def broken():
    raise KeyError("no settings")

class NumbersOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        assert isinstance(X, np.ndarray), "it wants an array"
"""
FRAME = pd.DataFrame(
    {
        "id": range(300),
        "shop": [f"Shop {i % 7}" for i in range(300)],
        "price": [None if i == 3 else i / 4 for i in range(300)],
        "label": ["kept", "kept", "lost"] * 100,
    }
)


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mymodels.py").write_text(MODULE)
    Path("shop/models").mkdir(parents=True)
    Path("shop/models/forests.py").write_text(MODULE)
    Path("quits.py").write_text("raise SystemExit(0)")
    FRAME.to_csv("sales.csv", index=False)
    yield
    for name in ("mymodels", "forests", "shop", "shop.models", "shop.models.forests"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_it_is_found_in_the_current_folder_which_stays_as_it_was():
    before = sorted(Path().rglob("*"))
    done = fptc("predict", "sales.csv", "--model", "shop.models.forests:pipeline", "--json", "--no-save")
    answer = json.loads(done.stdout)
    assert (answer["method"], answer["features"], answer["model"]) == (
        "probe",
        3,
        "shop.models.forests:pipeline",
    )
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("name", ["mymodels:ready", "mymodels:pipeline", "shop/models/forests.py:ready"])
def test_it_takes_parameters_grids_and_plans(cli, name):
    words = "sales.csv", "--model", name, "--param", "randomforestclassifier__n_estimators=9", "--json"
    assert (
        len(cli("predict", *words, "--grid", "randomforestclassifier__max_depth=2,3").json["breakdown"]) == 3
    )
    assert cli("plan", *words, "--deadline", "1h").json["rows"] == 300


def test_prepare_gives_it_the_encoded_matrix(cli):
    words = "predict", "sales.csv", "--model", "mymodels:NumbersOnly", "--json"
    assert "wants an array" in cli(*words).err
    assert cli(*words, "--prepare").json["features"] == 8


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mymodels:pipline", "'pipeline'"),
        ("mymodels:number", "no estimator"),
        ("mymodels:broken", "no settings"),
        ("mymodel:pipeline", "No module named 'mymodel'"),
        ("quits:model", "SystemExit"),
        ("mymodels:pipeline()", "MODULE:NAME"),
    ],
)
def test_a_bad_name_is_refused_with_the_cause(cli, name, cause):
    outcome = cli("predict", "sales.csv", "--model", name)
    assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda path: FRAME.to_csv(path, index=False)),
        ("b.csv", lambda path: FRAME.to_csv(path, index=False, sep=";", decimal=",", na_rep="?")),
        ("c.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("d[1]*.parquet", lambda path: FRAME.set_axis([f"row {i}" for i in range(300)]).to_parquet(path)),
    ],
)
def test_the_table_as_read_is_the_same_however_it_was_saved(name, save):
    save(name)
    loaded = load(name, encode=False)
    pd.testing.assert_frame_equal(loaded.X, FRAME.iloc[:, :3], check_dtype=False, check_column_type=False)
    assert loaded.y.tolist() == FRAME["label"].tolist()
