"""A rehearsed script harms nothing, and its answer says how far it got."""

import socket
import sqlite3
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fptc_tui.predict import rehearsing
from fptc_tui.predict.rehearsal.conditions import doubts
from tests.helpers import ROOT, run_python
from tests.test_confinement import NO_LANDLOCK, contents, needs_wall

START = """\
import os, subprocess, sys, time
from sklearn import datasets, ensemble
X, y = datasets.load_digits(return_X_y=True)
model = ensemble.RandomForestClassifier(30).fit(X, y)
"""
OLD = "model.joblib", "booster.txt", "booster.json", "table.parquet", "stale.txt"


@pytest.fixture
def rehearsed(cli):
    """Gives the JSON for the lines that follow START, once it has checked that every file is as it was."""
    for name in OLD:
        Path(name).write_text("last night's")
    with sqlite3.connect("runs.db") as database:
        database.executescript("CREATE TABLE runs (score); INSERT INTO runs VALUES (1)")

    def run(lines, *words):
        Path("train.py").write_text(START + textwrap.dedent(lines).lstrip("\n"))
        before = contents()
        outcome = cli("predict", "--script", "train.py", "--json", "--no-save", *words)
        assert contents() == before
        return outcome.json

    return run


@needs_wall
def test_the_usual_ways_of_saving_run_to_the_end_and_are_listed(rehearsed):
    with Path("stale.txt").open("wb") as too_large_to_copy:
        too_large_to_copy.truncate(70_000_000)
    answer = rehearsed(
        """
        import joblib, lightgbm, pandas, polars, sqlite3, xgboost
        assert sys.argv[1:] == ["--json", "a b"] and __name__ == "__main__"
        os.chdir(os.path.dirname(__file__))
        joblib.dump(model, "model.joblib")
        joblib.load("model.joblib").predict(X)
        lightgbm.LGBMClassifier(n_jobs=1).fit(X, y > 4).booster_.save_model("booster.txt")
        lightgbm.Booster(model_file="booster.txt")
        xgboost.XGBRegressor(n_jobs=1).fit(X, y).save_model(os.path.abspath("booster.json"))
        pandas.DataFrame({"y": y}).to_parquet("table.parquet")
        assert len(pandas.read_parquet("table.parquet")) == len(y)
        os.makedirs("new/folder")
        polars.read_parquet("table.parquet").write_csv("new/folder/table.csv")
        with sqlite3.connect("runs.db") as database:
            database.execute("INSERT INTO runs VALUES (2)")
            assert len(database.execute("SELECT * FROM runs").fetchall()) == 2
        os.rename("stale.txt", "aside"), os.remove("aside")
        time.sleep(0.5)
        sys.exit(0)
        """,
        *("--deadline", "1h", "--", "--json", "a b"),
    )
    assert answer["complete"] and answer["meets_deadline"] and answer["stopped"] is None, answer["warnings"]
    assert answer["writes"] == sorted(
        str(Path(name).absolute()) for name in (*OLD, "runs.db", "new/folder/table.csv")
    )
    lines = {branch["line"]: branch for branch in answer["tree"]}
    assert lines[4]["name"] == "RandomForestClassifier.fit" and lines[9]["name"].endswith(".predict")
    assert lines[21]["name"] == "time.sleep(0.5)" and answer["peak_bytes"] > 50e6


@needs_wall
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("subprocess.run(['cp', 'train.py', 'model.joblib'], check=True)", "CalledProcessError"),
        ("__import__('posix').remove('model.joblib')", "scratch folder"),
        ("assert model.score(X, y) > 0.99", "stand-ins"),
        ("if model.score(X, y) > 0.99:\n    model.fit(X, y)", "did not run"),
        ("input()", "waits for input"),
        ("__import__('argparse').ArgumentParser().error('no --data')", "no --data"),
        ("os.abort()", "SIGABRT"),
    ],
)
def test_a_script_that_stops_early_is_priced_so_far_and_meets_no_deadline(rehearsed, line, reason):
    answer = rehearsed(line, "--deadline", "10h")
    assert not answer["complete"] and not answer["meets_deadline"] and reason in answer["stopped"]["reason"]
    assert "RandomForestClassifier.fit" in [branch["name"] for branch in answer["tree"]]
    assert reason == "SIGABRT" or answer["stopped"]["line"] == 5 + line.count("\n")


@needs_wall
@pytest.mark.parametrize(
    "endless",
    ["while True: model.fit(X, y)", "while True:\n  try: time.sleep(9)\n  except: pass"],
    ids=["fits", "deaf"],
)
def test_an_endless_script_ends_at_the_default_limit(rehearsed, warm, monkeypatch, endless):
    monkeypatch.setattr(rehearsing, "REHEARSAL_LIMIT_SECONDS", 3)
    answer = rehearsed(endless)
    assert not answer["complete"] and "time limit" in answer["warnings"][0] and answer["stopped"]["line"] >= 5


@needs_wall
def test_tcp_is_denied_unless_it_is_allowed_and_files_even_then(rehearsed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        lines = f"__import__('socket').create_connection({server.getsockname()}); os.system('rm stale.txt')"
        assert "network" in rehearsed(lines)["stopped"]["reason"]
        with pytest.raises(BlockingIOError):
            server.accept()
        assert rehearsed(lines, "--allow-network")["complete"]
        server.accept()[0].close()


def test_without_landlock_code_is_refused_unless_it_is_trusted():
    Path("train.py").write_text(START + "open('model.bin', 'w')")
    said = run_python(
        NO_LANDLOCK
        + """
from fptc_tui import cli, rehearse
for ask in (lambda: rehearse(dict), lambda: cli.cli(["predict", "--script=train.py"], standalone_mode=False)):
    try:
        ask()
    except ValueError as error:
        print("Landlock" in str(error), str(error).split()[-1])
cli.cli(["predict", "--script=train.py", "--trust"])
"""
    )
    assert said.startswith("True trust=True.\nTrue --trust.\nAbout ") and said.endswith("  model.bin\n")
    assert not Path("model.bin").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--script absent.py", "no script"),
        ("--script .", "no script"),
        ("--script notes.ipynb", "nbconvert"),
        ("--script broken.py", "line 2"),
        ("--script broken.py --model forest", "--model does not go with"),
        ("--script broken.py --rows 5", "after `--`"),
        ("sklearn:iris --model forest --trust", "is for --script"),
        ("sklearn:iris", "Missing option"),
        ("sklearn:iris sklearn:wine --model forest", "extra argument"),
    ],
)
def test_bad_questions_name_the_cause(cli, words, cause):
    Path("broken.py").write_text("\nprint 5")
    outcome = cli("predict", *words.split())
    assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("if score > best:\n    final.fit()", [(3, True)]),
        ("if score < 0.9:\n    sys.exit()\nfinal.fit()", [(4, True)]),
        ("def refit():\n    final.fit()\nif score >= best:\n    refit()", [(5, True)]),
        ("while score < goal:\n    model.fit()  # ran", [(2, False)]),
        ("for n in sizes:\n    model.fit()  # ran\n    if score < best:\n        break", [(2, False)]),
        ("for n in sizes:\n    model.fit()  # ran\n    if score > best:\n        best = score", []),
        ("if rate > 0.5:\n    exit()\nmodel.fit()  # ran\nif args.tune:\n    search.fit()", []),
        ("if args.tune:\n    search.fit()", []),
        ("if len(rows) > limit or args.trials > 0:\n    search.fit()", []),
        ("def unused():\n    if score > best:\n        final.fit()", []),
    ],
)
def test_training_behind_a_comparison_is_doubted(source, found):
    (path := Path("train.py").absolute()).write_text(text := "model.fit()  # ran\n" + source)
    ran = {(str(path), n) for n, line in enumerate(text.splitlines(), 1) if line.endswith("# ran")}
    assert [(doubt.place[1], doubt.skipped) for doubt in doubts(ran)] == found


@needs_wall
def test_the_example_is_priced_and_last_nights_model_stays(cli):
    random, rows = np.random.default_rng(0), 2000
    words = {name: random.choice(list("abcd"), rows) for name in ("carrier", "origin", "dest", "tailnum")}
    numbers = {"distance": random.random(rows), "target": random.integers(2, size=rows)}
    pd.DataFrame(words | numbers | {"time_hour": "2013-01-01T10:00:00Z"}).to_csv("flights.csv", index=False)
    Path("models").mkdir()
    Path("models/delays.joblib").write_text("last night's")
    said = cli("predict", "--script", ROOT / "examples" / "train_flights.py", "--", "flights.csv").out
    assert (
        said.startswith("About ") and "25 × LGBMClassifier.fit" in said and "  models/delays.joblib" in said
    )
    assert Path("models/delays.joblib").read_text() == "last night's"
