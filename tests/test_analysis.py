import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fptc_tui.analysis.accuracy import slope_errors
from fptc_tui.analysis.anova import anova
from fptc_tui.analysis.cost_model import fit_rates
from fptc_tui.analysis.formulas import fptc
from fptc_tui.analysis.slopes import Group, Line, fit_line, slope_groups
from fptc_tui.errors import InputError
from fptc_tui.study import requests
from fptc_tui.study.eta import RunEta
from fptc_tui.study.jobs import calibration_jobs
from fptc_tui.text import duration, parse_duration, plain
from tests.helpers import made_up_results, other_host


def group(features, *slopes):
    return Group(features, tuple(Line(i, slope) for i, slope in enumerate(slopes)))


def calibration(model):
    results = made_up_results(other_host())
    run = next(run for run in results.calibrations if run.model == model)
    return run, results.timings[run.id]


def test_the_formulas_are_the_papers_and_do_not_overflow():
    assert fptc("logreg", 6100, 9519, 2, np.int32(10_000)) == 10_000 * 4 * 9519 * 6100
    assert fptc("forest", 1024, 10, 3, 80) == 80 * 4 * 1024 * 10 * 10


@given(st.floats(1e-10, 1e-6), st.floats(0, 1), st.sets(st.integers(1, 1000), min_size=3, max_size=7))
def test_a_line_is_recovered(slope, intercept, sizes):
    complexities = [size * 1e6 for size in sizes]
    line = fit_line(0, complexities, [intercept + slope * x for x in complexities])
    assert (line.slope, line.r_squared) == pytest.approx((slope, 1), rel=1e-6, abs=0)
    assert line.intercept == pytest.approx(intercept, abs=1e-6)


def test_a_line_waits_for_all_its_row_counts_but_not_for_a_failed_one():
    run, timings = calibration("logreg")
    assert slope_groups(run, timings[:2]) == []
    failed = replace(timings[2], seconds=None, failure="out of memory")
    assert len(slope_groups(run, [*timings[:2], failed])) == 1


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ([group(1, 1, 2)], "two groups"),
        ([group(1, 1), group(2, 2)], "two rounds"),
        ([group(1, 1, 1), group(2, 1, 1)], "do not vary"),
    ],
)
def test_an_undefined_anova_says_why(groups, cause):
    assert anova(groups).p_value is None
    assert cause in anova(groups).verdict


def test_noise_and_outliers_are_flagged():
    assert group(1, 1, 2, 3).noisy and not group(1, 1, 1.01, 1.02).noisy
    assert group(1, 1, 1.01, 17, 0.99, 1.02).outlier_rounds == [2]


def test_errors_are_against_the_mean_time():
    [error] = slope_errors([group(501, 0.5)], 10, [3, 5])
    assert (error.predicted, error.rmse, error.mape) == (5, 1, 25)


def test_rates_are_recovered_from_a_calibration():
    rates = fit_rates([calibration("forest"), calibration("logreg")])
    assert (rates.tree_unit, rates.sag_unit) == pytest.approx((1e-8, 1e-8), rel=0.01)


def test_the_paper_preset_is_the_published_protocol():
    request = requests.calibration("paper")
    protocol = request.protocol
    assert request.total == 2 * 2660
    assert (protocol.features[0], protocol.features[-1], protocol.rows[-1]) == (501, 9519, 6100)
    assert (protocol.pool_rows, protocol.pool_features, protocol.trees) == (6167, 10_000, 80)


def test_jobs_go_round_by_round_in_a_seeded_shuffle_that_more_rounds_extend():
    run, _ = calibration("forest")
    jobs, more = calibration_jobs([run]), calibration_jobs([replace(run, rounds=5)])
    keys = [job.key for job in jobs]
    assert more[: len(jobs)] == jobs
    assert keys != sorted(keys) and [key[0] for key in keys] == sorted(key[0] for key in keys)


def test_the_eta_weighs_jobs_by_cost_and_learns_the_pace():
    jobs = sorted(calibration_jobs([calibration("forest")[0]]), key=lambda job: (job.round, job.weight))
    eta = RunEta(jobs)
    for job in jobs[:9]:
        eta.finish(job, 3 * job.weight)
    assert eta.seconds() == pytest.approx(3 * sum(job.weight for job in jobs[9:]), rel=0.1)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("15M", 900), ("1h 30m", 5400), ("2.5", 2.5)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5s", "soon", "5 parsecs", "nan", "1.2.3"])
def test_bad_durations(text):
    with pytest.raises(InputError, match="90s"):
        parse_duration(text)


@given(st.floats(0.001, 1e7))
def test_a_shown_duration_reads_back(seconds):
    assert parse_duration(duration(seconds)) == pytest.approx(seconds, rel=0.025)


@given(st.text())
def test_plain_text_holds_no_control_character(text):
    assert not any(ord(letter) < 32 or 127 <= ord(letter) < 160 for letter in plain(text))
