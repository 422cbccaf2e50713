"""Answers for other cores and other hosts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from fptc_tui import Work, estimate, plan
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import by_cores, enough_cores
from fptc_tui.predict.core.sharing import efficiency_of, shared_by, speed
from fptc_tui.predict.core.work import Part, Steps, Tasks
from fptc_tui.predict.rehearsal.estimator_probe import probe_estimator
from tests.helpers import by_shape, made_up_results, other_host, trials_of

X, y = make_classification(3000, 20, random_state=0)
FOREST = "predict", "--model", "forest", "--rows", 200_000, "--features", 50, "--param"


@given(st.floats(0.05, 0.95), st.integers(2, 64), st.floats(0, 0.9))
def test_work_timed_on_some_threads_is_priced_on_them_as_timed(efficiency, threads, setup):
    work = shared_by(Work(100.0, setup=100 * setup, workers=None), threads, efficiency)
    assert price(work, Machine(threads)).seconds == pytest.approx(100)
    assert speed(work, 2) == pytest.approx(1 + efficiency)
    assert efficiency_of(speed(work, threads), threads) == pytest.approx(efficiency)


def test_trees_run_in_waves_and_no_core_is_asked_for_that_has_no_task():
    forest = Work(100.0, rounds=10, workers=None, efficiency=1.0, in_waves=True)
    priced = [price(forest, Machine(cores)) for cores in (4, 5, 9, 10, 64)]
    assert [each.seconds for each in priced] == pytest.approx([30, 20, 20, 10, 10])
    assert [each.cores for each in priced] == [4, 5, 9, 10, 10]
    assert price(Tasks((Part("fold", Work(1.0), 5),), workers=None), Machine(64)).cores == 5
    assert price(Work(1.0, workers=-2, efficiency=0.5), Machine(8)).cores == 7


def test_the_serial_part_sets_the_count_past_which_cores_buy_little():
    def enough(serial):
        folds = Tasks((Part("fold", Work(100.0), 128),), workers=None, processes=False)
        return enough_cores(by_cores(Steps((Part("load", Work(serial)), Part("", folds))), Machine(2)))

    # With 3,000 s of serial work, 4 cores take 6,456 s against 9,912 on 2, and 8 still take 4,728.
    assert [enough(serial) for serial in (1, 3000, 1e6)] == [128, 8, 1]


def test_only_cores_that_were_not_timed_widen_the_interval():
    def width(work, cores):
        priced = price(work, Machine(2).with_cores(cores))
        return math.log(priced.high / priced.seconds), any("extrapolated" in each for each in priced.warnings)

    threaded, single = Work(100.0, workers=None, efficiency=0.9, evidence="trees"), Work(100.0)
    (two, said_of_two), (eight, said_of_eight), (many, _) = (width(threaded, n) for n in (2, 8, 64))
    assert two < eight < many and said_of_eight and not said_of_two
    assert width(single, 64) == width(single, 2)


def test_cores_reprice_a_forest_and_stated_workers_are_not_capped_in_silence(cli):
    here, there = (cli(*FOREST, "n_jobs=4096", "--json", *more).json for more in ([], ["--cores", 32]))
    assert any("asks for 4,096 workers" in warning for warning in here["warnings"])
    assert there["cores"] == 32 and any("extrapolated" in warning for warning in there["warnings"])
    seconds = {each["cores"]: each["seconds"] for each in there["scaling"]}
    assert seconds[32] == there["seconds"] and seconds[1] / 32 < seconds[32] < seconds[1] / 8
    text = cli(*FOREST, "n_jobs=-1", "--cores", 32).out
    assert "on 32 cores" in text and f"Past {there['enough_cores']} cores" in text
    idle = cli(*FOREST, "n_jobs=1", "--cores", 32, "--format", "sbatch")
    assert "--cpus-per-task=1\n" in idle.out and "only 1 of the 32 cores" in idle.err


def test_another_host_gives_its_cores_memory_and_speed(cli, store):
    store.merge(made_up_results(other_host(), pace=2))
    words = *FOREST, "n_jobs=-1", "--host", "node-7"
    assert "--cpus-per-task=64\n" in cli(*words, "--format", "sbatch").out
    one, all_ = (cli(*words, "--json", *more).json for more in (["--cores", 1], []))
    assert all_["host"] == "node-7" and all_["seconds"] < one["seconds"] / 8
    assert all_["peak_bytes"] > one["peak_bytes"]
    guess = estimate(RandomForestClassifier(n_jobs=-1), X, y, host="NODE-7")
    assert (guess.cores, guess.host, guess.method) == (64, "node-7", "model")


def test_python_reprices_searches_and_plans():
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=3, n_jobs=-1)
    assert estimate(search, X[:300], y[:300], cores=64).cores == 6
    forest = RandomForestClassifier(n_jobs=-1)
    few, many = (plan(forest, X, y, "1m", "trees", cores=n, method="model").params for n in (2, 16))
    assert many["n_estimators"] > 2 * few["n_estimators"]
    for wrong in ({"cores": 0}, {"cores": 1.5}, {"host": 7}, {"host": "a", "partition": "b"}):
        with pytest.raises(ValueError):
            estimate(forest, X, y, **wrong)


@pytest.mark.parametrize("model", [GaussianNB(), SVC(), LogisticRegression(solver="saga", n_jobs=-1)])
def test_a_single_threaded_estimator_asks_for_one_core(model):
    assert by_shape(model, Shape(10_000, 20)).cores == 1


@pytest.mark.parametrize(("threads", "workers"), [(1, 1), (2, None)])
def test_a_probe_sees_whether_threads_are_used(threads, workers):
    if Machine.here().cores < threads:
        pytest.skip("it takes two cores")
    model = HistGradientBoostingClassifier(max_iter=30)
    with threadpool_limits(threads):
        *_, work = probe_estimator(trials_of(model, np.tile(X, (8, 1)), np.tile(y, 8)))
    assert work.workers == workers
