"""Each screen's text at both sizes. After a deliberate change, run with -n0 --snapshot-update."""

import json
import shutil
import time
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from fptc_store.jobs import Job, StepLine
from fptc_tui.analysis.constants import FITTED
from fptc_tui.measure import host, limits
from fptc_tui.report.exchange import import_host
from fptc_tui.study import control, requests
from fptc_tui.study.run_state import QueuedRun, RunProgress, RunState
from fptc_tui.ui.app import FptcApp
from fptc_tui.ui.core import Core
from tests.driving import screen_text, see, until
from tests.helpers import FIXTURES, made_up_results, other_host

EXPORT = FIXTURES / "format-1" / "export.json"
# Each step is a key, or else some text to wait for.
EMPTY = {
    "welcome": ["Quick start: calibrate"],
    "first-question": ["n", "Enter times"],
    "run-empty": ["6", "has not run"],
    "results-empty": ["7", "No results yet"],
    "figures-empty": ["8", "Figures appear"],
    "predict-empty": ["1", "Press n"],
    "history-empty": ["3", "No fits"],
    "runs-empty": ["9", "No runs yet"],
    "jobs-empty": ["2", "No jobs yet"],
    "help": ["?", "Everywhere"],
    "calibrate-form": ["c", "96 fits"],
    "evaluate-form": ["e", "label 'target'"],
    "predict-form": ["1", "Press n", "n", "Name the data"],
}
FILLED = {
    "resume-offer": ["Unfinished work"],
    "home": ["l", "0", "Latest answers"],
    "run": ["l", "Press p to resume"],
    "slopes": ["l", "7", "median ω"],
    "anova": ["l", "7", "median ω", "]", "verdict"],
    "errors": ["l", "7", "median ω", "]", "]", "]", "MAPE %"],
    "methods": ["l", "7", "median ω", "[", "[", "Those with the true Q"],
    "timings": ["l", "7", "median ω", "\n", "CPU s"],
    "anova-explorer": ["l", "7", "median ω", "a", "Rounds"],
    "figures": ["l", "8", "1 of ", "]", "2 of "],
    "predict": ["l", "1", "Method: probe"],
    "predict-graph": ["l", "1", "Method: probe", "g", "As the data grows"],
    "summary": ["l", "7", "median ω", "m", "What the study shows"],
    "history": ["l", "3", "nightly"],
    "runs": ["l", "9", "quick preset"],
    "delete": ["l", "9", "quick preset", "d", "Delete this run?"],
    "jobs": ["l", "2", "exit status"],
    "host": ["l", "5", "node-7"],
    "compare": ["l", "5", "node-7", "↓", "\n", "B/A"],
}


class Text(SingleFileSnapshotExtension):
    file_extension = _file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture(autouse=True)
def steady_machine(monkeypatch):
    """The host, the clock's zone and the subprocesses' answers are those of the fixture's machine."""
    recorded = json.loads(EXPORT.read_text())["results"]["host"]
    answers = json.loads((FIXTURES / "answers.json").read_text())

    async def answer(core, name, *words, folder=None):
        return answers[name]

    monkeypatch.setattr(host, "_parts", lambda: recorded["parts"])
    monkeypatch.setattr(host.platform, "node", lambda: recorded["label"])
    monkeypatch.setattr(limits, "load", lambda: 0.1)
    monkeypatch.setattr(time, "localtime", time.gmtime)
    monkeypatch.setattr(Core, "json", answer)
    monkeypatch.setattr(FITTED, "scale", {})
    monkeypatch.setattr(FITTED, "columns", (0, 0, 0))


def furnish(store):
    import_host(store, Path(EXPORT))
    store.merge(made_up_results(other_host(), pace=2))
    shutil.copytree(FIXTURES / "format-1" / "answers", store.path / "answers")
    steps = [StepLine(0, "done", "train.py:9 cross_val_score", 47.0), StepLine(0, "done", "[b]", 2.0)]
    store.registry.claim("a" * 12).close()
    store.registry.end(Job("a" * 12, "train.py", "node", 7, 0, 50, "failed", 50, steps=steps, exit_status=1))
    run_state, request = RunState(store), requests.calibration("quick", rounds=5)
    with run_state.editing() as entries:
        entries += [QueuedRun(request), QueuedRun(requests.evaluation())]
    progress = control.opening_progress(request, 1)
    progress.fingerprint = host.this_host().fingerprint
    progress.run_ids = [run.id for run in store.calibrations(progress.fingerprint)]
    progress.log, progress.eta_seconds = (
        ["09:00 Round 3 of 5 is done.", "09:00 Paused at 96 of 160 fits."],
        36,
    )
    run_state.publish(progress)
    run_state.publish(RunProgress("evaluate", "evaluation of logreg and forest on 4 datasets", 24, 24))


@pytest.mark.parametrize(
    "size", [(80, 24), pytest.param((160, 50), marks=pytest.mark.slow)], ids=["80x24", "160x50"]
)
@pytest.mark.parametrize("name", [*EMPTY, *(pytest.param(each, marks=pytest.mark.slow) for each in FILLED)])
async def test_screen(store, snapshot, name, size):
    app = FptcApp(store)
    if name in FILLED:
        furnish(store)
        app = FptcApp(store)
    async with app.run_test(size=size) as pilot:
        await see(pilot, "Unfinished work" if name in FILLED else "Quick start")
        for step in (EMPTY | FILLED)[name]:
            key = {"\n": "enter", "↓": "down"}.get(step, step)
            await (pilot.press(key) if len(step) == 1 else see(pilot, step))
        await until(
            pilot,
            lambda: all(worker.name == "action_delete" or "offer" in worker.name for worker in app.workers),
        )
        await pilot.pause(0.2)
        assert screen_text(app) == snapshot.use_extension(Text)
