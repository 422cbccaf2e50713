"""The app, headless, with real runners and real fits."""

import asyncio
import re
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from fptc_store import Store
from fptc_tui.measure import limits
from fptc_tui.measure.host import this_host
from fptc_tui.report.exchange import export_host
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.study.run_state import RunState
from fptc_tui.ui.app import FptcApp
from fptc_tui.ui.widgets.dialogs import Page
from fptc_tui.ui.widgets.table_view import TableView
from tests.driving import fill, screen_text, see, until
from tests.helpers import made_up_results, other_host, stored_timings

AWKWARD = "d[train]|[b]x\x1b[2J"


@pytest.fixture
def filled(store):
    store.merge(made_up_results(this_host(), dataset=AWKWARD))
    return store


async def start_calibration(pilot, rounds):
    await pilot.press("c")
    await fill(pilot, features="4,8", rows="30,60,90", trees=5, rounds=rounds)
    await see(pilot, f"{12 * rounds:,} fits")
    await pilot.press("enter")


@pytest.mark.slow
async def test_calibrate_interrupt_reopen_resume_evaluate_and_export(store):
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "Quick start: calibrate")
        await start_calibration(pilot, rounds=20)
        await until(pilot, lambda: stored_timings(store))
        await pilot.press("q")
        await see(pilot, "Pause it (p)")
        await pilot.press("p")
        await until(pilot, lambda: pilot.app.return_value)
    kept = stored_timings(store)
    assert RunState(store).status().state == "paused" and len(kept) < 240

    load_iris(as_frame=True).frame.to_csv("iris[v2].csv", index=False)
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, f"stopped at {len(kept)} of")
        await pilot.press("r")
        await see(pilot, "Running: custom calibration")
        await pilot.press("e", "tab", "enter")
        await see(pilot, "iris[v2].csv")
        await pilot.press("end", "enter")
        await see(pilot, "150 rows, 4 columns")
        await fill(pilot, runs=2)
        await pilot.press("enter")
        await see(pilot, "Finished: evaluation")
        await pilot.press("7", "]", "]")
        await see(pilot, "iris[v2]  forest")
        await pilot.press("x")
        await see(pilot, "fptc-report.md")
    assert len(stored_timings(store)) == 244 and stored_timings(store).items() >= kept.items()
    assert "| iris\\[v2\\] | logreg | 150 | 4 | 3 |" in Path("fptc-report.md").read_text()


@pytest.mark.slow
async def test_a_run_outlives_one_app_and_another_pauses_and_resumes_it(store):
    async with FptcApp(store).run_test() as pilot:
        await start_calibration(pilot, rounds=2000)
        await see(pilot, "Running")
        await pilot.press("q")
        await see(pilot, "Keep it going")
        await pilot.press("k")
        await until(pilot, lambda: pilot.app.return_value)
    async with FptcApp(store).run_test(size=(160, 50)) as pilot:
        await see(pilot, "Round 1 of 2000 is done")
        await pilot.press("9")
        await see(pilot, "custom preset")
        await pilot.press("d")
        await see(pilot, "Delete (y)")
        await pilot.press("y")
        await until(pilot, lambda: any("Pause it first" in note.message for note in pilot.app._notifications))
        await pilot.press("6", "p")
        await see(pilot, "Press p to resume")
        count = len(stored_timings(store))
        await pilot.press("p")
        await until(pilot, lambda: len(stored_timings(store)) > count)


@pytest.mark.slow
async def test_a_form_checks_as_you_type_and_starts_nothing_wrong(store):
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("c", "left")
        await see(pilot, "5,320 fits")
        await pilot.press("down", "down", "x")
        await see(pilot, "Rounds: 'x' is not")
        await pilot.press("enter", "escape", "e")
        await fill(pilot, data="absent[1].csv")
        await see(pilot, "absent[1].csv: no such file")
        await fill(pilot, data="sklearn:iris", target="targt")
        await see(pilot, "'target'?")
    assert not store.path.exists()


async def test_tables_sort_open_their_timings_and_keep_names_as_text(filled):
    async with FptcApp(filled).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "median ω")
        await pilot.press("o", "o", "O")
        await see(pilot, "features▼")
        await pilot.press("ctrl+home", "enter")
        await see(pilot, "Timings: logreg, 1600")
        assert screen_text(pilot.app).count("1,600") == 9
        await pilot.press("escape", "]", "]")
        await see(pilot, "d[train]|[b]x\\x1b[2J")


async def test_amounts_sort_by_value_and_a_wide_table_is_wrapped_to_the_screen(store):
    table = Table("t", columns("done", "a long name of figures:.2f", "another such long name:.2f", "verdict"))
    for count in (100, 9, 20):
        table.add(Amount(f"{count}/100", count), 1, 2, "means differ, but the rank test disagrees with that")
    async with FptcApp(store).run_test() as pilot:
        await pilot.app.push_screen(Page("t", TableView(table)))
        await pilot.press("o")
        await see(pilot, "done▲")
        shown = screen_text(pilot.app)
    assert re.findall(r"(\d+)/100", shown) == ["9", "20", "100"] and shown.count("with that") == 3


async def test_leaving_groups_out_changes_the_anova(filled):
    async with FptcApp(filled).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "median ω")
        await pilot.press("a")
        await see(pilot, "4.00  means differ")
        await pilot.press("space")
        await see(pilot, "2.00  means differ")
        await pilot.press("tab", "space", "down", "space")
        await see(pilot, "needs two rounds")


async def test_a_run_opens_and_is_deleted_only_when_confirmed(filled):
    before = len(stored_timings(filled))
    async with FptcApp(filled).run_test() as pilot:
        await pilot.press("9")
        await see(pilot, "custom preset")
        await pilot.press("enter")
        await see(pilot, "Press l for this host's latest")
        for answer, left in (("enter", before), ("y", before - 36)):
            await pilot.press("9", "d")
            await see(pilot, "Delete this run?")
            await pilot.press(answer)
            await pilot.app.workers.wait_for_complete()
            assert len(stored_timings(filled)) == left


async def test_export_asks_before_overwriting_and_can_copy(filled):
    report = Path("fptc-report.md")
    report.write_text("mine")
    async with FptcApp(filled).run_test() as pilot:
        await pilot.press("4", "x")
        await see(pilot, "Overwrite?")
        await pilot.press("enter")
        await see(pilot, "Export the report")
        await fill(pilot, path="tables.tex")
        await pilot.press("enter")
        await see(pilot, "Copy too")
        assert report.read_text() == "mine" and "longtable" in Path("tables.tex").read_text()
        await pilot.press("d", "x")
        await see(pilot, "Overwrite?")
        await pilot.press("o")
        await see(pilot, "Copy too")
        await pilot.press("c")
        await until(pilot, lambda: pilot.app.clipboard == report.read_text() != "mine")


async def test_hosts_import_compare_and_warn_of_load(filled, monkeypatch):
    Store("theirs").merge(made_up_results(other_host("[b]node"), pace=2))
    export_host(Store("theirs"), other_host("[b]node"), Path("node.json"))
    monkeypatch.setattr(limits, "load", lambda: 999.0)
    async with FptcApp(filled).run_test() as pilot:
        await pilot.press("5")
        await see(pilot, "too busy")
        await pilot.press("i")
        await fill(pilot, path="node.json")
        await pilot.press("enter")
        await see(pilot, "imported")
        await pilot.press("down", "enter")
        await see(pilot, "B/A")
        assert screen_text(pilot.app).count("  2.00") == 8 and "[b]node" in screen_text(pilot.app)


@pytest.mark.slow
async def test_predicting_draws_the_curve_with_the_deadline(store):
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1", "n")
        await fill(pilot, rows=5000, features=20, model="forrest")
        await see(pilot, "Did you mean 'forest'")
        await fill(
            pilot, features="", data="sklearn:wine", model="forest", param="max_depth=4, n_estimators = 9"
        )
        await fill(pilot, deadline="1h")
        await pilot.press("enter")
        await see(pilot, "Method: probe")
        assert all(word in screen_text(pilot.app) for word in ("meets the deadline", "5,000 × 13"))
        await pilot.press("g")
        await see(pilot, "⠒⠒ deadline")


@pytest.mark.slow
async def test_predicting_the_users_own_model(store):
    Path("mymodels.py").write_text("from sklearn.tree import DecisionTreeClassifier as tree")
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("1", "n")
        await fill(pilot, data="sklearn:wine", model="mymodels:tree")
        pilot.app.screen.query_one("#prepare").focus()
        await pilot.press("right", "enter")
        await see(pilot, "Method: probe")
        assert "--model=mymodels:tree --prepare" in screen_text(pilot.app)


async def test_a_tick_that_comes_while_the_app_closes_finds_no_tab(store):
    async with FptcApp(store).run_test() as pilot:
        await see(pilot, "Quick start")
        await pilot.app.query_one("TabPane#home").remove()
        pilot.app.poll()
        assert pilot.app._shown_tab() is None


async def test_the_palette_and_the_theme(store):
    async with FptcApp(store).run_test() as pilot:
        await pilot.press("t")
        assert not pilot.app.current_theme.dark
        await pilot.press(":", *"history")
        await see(pilot, "Go to History")
        await pilot.press("enter")
        await see(pilot, "No fits are tracked yet")


async def test_every_tab_names_a_damaged_store(filled):
    (filled.path / "cache.db").write_bytes(b"")
    async with FptcApp(filled).run_test() as pilot:
        for key in "7895":
            await pilot.press("1", key)
            await see(pilot, "damaged")


async def test_a_tick_or_key_may_overtake_a_tab_that_is_being_built(store):
    app = FptcApp(store)
    async with app.run_test() as pilot:
        for name in ("host", "runs", "results", "run"):
            for _ in range(30):
                app.action_open(name)
                app.poll()
                await asyncio.sleep(0)
        await see(pilot, "Quick start: calibrate")
