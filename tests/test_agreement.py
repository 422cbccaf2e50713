"""The command line, the app and Python give the same answer, warnings and sbatch lines."""

import re

import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from fptc_tui import estimate
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.basis import Change
from fptc_tui.report.what_if import WhatIf
from fptc_tui.study.run_state import RunState
from fptc_tui.ui.app import FptcApp
from tests.driving import screen_text, see
from tests.helpers import made_up_results

X, y = load_wine(return_X_y=True)
WORDS = "sklearn:wine", "--model=RandomForestClassifier", "--param=n_jobs=3", "--method=model"


async def in_the_app(store, words):
    """Ask there, and return the answer that it keeps with the sbatch lines that it shows."""
    async with FptcApp(store).run_test(size=(160, 50)) as pilot:
        await see(pilot, "Time my training")
        pilot.app.predict(list(words))
        await see(pilot, "Method: ")
        await pilot.press("b")
        await see(pilot, "#SBATCH --mem")
        shown = re.findall(r"#SBATCH (\S+)", screen_text(pilot.app))
    return store.answers.latest(1)[0], shown


def options_in(lines):
    return [line.removeprefix("#SBATCH ") for line in lines.splitlines()]


async def test_on_this_machine(store, cli):
    store.merge(made_up_results(this_host()))  # so that no timing has a part in the answer
    words = *WORDS, "--cores=8"
    kept, shown = await in_the_app(store, words)
    typed, lines = cli("predict", *words, "--json").json, cli("predict", *words, "--format=sbatch").out
    guess = estimate(RandomForestClassifier(n_jobs=3), X, y, method="model", cores=8)
    again = WhatIf(kept, Change(cores=8)).document()
    for key in ("seconds", "low", "high", "cores"):
        assert (
            typed[key]
            == kept.document[key]
            == pytest.approx(again[key])
            == pytest.approx(getattr(guess, key))
        )
    assert (
        typed["warning_codes"]
        == kept.document["warning_codes"]
        == again["warning_codes"]
        == guess.warning_codes
    )
    assert typed["warnings"] == kept.document["warnings"] == guess.warnings
    assert "idle-cores" in typed["warning_codes"] and "other" not in typed["warning_codes"]
    assert options_in(lines) == options_in(guess.sbatch()) == shown


def test_of_a_running_study(store, cli):
    (state := RunState(store)).path.mkdir(parents=True)
    with state.claim():
        typed = cli("predict", "sklearn:wine", "--model=forest", "--json").json
        guess = estimate(RandomForestClassifier(), X, y)
    assert typed["warning_codes"][-1] == guess.warning_codes[-1] == "machine-busy"


@pytest.mark.slurm
async def test_on_a_partition(cluster, store, cli):
    own = ["--account=lab", "--qos=normal", "--constraint=skind"]
    words = *WORDS, "--param=n_estimators=20000000", "--partition=small"
    kept, shown = await in_the_app(store, [*words, *own])
    lines = options_in(cli("predict", *words, *own, "--format=sbatch").out)
    assert lines[2:] == ["--cpus-per-task=1", "--partition=small", *own]
    assert shown[2:] == lines[2:]  # each ask has a spot check of its own, which moves the limits
    guess = estimate(RandomForestClassifier(20_000_000, n_jobs=3), X, y, method="model", partition="small")
    assert options_in(guess.sbatch())[2:] == lines[2:4]
    codes = kept.document["warning_codes"], WhatIf(kept, Change(rows=178)).document()["warning_codes"]
    assert guess.warning_codes == codes[0] and all(each[-1] == "partition-limit" for each in codes)
