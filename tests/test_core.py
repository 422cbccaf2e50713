"""Work and its price, with no fit."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from fptc_tui import Work
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Part, Steps, Tasks
from fptc_tui.predict.probing.budget import Budget
from tests.helpers import by_shape, run_python

fits = st.builds(
    lambda seconds, share, **more: Work(seconds, setup=share * seconds, fixed=share * seconds, **more),
    st.floats(0.01, 1e5),
    st.floats(0, 0.9),
    growth=st.floats(0.5, 3),
    rounds=st.integers(1, 500),
    workers=st.none() | st.integers(1, 16),
    efficiency=st.floats(0, 1),
    peak_bytes=st.floats(1, 1e9),
    spread=st.floats(0, 1),
    complete=st.booleans(),
)


def groups(works):
    parts = st.lists(st.builds(Part, st.just("part"), works, st.integers(1, 50)), min_size=1, max_size=4).map(
        tuple
    )
    return st.builds(Steps, parts) | st.builds(Tasks, parts, st.just(0.0), st.integers(1, 8))


trees = st.recursive(fits, groups, max_leaves=8)
machines = st.builds(Machine, st.integers(1, 64))


@given(trees, machines)
def test_a_price_is_coherent(tree, machine):
    answer = price(tree, machine)
    assert 0 < answer.low < answer.seconds < answer.high < math.inf and 1 <= answer.cores <= machine.cores
    parts = sum(seconds for _, seconds in answer.breakdown)
    assert parts == (0 if isinstance(tree, Work) else pytest.approx(answer.seconds))


@given(trees, machines, st.floats(1.1, 1000))
def test_more_rows_take_longer_and_more_memory(tree, machine, ratio):
    now, later = price(tree, machine), price(tree.grown(ratio), machine)
    assert later.seconds > now.seconds * 0.999 and later.peak_bytes >= now.peak_bytes


@given(fits, st.integers(1, 63))
def test_more_cores_never_slow_a_fit_nor_shrink_its_setup(work, cores):
    few, more = (price(work, Machine(count)).seconds for count in (cores, cores + 1))
    assert max(work.setup, work.seconds / (cores + 1)) * 0.999 <= more <= few


@given(st.lists(fits, min_size=1, max_size=5), machines)
def test_steps_add_up_and_one_incomplete_part_spoils_the_whole(works, machine):
    whole = price(Steps(tuple(Part("step", work) for work in works)), machine)
    assert whole.seconds == pytest.approx(sum(price(work, machine).seconds for work in works))
    assert whole.meets(math.inf) == whole.complete == all(work.complete for work in works)


def test_tasks_run_in_waves_and_share_the_cores_with_what_is_inside():
    def seconds(repeats, inside=1):
        fit = Work(1000.0, rounds=100, workers=inside, efficiency=1.0)
        return price(Tasks((Part("fold", fit, repeats),), workers=4), Machine(4)).seconds

    assert seconds(1) == seconds(4) == seconds(4, inside=4)
    assert seconds(5) == pytest.approx(2 * seconds(4), rel=0.01)


def test_a_known_risk_in_a_part_reaches_the_upper_bound():
    steps = Steps((Part("safe", Work(1.0)), Part("risky", Work(1.0, worst=500.0))))
    assert price(steps, Machine(1)).high == pytest.approx(501)


def test_joblib_counts_the_workers():
    assert by_shape(RandomForestClassifier(), Shape(1000, 5)).cores == 1
    with parallel_config(backend="threading", n_jobs=2):
        assert by_shape(RandomForestClassifier(), Shape(1000, 5)).cores == 2


def test_joblibs_limit_moves_the_cores_and_not_the_fingerprint():
    said = run_python("""
        import os
        from fptc_tui.measure import host
        from fptc_tui.predict.core.machine import Machine
        before = host.this_host().fingerprint
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"
        host._parts.cache_clear()
        print(Machine.here().cores, host.this_host().fingerprint == before)
    """)
    assert said == "1 True\n"


def test_a_part_that_looks_cheap_and_may_not_be_widens_the_whole():
    doubtful, sure = Work(1, spread=math.log(30)), Work(9)
    whole = price(Steps((Part("", doubtful), Part("", sure)), evidence="measured"), Machine(2))
    assert whole.seconds == 10 and whole.high >= 30 + 9


def test_a_leafs_probe_may_pass_its_share_only_while_it_is_in_doubt():
    budget = Budget(share=0.01, eager=0.9)
    assert budget.allowance(5, doubt=0.1) == budget.floor and budget.allowance(5, doubt=2) == 0.9
