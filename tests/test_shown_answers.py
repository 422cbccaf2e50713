"""How an answer is shown and exported: its tree, its command, and what an incomplete one may say."""

import csv
import io
import re
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

from fptc_tui.predict.core.basis import Change
from fptc_tui.report.answers import answer_lines
from fptc_tui.report.predictions import bars_table
from fptc_tui.report.time_tree import time_tree
from fptc_tui.report.what_if import WhatIf
from fptc_tui.text import duration
from fptc_tui.ui.app import FptcApp
from tests.driving import screen_text, see, until

SHAPE = "predict", "--rows", "100000", "--features", "20"
SCRIPT = """\
from sklearn import datasets, ensemble, model_selection, pipeline, preprocessing
X, y = datasets.load_digits(return_X_y=True)
steps = pipeline.make_pipeline(preprocessing.StandardScaler(), ensemble.ExtraTreesClassifier(3000))
grid = {"extratreesclassifier__max_depth": [3, 30]}
search = model_selection.GridSearchCV(steps, grid, cv=2).fit(X, y); password = "hunter22"  # [b]*x*
"""


def branch(name, seconds, line=3, parts=(), loop=False):
    return {
        "name": name,
        "seconds": seconds,
        "count": 1,
        "file": "/t.py",
        "line": line,
        "parts": parts,
        "loop": loop,
    }


def test_the_tree_keeps_the_users_lines_and_steps_and_drops_the_librarys_own_calls():
    inside = branch("Pipeline.fit", 7, parts=[branch("forest", 6), branch("scaler", 1)])
    candidate = branch(
        "depth=3", 8, parts=[inside, branch("Scaler.transform", 0.5), branch("Own.predict", 0.5, 9)]
    )
    [top] = time_tree({"seconds": 8, "tree": [candidate]}, {"/t.py:3": "search.fit(X, y)"})
    assert [(depth, each.name, each.place) for depth, each in top.flattened()] == [
        (0, "depth=3", "t.py:3"),
        (1, "forest", ""),
        (1, "scaler", ""),
        (1, "Own.predict", "t.py:9"),
    ]
    assert (top.source, top.parts[0].share) == ("search.fit(X, y)", 0.75)


def test_an_incomplete_answer_shows_only_its_lower_bound_and_stays_off_the_axis(cli, store):
    cli(*SHAPE, "--model", "forest")
    [whole] = store.answers.latest(1)
    told = whole.document | {
        "complete": False,
        "low": 5000.0,
        "seconds": 7777.0,
        "high": 9999.0,
        "peak_bytes": 0,
    }
    told["blocked"] = [{"what": "a signal", "file": "/t.py", "line": None, "harmless": False}]
    store.answers.add(partial := replace(whole, id="a" * 12, at=whole.at + 1, document=told))
    both, alone = (
        bars_table([(each, each.document) for each in rows], {}, 20) for rows in ([partial, whole], [whole])
    )
    assert both.columns == alone.columns and both.rows[0][1] == f"over {duration(5000)}"
    shown = ["\n".join(answer_lines(told)), str(both.rows)]
    shown += [
        cli("report", "--about", "predictions", "--format", each).out for each in ("markdown", "csv", "latex")
    ]
    shown.append(cli("report", "--answer", "aaa").out)
    assert not [text for text in shown if re.search(f"7,?777|9,?999|{duration(7777)}|:None| 0 B", text)]


def test_a_what_if_has_the_command_that_gives_its_figures(cli, store):
    cli(
        *SHAPE,
        "--model",
        "forest",
        "--model=logreg",
        "--param",
        "n_estimators=50",
        "--cores=1",
        "--deadline",
        "1h",
    )
    forest = next(each for each in store.answers.latest(2) if each.document["model"] == "forest")
    asked = WhatIf(forest, Change(rows=200_000, rounds=70, cores=4), 90)
    again = cli(*shlex.split(asked.command())[1:], "--json").json
    assert (again["model"], again["rows"], again["deadline_seconds"]) == ("forest", 200_000, 90)
    assert "answers" not in again and again["seconds"] == pytest.approx(asked.document()["seconds"], rel=0.2)


@pytest.mark.slow
async def test_a_new_try_replaces_a_failed_one_and_its_tree_folds_and_is_exported(cli, store):
    Path("train.py").write_text("1 / 0")
    cli("predict", "--script", "train.py", "--trust")
    Path("train.py").write_text(SCRIPT)
    told = cli("predict", "--script", "train.py", "--trust", "--budget", "100s", "--json").json
    Path("train.py").write_text("# changed since\n" * 9)
    assert [each.id for each in store.answers.latest(9)] == [told["id"]]
    async with FptcApp(store).run_test(size=(160, 50)) as pilot:
        await pilot.press("1")
        await see(pilot, "train.py:5  GridSearchCV.fit  search = model_selection")
        assert "max_depth=30" in screen_text(pilot.app) and "Pipeline.fit" not in screen_text(pilot.app)
        await pilot.press("f", "space")
        await until(pilot, lambda: "max_depth=30" not in screen_text(pilot.app))
        await pilot.press("x")
        await see(pilot, "This answer")
        await pilot.press("t")
        await see(pilot, "Exported")
    ticket = Path(f"fptc-answer-{told['id'][:6]}.md").read_text()
    assert ticket == cli("report", "--about", "predictions", "--answer", told["id"][:4]).out
    assert all(text in ticket for text in ("fptc-tui predict --script train.py", "cores", r"\[b\]\*x\*"))
    rows = list(csv.DictReader(io.StringIO(cli("report", "--answer", "last", "--format", "csv").out)))
    assert rows[0]["line"] == "train.py:5" and "hunter22" not in ticket + str(rows)
    assert cli("report", "--answer", "zzz").status == 2


@pytest.mark.slow
async def test_a_solvers_rounds_are_called_iterations(cli, store):
    cli("predict", "sklearn:digits", "--model", "logreg")
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1")
        await see(pilot, "Iterations")
        assert "Trees" not in screen_text(pilot.app)
