"""The tree of work, and the models of a search's winner and of a study's later trials."""

import statistics
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fptc_tui.analysis.tuning import chosen_share, trial_drift, trial_weights, winner_of
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Part, Steps, Work
from fptc_tui.tree import Node

costs = st.lists(st.floats(0.01, 1e4), min_size=1, max_size=30)
sites = st.tuples(st.sampled_from("ab"), st.none() | st.tuples(st.just("train.py"), st.integers(1, 2)))


@given(st.lists(st.tuples(sites, sites, st.integers(1, 99)), max_size=30))
def test_runs_of_one_site_become_one_node_which_is_stored_whole(runs):
    whole, seconds = Node(""), Counter()
    for outer, inner, taken in runs:
        (node := Node.at(outer, "loop", taken, 1)).add(Node.at(inner, "fit", taken, 1))
        whole.add(node)
        seconds[outer, inner] += taken
    assert {(a.site, b.site): b.seconds for a in whole.parts for b in a.parts} == seconds
    assert {part.site: part.count for part in whole.parts} == Counter(outer for outer, *_ in runs)
    assert Node.from_stored(whole.stored()) == whole


def test_a_node_is_a_step_by_its_kind_whatever_its_name():
    inner = Steps((Part("Inner.fit", Work(1)),))
    parts = (
        Part("model.fit", Work(1), kind="code"),
        Part("a.b", Work(1)),
        Part("train.cv", Work(1), kind="prediction"),
        Part("a library's loop", inner, kind="code"),
    )
    outline = PriorEstimate.of(price(Steps(parts), Machine(1))).outline
    assert {part.name for part in outline.parts} == {"a.b", "Inner.fit"}


@given(costs)
def test_a_winner_is_expected_to_be_dearer_than_the_mean_and_no_dearer_than_the_dearest(each):
    winner = winner_of(each)
    assert (
        statistics.fmean(each) * (1 - 1e-9)
        <= winner.likely
        <= winner.most * (1 + 1e-9)
        == max(each) * (1 + 1e-9)
    )
    assert 0 <= winner.deviation <= winner.spread + 1e-9


@given(costs, st.integers(1, 500))
def test_a_rehearsal_and_a_running_job_expect_the_same_drift_of_a_study(each, count):
    weights, mean = trial_weights(each, chosen := chosen_share(count)), statistics.fmean(each)
    assert sum(weights) == pytest.approx(1) and (chosen == 0) == (count <= 10)
    weighed = sum(weight * cost for weight, cost in zip(weights, each, strict=True))
    assert weighed / mean == pytest.approx(trial_drift(statistics.pstdev(each) / mean, chosen))
