"""The first screen's three ways, and the Predict tab, at 80×24 with real fits."""

from pathlib import Path

import pytest
from sklearn.datasets import load_diabetes

from fptc_tui.study import requests
from fptc_tui.ui.app import FptcApp
from fptc_tui.ui.core import Core
from tests.driving import fill, screen_text, see, until
from tests.helpers import stored_timings

SCRIPT = """import sys
from sklearn import datasets, ensemble
ensemble.RandomForestClassifier(300).fit(*datasets.load_wine(return_X_y=True))
open(sys.argv[1], 'w')
"""


@pytest.mark.slow
async def test_time_my_training_on_a_file_whose_label_is_a_quantity(store):
    load_diabetes(as_frame=True).frame.to_csv("my [data].csv", index=False)
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "Time my training")
        await pilot.press("enter")
        await see(pilot, "built-in data if empty")
        assert "✗" not in screen_text(pilot.app)
        await pilot.press("tab", "enter")
        await see(pilot, "my [data].csv")
        await pilot.press("enter")
        await see(pilot, "Enter times a few trial fits.")
        await pilot.press("enter")
        await see(pilot, "Method: probe")
        assert "RandomForestRegressor on my" in screen_text(pilot.app)


@pytest.mark.parametrize("keys", ["n", "1n"], ids=["first question", "workbench"])
async def test_a_script_in_the_place_of_data_is_rehearsed(store, keys):
    Path("train.py").write_text(SCRIPT)
    app = FptcApp(store)
    async with app.run_test() as pilot:
        for key, shown in zip(keys, ["Time my training", "Press n"], strict=False):
            await see(pilot, shown)
            await pilot.press(key)
        await fill(pilot, data="run.sh")
        await see(pilot, "is no Python script")
        await fill(pilot, data="train.py", deadline="2m")
        await see(pilot, "Enter rehearses it")
        assert await app.screen.submit() == ["--script=train.py", "--deadline=2m"]


@pytest.mark.slow
async def test_a_script_is_priced_then_watched_and_its_real_time_is_set_beside_the_answer(store):
    Path("[b]train.py").write_text(SCRIPT)
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "Watch my jobs")
        await pilot.press("down", "enter")
        await see(pilot, "No jobs yet")
        await pilot.press("1")
        await see(pilot, "Press n")
        await pilot.press("r")
        await fill(pilot, script="absent.py")
        await see(pilot, "✗ Script: There is no script")
        await fill(pilot, script="[b]train.py", arguments="'[my] model.bin' --json")
        pilot.app.screen.query_one("#trust").focus()
        await pilot.press("right", "enter")
        await see(pilot, "Where the time goes")
        shown = screen_text(pilot.app)
        assert "[b]train.py:3  RandomForestClassifier.fit" in shown and "  [my] model.bin" in shown
        assert not Path("[my] model.bin").exists()
        await pilot.press("w")
        await see(pilot, "will really run")
        await pilot.press("y")
        await see(pilot, "[b]train.py: done after")
        await pilot.press("1")
        await see(pilot, "The real run then took")
    assert Path("[my] model.bin").exists()


@pytest.mark.slow
async def test_a_module_is_asked_about_and_priced_again_for_more_data_and_watched(store):
    Path("job.py").write_text("open('model', 'w')")
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1")
        await see(pilot, "Press n")
        await pilot.press("r")
        await fill(pilot, script="-m job", scale="2")
        pilot.app.screen.query_one("#trust").focus()
        await pilot.press("right", "enter")
        await see(pilot, "for job on 2 times its data")
        await pilot.press("i", "5")
        await see(pilot, "for job on 5 times its data")
        await pilot.press("escape", "w")
        await see(pilot, "will really run")
        await pilot.press("y")
        await see(pilot, "job: done after")
    assert Path("model").exists()


@pytest.mark.slow
async def test_a_kept_command_is_run_again_only_once_its_secrets_are_typed(store, cli):
    Path("train.py").write_text("import sys; open('given', 'w').write(' '.join(sys.argv[1:]))")
    cli("predict", "--script=train.py", "--trust", "--", "--token", "first", "--db=pg://ann:second@host")
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1")
        await see(pilot, "train.py --token ***")
        await pilot.press("w")
        await see(pilot, "will really run")
        await pilot.press("y")
        await see(pilot, "--db=pg://ann:***@host")
        await pilot.press(*"third", "enter")
        await see(pilot, "✗ Type what each *** stands for")
        await pilot.press("down", *"fourth")
        assert "third" not in screen_text(pilot.app)
        await pilot.press("enter")
        await see(pilot, "train.py: done after")
        assert "third" not in str(pilot.app.core.typed)
    assert Path("given").read_text() == "--token third --db=pg://ann:fourth@host"


@pytest.mark.slow
async def test_run_the_study_ends_on_its_summary(store, monkeypatch):
    small = requests.Protocol((4, 8), (30, 60), 60, 8, trees=5)
    monkeypatch.setitem(requests.PRESETS, "quick", (small, 2))
    monkeypatch.setattr(requests, "BUNDLED_CLASSIFICATION", ["iris"])
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "Run the study")
        await pilot.press("up", "enter")
        await see(pilot, "What the study shows")
        assert "timed on 1 dataset" in screen_text(pilot.app)
        await pilot.press("escape")
        await see(pilot, "median ω")
    assert len(stored_timings(store)) == 16 + 6


@pytest.mark.slow
async def test_kept_answers_are_compared_repriced_planned_and_exported_with_no_new_probe(
    store, cli, monkeypatch
):
    words = "predict", "--rows", 100_000, "--features", 20, "--param", "n_jobs=-1", "--deadline", "1h"
    forest = cli(*words, "--model", "SVC", "--model", "forest", "--json").json
    monkeypatch.setattr(Core, "command", lambda *_, **__: pytest.fail("it asked again"))
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1")
        await see(pilot, "for 100,000 × 20")
        assert screen_text(pilot.app).count("●") == 2 and "meets 1h 00m" in screen_text(pilot.app)
        await pilot.press("i", *"2M", "tab", *"160", "tab", *"16", "tab", *"1s")
        await see(pilot, "misses 1 s")
        assert "for 2,000,000 × 20, on 16" in screen_text(pilot.app)
        await pilot.press("x")
        await see(pilot, "✗ Deadline: '1sx'")
        await pilot.press("backspace", "backspace", "h", "escape", "b")
        await see(pilot, "--cpus-per-task=16")
        await pilot.press("c")
        assert pilot.app.clipboard.startswith("#SBATCH --time=")
        await pilot.press("escape", "l")
        await see(pilot, "trees: about")
        await pilot.press("escape", "g")
        await see(pilot, "As the data grows")
        await pilot.press("x")
        await see(pilot, "All answers")
        await pilot.press("a")
        await see(pilot, "fptc-predictions.md")
        await pilot.press("d", "d")
        await see(pilot, "Delete?")
        await pilot.press("y")
        await until(pilot, lambda: "forest on" not in screen_text(pilot.app))
    assert f"| {forest['seconds']:.3g} |" in Path("fptc-predictions.md").read_text()
    assert [each.document["model"] for each in store.answers.latest(5)] == ["SVC"]
