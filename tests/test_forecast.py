"""The time left, on a clock of our own."""

import math
import random
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_tui.instrument.counting import Count
from fptc_tui.live.eta import Prior, countdown
from fptc_tui.live.forecast.time_left import left_of
from fptc_tui.live.progress import Progress
from fptc_tui.live.rounds import Rounds
from fptc_tui.live.steps import Expected, Step
from fptc_tui.tree import Node


def counted(times, total, may_stop=False, **more):
    rounds = Rounds()
    for done, now in enumerate(times):
        rounds.see(Count("round", done, total, may_stop, **more), now)
    return rounds


def outline_of(parts, own=0.0):
    """From (name, the seconds of each run)."""
    whole = Node("", own + sum(sum(runs) for _, runs in parts), 1)
    for name, runs in parts:
        whole.add(Node(name, sum(runs), len(runs), runs=list(runs)))
    return whole


def play(step, runs, now=0.0, kind="fit"):
    for name, seconds in runs:
        step.begin(Step(name, kind, began=now)).end(now := now + seconds)
    return now


@given(st.floats(1, 1e6), st.floats(0.05, 2), st.floats(0, 1))
def test_a_countdown_is_never_at_zero_and_is_overdue_past_its_interval(seconds, deviation, share):
    belief = Prior(seconds, deviation)
    high = countdown(belief, 0).high
    assert countdown(belief, 0).seconds == pytest.approx(seconds)
    left = countdown(belief, 0.999 * share * high)
    assert 0 < left.low < left.seconds < left.high and not left.overdue
    late = Progress.of(1.001 * high, countdown(belief, 1.001 * high), ["SVC.fit"])
    assert (late.overdue, late.remaining, late.current) == (True, None, "SVC.fit, overdue")


@given(st.floats(0.01, 100), st.floats(0.05, 20), st.floats(0, 50))
def test_the_measured_pace_takes_over_from_any_prediction(pace, error, setup):
    times = [setup + pace * done for done in range(250)]
    whole = setup + 1000 * pace
    left = counted(times, 1000).left(Prior(error * whole, 0.3), times[-1], times[-1])
    assert left.low < whole - times[-1] < left.high
    assert left.seconds == pytest.approx(whole - times[-1], rel=0.1)


def test_rounds_that_get_cheaper_count_at_their_latest_pace():
    times = [2.0 * done for done in range(25)] + [50.0 + done for done in range(251)]
    assert counted(times, 500).left(None, 300, 300).seconds == pytest.approx(225)


@pytest.mark.parametrize("done", [75, 150, 300])
def test_a_booster_that_learns_its_data_by_heart_ends_inside_the_interval(done):
    times = list(accumulate(0.2 + 0.8 / (1 + (turn / 50) ** 4) for turn in range(501)))
    now, wrong = times[done], Prior(2.7 * times[-1], 0.25)
    left = counted(times[: done + 1], 500, cheapens=True).left(wrong, now, now)
    assert left.low < times[-1] - now < left.high
    assert now + left.seconds == pytest.approx(times[-1], rel=0.35)


def test_only_a_boosters_first_rounds_may_yet_get_far_cheaper():
    steady, boosted = (counted(range(20), 1000, cheapens=each).left(None, 19, 19) for each in (False, True))
    assert boosted.low < steady.low / 2 and boosted.high == pytest.approx(steady.high, rel=0.05)


@pytest.mark.parametrize("done", [99, 100], ids=["in its last round", "after it"])
def test_a_fit_that_stalls_at_its_end_is_overdue(done):
    rounds = counted(range(done + 1), 100)
    assert not rounds.left(None, done + 1, done + 1).is_overdue
    assert rounds.left(None, done + 30, done + 30).is_overdue


def test_a_fit_that_may_stop_is_bounded_by_its_limit_and_follows_its_probe():
    rounds = counted(range(101), 10_000, may_stop=True)
    blind, probed = (rounds.left(belief, 100, 100) for belief in (None, Prior(400, 0.4)))
    assert blind.low < 20 and blind.high > 9900
    assert probed.seconds == pytest.approx(300, rel=0.02) and probed.high < blind.high


def search(candidates, folds, workers=1):
    expected = {name: Expected(folds, 1.0, features, shared=True) for name, features in candidates.items()}
    return Step("search", "fit", began=0.0, expected=expected, workers=workers)


def test_ended_candidates_reprice_those_that_are_like_them():
    grid = {f"{kernel} {i}": {kernel: 1.0} for i in range(20) for kernel in ("quick", "slow")}
    real = {name: 9.0 if "slow" in name else 1.0 for name in grid}
    order = [name for name in grid if int(name.split()[1]) < 5] + [f"quick {i}" for i in range(5, 20)]
    step = search(grid, 1)
    now = play(step, [(name, real[name]) for name in order], kind="task")
    left = left_of(step, None, None, now)
    assert left.seconds == pytest.approx(15 * 9, rel=0.15) and left.low < 15 * 9 < left.high


@pytest.mark.parametrize("slowness", [0.3, 3])
def test_uneven_steps_keep_their_predicted_shares_at_the_measured_pace(slowness):
    planned = [(f"depth {i}", [2.0**i] * 3) for i in range(8)]
    step, outline = search({name: {} for name, _ in planned}, 3), outline_of(planned)
    now = play(step, [(name, slowness * run) for name, runs in planned[:6] for run in runs], kind="task")
    left = left_of(step, outline, Prior(outline.seconds, 0.3), now)
    assert left.seconds == pytest.approx(slowness * 3 * (64 + 128), rel=0.05)


def test_a_sampler_that_heeds_scores_is_expected_to_choose_dearer_trials():
    def left(adaptive):
        step = Step(
            "optimize",
            "study",
            began=0.0,
            expected={"trial": Expected(30, 1.0, kind="trial", adaptive=adaptive)},
        )
        return left_of(
            step, None, None, play(step, [("trial", 5.0), ("trial", 15.0)] * 5, kind="trial")
        ).seconds

    assert left(False) == pytest.approx(200, rel=0.02) and left(True) == pytest.approx(250, rel=0.05)


def test_the_last_task_is_not_shared_between_workers():
    step = search({"only": {}}, 5, workers=4)
    for task in [step.begin(Step("only", "task", began=0.0)) for _ in range(4)]:
        task.end(100.0)
    step.begin(Step("only", "task", began=100.0))
    assert left_of(step, None, None, 110.0).seconds == pytest.approx(90, rel=0.02)


def test_a_loop_over_growing_data_goes_by_each_runs_own_prediction():
    runs = [float(month) for month in range(1, 13)]
    script, outline = Step("", "script", began=0.0), outline_of([("Model.fit", runs)])
    now = play(script, [("Model.fit", 2 * run) for run in runs[:6]])
    left = left_of(script, outline, Prior(outline.seconds, 0.3), now)
    assert left.seconds == pytest.approx(2 * sum(runs[6:]), rel=0.05)


def test_a_script_that_leaves_its_outline_has_no_time_left_to_give():
    script, outline = Step("", "script", began=0.0), outline_of([("Model.fit", [10.0] * 3)])
    belief, now = Prior(30, 0.2), play(script, [("Model.fit", 10.0)] * 3)
    assert left_of(script, outline, belief, now).seconds < 1
    assert left_of(script, outline, belief, now + 20).is_overdue
    assert left_of(script, outline, belief, play(script, [("Model.fit", 10.0)], now)) is None


def test_a_script_that_is_stuck_before_its_fits_does_not_keep_its_promise():
    script, outline = Step("", "script", began=0.0), outline_of([("Model.fit", [10.0])], own=2)
    assert left_of(script, outline, Prior(12, 0.2), 1).seconds == pytest.approx(11)
    assert left_of(script, outline, Prior(12, 0.2), 100).is_overdue


def test_the_interval_holds_for_simulated_searches():
    chance, held = random.Random(0), []
    for _ in range(200):
        planned = [(str(i), [math.exp(chance.gauss(1, 1))] * 3) for i in range(12)]
        common = chance.gauss(0, 0.3)
        shifts = {name: chance.gauss(common, 0.07) for name, _ in planned}
        real = [(n, run * math.exp(chance.gauss(shifts[n], 0.1))) for n, runs in planned for run in runs]
        step, outline = search({name: {} for name in shifts}, 3), outline_of(planned)
        now = play(step, real[: (done := chance.randrange(30))], kind="task")
        left = left_of(step, outline, Prior(outline.seconds, 0.3), now)
        held.append(left.low <= sum(seconds for _, seconds in real[done:]) <= left.high)
    assert 0.85 <= sum(held) / len(held) < 1


def test_a_miss_must_be_likely_and_not_just_possible():
    assert not Progress(10, 80, 40, 400).will_miss(100) and not Progress(10).will_miss(100)
    assert Progress(10, 120, 100, 150).will_miss(100) and Progress(101).will_miss(100)
    assert not Progress(1, 300, 50, 1800).will_miss(100) and Progress(20, 300, 50, 1800).will_miss(100)
