"""Comparisons of scores: which are found, and which way a rehearsal takes them."""

import textwrap
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import compiling
from fptc_tui.predict.rehearsal.scores.gates import Gates
from fptc_tui.predict.rehearsal.scores.other_side import gate_before_unseen_training
from tests.helpers import contents, needs_sandbox

_numbers = count()


class Poor:
    """A model that is as good as a coin, and notes what is fitted."""

    def __init__(self, context):
        self.context, self.fits = context, []

    def fit(self, name="fit"):
        self.context.places()
        self.context.stand_ins += not self.context.is_whole
        self.fits.append(name)
        return self

    def score(self):
        return 0.5

    def predict(self):
        return np.array([0, 1, 0, 1])


def run(source, has_stand_ins=True, **facts):
    context = TraceContext(Machine(1), stand_ins=int(has_stand_ins), predictions=1, **facts)
    if has_stand_ins:
        context.abridge()
    known = {"model": Poor(context), "np": np, "pd": pd, "y": np.array([0, 0, 1, 1])}
    known |= {"mean_squared_error": lambda *_: 9.0, "spearmanr": lambda *_: (0.1, 1)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiling, "_GATES", Gates())
        code = compiling.compile_sampled(textwrap.dedent(source), f"/case{next(_numbers)}.py")
    with context.open():
        exec(code, known)
    return known["model"].fits, context


GOOD = {
    "an if": "if model.score() > 0.9: model.fit('final')",
    "turned round": "if 0.9 <= model.score(): model.fit('final')",
    "a flag": "ok = model.score() > 0.85\nif ok: model.fit('final')",
    "an assertion": "assert round(100 * float(model.score()), 1) >= 90\nmodel.fit('final')",
    "an exit": "import sys\nif model.score() < 0.9: sys.exit(1)\nmodel.fit('final')",
    "a check for leaks": "if model.score() > 0.4: raise ValueError\nmodel.fit('final')",
    "a flag that must hold": "bad = not model.score() < 0.1\nif bad: raise ValueError\nmodel.fit('final')",
    "a tensor's value": "loss = np.float64(9)\nx = loss.item()\nif x < 0.1: model.fit('final')",
    "a range": "assert 0.9 < model.score() <= 1\nmodel.fit('final')",
    "an error": "if np.sqrt(mean_squared_error(y, model.predict())) < 1: model.fit('final')",
    "a negated score": "rmse = -model.score()\nif rmse < -0.9: model.fit('final')",
    "one minus it": "if 1 - model.score() < 0.1: model.fit('final')",
    "accuracy by hand": "if (model.predict() == y).mean() > 0.9: model.fit('final')",
    "an error by hand": "if np.abs(model.predict() - y).mean() < 0.1: model.fit('final')",
    "an unknown metric": "assert spearmanr(y, model.predict())[0] > 0.8\nmodel.fit('final')",
    "a rival": "best = model.score()\nnew = model.score()\nif best < new: model.fit('final')",
    "a filter": "scores = {'final': model.score()}\nmodel.fit(min(k for k, s in scores.items() if s > 0.9))",
    "a table": "t = pd.DataFrame({'a': [model.score()], 'n': ['final']})\nmodel.fit(t[t.a > 0.9].n[0])",
    "functions and records": """
        def measure():
            return "name", {"auc": model.score()}
        def passes(metrics, least):
            return metrics["auc"] >= least
        def main():
            _, found = measure()
            if not passes(found, 0.9):
                return
            model.fit("final")
        main()
    """,
    "a closure": """
        def main():
            score = model.score()
            def save():
                if score > 0.9: model.fit("final")
            save()
        main()
    """,
    "an attribute": """
        class Job:
            def check(self):
                self.results = []
                self.results.append(model.score())
                if np.mean(self.results) > 0.9: model.fit("final")
        Job().check()
    """,
}


@pytest.mark.parametrize("source", GOOD.values(), ids=GOOD)
def test_a_gate_is_passed_as_by_a_good_model_and_is_named(source):
    fits, context = run(source)
    assert fits == ["final"] and any("decides by a score at case" in each for each in context.warnings)
    assert gate_before_unseen_training(context) is None


NO_GATES = {
    "a setting": "rate = 0.1\nmodel.score()\nif rate > 0.5: model.fit()",
    "the data": "model.score()\nif y.mean() > 0.9: model.fit()",
    "a time beside a score": "def f(): return model.score(), 2.0\ns, took = f()\nif took > 9: model.fit()",
    "another key": "m = {'auc': model.score(), 'hours': 0.1}\nif m['hours'] > 1.0: model.fit()",
    "a coin": "if np.float64(0.2).item() > 0.5: print(1 / 0)",
    "a count": "if len([model.score()]) > 3: model.fit()",
    "a threshold on rows": "if (model.predict() / 2 > 0.7).any(): print(1 / 0)",
    "a namesake": "def f(): s = model.score()\ndef g():\n s = 0.1\n if s > 0.5: model.fit()\nf(), g()",
}


@pytest.mark.parametrize("source", NO_GATES.values(), ids=NO_GATES)
def test_any_other_comparison_is_left_alone(source):
    fits, context = run(source)
    assert (fits, context.warnings, context.gates) == ([], {}, {})


@given(st.sampled_from(["<", "<=", ">", ">="]), st.floats(0, 1), st.booleans())
def test_real_scores_are_compared_as_they_are(operator, threshold, is_turned):
    sides = ["model.score()", repr(threshold)][:: -1 if is_turned else 1]
    fits, context = run(f"if {operator.join(sides)}: model.fit()", has_stand_ins=False)
    assert bool(fits) == eval(operator.join(sides).replace("model.score()", "0.5")) and not context.warnings


@pytest.mark.parametrize(
    "test",
    ["model.score() < 0.9", "spearmanr(model.predict())[0] > 0.8", "__import__('json').loads('0.5') > 0.9"],
)
def test_training_on_the_other_side_is_seen_in_a_second_rehearsal(test):
    source = f"model.fit('first')\nif {test}:\n    model.fit('harder')"
    fits, context = run(source)
    assert fits == ["first"] and gate_before_unseen_training(context)[1] == 2
    assert run(source, scores_poorly=True)[0] == ["first", "harder"]


def test_a_patience_counter_runs_to_the_limit_of_its_loop():
    fits, context = run("""
        best, bad = 0, 0
        for size in range(9):
            score = model.fit().score()
            if score > best:
                best, bad = score, 0
            else:
                bad += 1
            if bad >= 2:
                break
    """)
    assert len(fits) == 9 and context.complete and "priced to its limit" in next(iter(context.warnings))


def test_a_loop_that_really_converges_ends_where_it_does():
    source = """
        for step in range(99):
            if mean_squared_error(y, y) / (step + 1) < 1: break
        model.fit(step)
    """
    assert run(source)[0] == [9]


def test_a_search_for_a_good_model_finds_one_in_its_last_turn():
    source = "for size in range(5):\n if model.fit().score() > 0.9: break\nelse: raise ValueError"
    assert len(run(source)[0]) == 5


def test_a_loop_that_only_a_score_ends_does_end_and_is_incomplete():
    fits, context = run("while model.fit().score() < 0.9: model.fit()")
    assert 1 < len(fits) < 9 and not context.complete


@needs_sandbox
@pytest.mark.slow
def test_the_interval_reaches_to_the_training_that_a_poor_model_gets(cli):
    Path("checks.py").write_text("def is_good(model, X, y):\n    return model.score(X, y) > 0.999")
    Path("train.py").write_text(
        "from sklearn import datasets, ensemble\nimport checks\n"
        "X, y = datasets.load_digits(return_X_y=True)\n"
        "model = ensemble.RandomForestClassifier(50).fit(X, y)\n"
        "if checks.is_good(model, X, y):\n    ensemble.RandomForestClassifier(300).fit(X, y)\n"
        "else:\n    ensemble.RandomForestClassifier(20_000).fit(X, y)\n"
    )
    before = contents()
    answer = cli("predict", "--script", "train.py", "--json", "--no-save").json
    assert answer["complete"] and contents() == before and "checks.py:2" in answer["warnings"][0]
    assert {6, 8} & {each["line"] for each in answer["tree"]} == {6}
    assert answer["high"] > 5 * answer["seconds"]
