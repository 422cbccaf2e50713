"""Shortlists, kept answers and their report."""

import csv
import io
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from fptc_tui import track
from fptc_tui.data.load import load
from fptc_tui.predict.core.basis import Change
from fptc_tui.report.predictions import interval_bar
from fptc_tui.report.what_if import WhatIf, basis_of
from tests.helpers import model

SHAPE = "predict", "--rows", 50_000, "--features", 30, "--json"


def test_a_shortlist_reads_the_data_once_and_names_those_within_the_deadline(cli, monkeypatch):
    reads, read = [], load
    monkeypatch.setattr("fptc_tui.data.load.load", lambda *given: reads.append(given) or read(*given))
    words = (
        "predict",
        "sklearn:wine",
        "--method",
        "model",
        "--param",
        "n_estimators=10000000",
        "--deadline",
        "5m",
    )
    text = cli(*words, "--model", "SVC", "--model", "forest")
    assert text.status == 3 and "Within the deadline: SVC." in text.out and len(reads) == 1
    assert "SVC has no n_estimators" in text.err
    found = cli(*words, "--model", "forest", "--model", "SVC", "--json")
    assert found.status == 0 and found.json["model"] == "SVC"
    assert [each["meets_deadline"] for each in found.json["answers"]] == [False, True]
    assert "no parameter 'n_estimators'" in cli(*words, "--model", "SVC", "--model", "logreg").err


def test_answers_about_one_model_are_told_apart_by_their_settings(cli):
    asked = "predict", "sklearn:wine", "--method", "model", "--model", "forest"
    cli(*asked, "--model", "SVC", "--param", "n_estimators=7", "--rows", 5000)
    cli(*asked, "--grid", "max_depth=2,3")
    report = cli("report", "--about", "predictions", "--format", "csv").out
    for title in ("forest (n_estimators=7, 5,000 rows)", "SVC (5,000 rows)", "forest (search)"):
        assert f"{title} on sklearn:wine" in report


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (Change(cores=16), ["--cores", 16]),
        (Change(rounds=800), ["--param", "n_estimators=800"]),
    ],
)
def test_a_kept_answer_is_repriced_as_the_question_would_be(cli, store, change, words):
    forest = *SHAPE, "--model", "forest", "--param", "n_jobs=-1"
    cli(*forest)
    asked, [kept] = cli(*forest, *words, "--no-save").json, store.answers.latest(5)
    again = WhatIf(kept, change).document()
    assert [again[key] for key in ("seconds", "high", "cores")] == pytest.approx(
        [asked[key] for key in ("seconds", "high", "cores")]
    )


def test_intervals_share_one_logarithmic_axis():
    answer = {"low": 10, "seconds": 100, "high": 1000, "complete": True}
    assert interval_bar(answer, 1, 10**4, 9) == "··━━●━━··"


def test_a_plan_from_a_kept_answer_is_the_most_that_meets_the_deadline(cli, store):
    cli(*SHAPE, "--model", "forest")
    basis = basis_of(store.answers.latest(1)[0])
    rows, trees = basis.most_rows(Change(), 600), basis.most_rounds(Change(), 600)
    assert [basis.estimate(Change(rows=n)).meets(600) for n in (rows, rows + 1)] == [True, False]
    assert [basis.estimate(Change(rounds=n)).meets(600) for n in (trees, trees + 1)] == [True, False]


def test_the_report_sets_answers_beside_their_real_fits_in_every_format(cli, store):
    load_wine(as_frame=True).frame.to_csv(name := "=a|b_[c].csv", index=False)
    cli("predict", name, "--model", "forest", "--model", "SVC", "--method", "model")
    with track(forest := model("forest"), *load_wine(return_X_y=True)):
        forest.fit(*load_wine(return_X_y=True))
    words = "report", "--about", "predictions"
    found = cli(*words, "--json").json
    assert [each["actual"] for each in found["answers"]] == [None, found["fits"][0]["seconds"]]
    assert (
        "| forest on =a\\|b\\_\\[c\\].csv |" in cli(*words).out
        and "of the 1 that were then run" in cli(*words).out
    )
    assert "forest on =a\\textbar{}b\\_{[}c{]}.csv" in cli(*words, "--format", "latex").out
    rows = csv.DictReader(io.StringIO(cli(*words, "--format", "csv").out))
    assert {"Answers", "Tracked fits"} < {row["table"] for row in rows}
    assert cli(*words, "--intercept").status == 2


def test_vectorising_text_is_part_of_the_answer_and_of_a_plan(cli):
    lines = (f"my card number {i} has not arrived yet,{'ab'[i % 2]}" for i in range(300))
    Path("text.csv").write_text("\n".join(["text,target", *lines]))
    found = cli("predict", "text.csv", "--model", "LinearSVC", "--method", "model", "--json")
    parts = {part["name"]: part["seconds"] for part in found.json["breakdown"]}
    assert "Vectorised 'text'" in found.err and parts.keys() == {"TF-IDF of 'text'", "LinearSVC"}
    assert sum(parts.values()) == pytest.approx(found.json["seconds"])
    assert found.json["features"] == load(str(Path("text.csv").absolute())).X.shape[1]
    planned = cli("plan", "text.csv", "--model", "LinearSVC", "--deadline", "1s", "--json").json
    assert planned["high"] <= 1 and planned["rows"]
