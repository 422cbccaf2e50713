"""Effort, a busy machine, and what a host's own outcomes teach."""

import math
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification

from fptc_tui import estimate, track
from fptc_tui.analysis import priors
from fptc_tui.analysis.correction import Correction, Interval, learned
from fptc_tui.analysis.tuning import Verdicts, growing_total, pruned
from fptc_tui.measure.contention import LoadMeter
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.outcomes import Outcome, correction_from, outcomes
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.recording import Subject
from fptc_tui.text import parse_effort
from tests.helpers import model, probed, trials_of

X, y = make_classification(3000, 10, n_informative=6, random_state=0)
USUAL = Interval(100 / 1.35, 100, 135)


@pytest.mark.parametrize(("text", "share"), [("20%", 0.2), (" 0.2 ", 0.2), ("5 %", 0.05), ("100%", 1)])
def test_an_effort_is_a_share_or_a_percentage(text, share):
    assert parse_effort(text) == pytest.approx(share)


@pytest.mark.parametrize("text", ["20", "1", "0", "0%", "101%", "-5%", "nan", "much", "", "٢٠%"])
def test_an_unclear_effort_is_refused(cli, text):
    outcome = cli("predict", "sklearn:iris", "--model", "forest", "--effort", text)
    assert outcome.status == 2 and "20%" in outcome.err


@pytest.mark.parametrize("effort", [0, 2, True, math.nan, [0.2]])
def test_an_impossible_effort_is_a_value_error(effort):
    with pytest.raises(ValueError, match="effort must be"):
        estimate(model("forest"), X, y, effort=effort)


@given(st.floats(1, 1e6), st.floats(0.001, 0.5))
def test_more_effort_never_buys_less_time(seconds, effort):
    less, more = (Budget(share=0.05, alone=True, effort=e).allowance(seconds) for e in (effort, 2 * effort))
    assert less <= more and (seconds < 60 or more == pytest.approx(2 * effort * seconds, rel=0.5, abs=1.3))


def test_only_a_chosen_effort_goes_past_five_minutes():
    usual, chosen = (Budget(share=0.05, alone=True, effort=e).allowance(36_000) for e in (None, 0.05))
    assert usual == 300 and 1500 < chosen <= 1800


@contextmanager
def on_one_core_with(rivals):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    line = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    # Through a shell that then leaves, since our own children are no other work.
    shell = ["sh", "-c", '"$@" & echo $!', "sh", *line]
    started = [subprocess.Popen(shell, stdout=subprocess.PIPE, text=True) for _ in range(rivals)]
    ids = [int(each.stdout.readline() + each.stdout.readline()) for each in started]
    try:
        for each in started:
            each.wait()
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        for each, pid in zip(started, ids, strict=True):
            os.kill(pid, 9)
            each.stdout.close()


@pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="the kernel keeps no waits")
def test_other_work_on_our_core_is_noticed(monkeypatch):
    monkeypatch.delenv("FPTC_IGNORE_LOAD")
    with on_one_core_with(2):
        meter = LoadMeter()
        model("forest n_estimators=20").fit(X, y)
        assert meter.slowdown() > 1.5


def test_an_answer_under_load_gives_both_times_and_a_partition_takes_the_idle_one():
    quiet, busy = Work(90, evidence="trees"), Work(90, evidence="trees", load=3)
    usual, here = price(quiet, Machine(2)), price(busy, Machine(2))
    allocated = price(busy, Machine(2, is_allocated=True))
    assert usual.idle_seconds is None and not usual.warnings
    assert (here.seconds, here.idle_seconds, allocated.seconds) == pytest.approx((90, 30, 30))
    assert here.low < 30 and here.high > usual.high and allocated.high < 90
    assert "1m 30s at this load, and about 30 s on an idle machine" in here.warnings[0]
    assert not here.meets(90) and allocated.meets(90)


@pytest.mark.parametrize(("bias", "noise"), [(1, 0.03), (1.3, 0.1), (0.8, 0.2), (1, 0.5)])
def test_a_hosts_corrected_interval_holds_about_nine_times_in_ten(bias, noise):
    chance = random.Random(0)
    reals = [100 * bias * chance.lognormvariate(0, noise) for _ in range(2100)]
    now = learned([(USUAL, real) for real in reals[:100]]).applied_to(USUAL)
    held = sum(now.low <= real <= now.high for real in reals[100:]) / 2000
    assert now.seconds == pytest.approx(100 * bias, rel=0.03 + noise / 5) and held > 0.85
    assert (now.high / now.low < USUAL.high / USUAL.low) == (noise < 0.15)


def test_one_outcome_changes_little_and_a_wide_answer_teaches_nothing():
    assert learned([(USUAL, 130)]).applied_to(USUAL) == pytest.approx(USUAL, rel=0.05)
    assert learned([(Interval(10, 100, 1000), 500)] * 50) is None


def test_a_quiet_host_does_not_narrow_the_doubt_about_an_early_stop():
    wide = Interval(20, 100, 500)
    assert Correction(1, 0.4, 100).applied_to(wide) == pytest.approx(wide, rel=0.03)


def test_one_nightly_job_does_not_pass_for_its_host():
    nightly = [Outcome(night, "nightly", USUAL, USUAL, 150) for night in range(100)]
    assert correction_from(nightly).outcomes == 3


def test_real_fits_correct_later_answers_and_the_report_counts_them(cli, store, warm):
    for trees in range(300, 312):
        forest = model(f"forest n_estimators={trees}")
        said = estimate(forest, X, y, budget=5, method="probe")
        raw = said.uncorrected[1] if said.uncorrected else said.seconds
        store.journal.append(this_host(), [Subject.of(forest, X, y).record(None, max(3 * raw, 1))])
    assert len(outcomes(store, this_host().fingerprint)) == 12
    later = estimate(model("forest n_estimators=400"), X, y)
    assert later.seconds == pytest.approx(later.uncorrected[1] * math.exp(0.5))
    assert round(later.high / later.uncorrected[1], 6) >= 3  # it may end just at what the real fits took
    assert "of 12 answers that then ran" in cli("report", "--about", "predictions").out


def test_a_fit_with_no_answer_before_it_is_no_outcome(store):
    with track(forest := model("forest n_estimators=2"), X, y):
        forest.fit(X, y)
    assert outcomes(store, this_host().fingerprint) == []


@pytest.mark.parametrize("words", ["HistGradientBoostingClassifier", "XGBClassifier", "KMeans"])
def test_a_limit_of_threads_gains_nothing_from_more_cores(monkeypatch, words):
    def gain():
        few, many = (estimate(model(words), X, y, method="model", rows=10**6, cores=n) for n in (2, 16))
        return few.seconds / many.seconds

    assert gain() > 1.5
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert gain() == pytest.approx(1)


def test_a_pruners_verdicts_set_the_price_of_later_trials():
    whole = [Verdicts(10) for _ in range(2)]
    strict, mild = (pruned([1] * 20, [*whole, *[Verdicts(10, first)] * 18], 2, 1000) for first in (1, None))
    assert strict.least <= strict.likely < 0.2 and 0.85 < mild.likely <= mild.whole == 1


@given(st.floats(0, 1), st.floats(0, 0.01), st.integers(200, 5000))
def test_a_cost_that_grows_in_a_line_is_added_up_exactly(first, slope, count):
    points = [(turn, first + 1e-3 + slope * turn) for turn in (0, 40, 160)]
    assert growing_total(points, count) == pytest.approx(count * (first + 1e-3 + slope * count / 2))


def test_a_linear_svm_that_struggles_is_given_a_wider_interval():
    easy, hard = (
        probed(trials_of(model(f"SVC kernel=linear C={strength}"), X, y, floor=0.05, share=0.01))
        for strength in (0.001, 30)
    )
    assert hard.spread > easy.spread + priors.SVM_STEPS_SPREAD
