"""LightGBM, XGBoost and CatBoost, and early stopping. Rounds and bytes are compared, never times."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from fptc_tui import estimate, plan
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.families.boosters.clock import BoosterClock
from fptc_tui.predict.families.boosters.settings import BoosterSettings
from fptc_tui.predict.families.late_rounds import cheapening
from fptc_tui.predict.families.stopping import MAY_STOP, OVERLAPS, EarlyStop
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.rehearsal.estimator_probe import run_whole
from tests.helpers import by_shape, model, probed, trials_of

X, y = make_classification(3000, 12, n_informative=8, flip_y=0.2, random_state=0)
LIGHT = "lightgbm.LGBMClassifier verbose=-1 n_jobs=1"
EXTREME = "xgboost.XGBClassifier n_jobs=1"
CAT = "catboost.CatBoostClassifier verbose=0 allow_writing_files=false thread_count=1"


def rounds_run(fitted):
    if hasattr(fitted, "booster_"):
        return fitted.booster_.current_iteration()
    return fitted.get_booster().num_boosted_rounds() if hasattr(fitted, "get_booster") else fitted.tree_count_


@pytest.mark.filterwarnings("ignore:Found `")
@pytest.mark.parametrize(
    "words",
    [
        *(f"{LIGHT} {name}=7" for name in ("n_estimators", "num_iterations", "num_boost_round", "max_iter")),
        f"{LIGHT} n_estimators=3 num_trees=7",
        f"{EXTREME} n_estimators=7",
        *(f"{CAT} {name}=7" for name in ("iterations", "n_estimators", "num_boost_round", "num_trees")),
    ],
)
def test_rounds_are_read_as_the_library_reads_them(words):
    assert BoosterSettings.of(model(words)).rounds == rounds_run(model(words).fit(X[:300], y[:300])) == 7


@pytest.mark.filterwarnings("ignore:Found `")
@pytest.mark.parametrize(
    "words",
    [
        f"{LIGHT} num_iterations=4000",
        f"{LIGHT} n_estimators=4000 boosting_type=dart",
        f"{EXTREME} n_estimators=4000",
        f"{EXTREME} n_estimators=4000 booster=dart",
        f"{CAT} n_estimators=4000",
        f"{CAT} iterations=4000 boosting_type=Ordered auto_class_weights=Balanced",
    ],
)
def test_a_probe_runs_few_of_the_rounds(words):
    trials = trials_of(model(words), X, y, seconds=1)
    work = probed(trials)
    assert work.rounds == 4000 and 0 <= work.setup < work.seconds and work.evidence == "boosted"
    assert rounds_run(trials.last.model) < 2000


def test_catboost_is_probed_though_it_cannot_be_cloned_and_stays_unfitted():
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(shop=np.array(["north", "south", "west"])[y + (X[:, 0] > 0)])
    )
    cat = catboost.CatBoostClassifier(3000, cat_features=["shop"], class_weights=[1, 2], thread_count=1)
    guess = estimate(cat, frame, y)
    assert guess.complete and guess.method == "probe" and not guess.warnings and not cat.is_fitted()


def test_the_command_line_takes_each_librarys_own_parameters(cli):
    def ask(name, param):
        return cli("predict", "--rows", 9000, "--features", 9, "--model", name, "--param", param, "--json")

    for name, few, many in [
        ("lightgbm.LGBMClassifier", "verbose=-1", "num_boost_round=5000"),
        ("xgboost.XGBClassifier", "eta=0.3", "n_estimators=5000"),
        ("catboost.CatBoostClassifier", "iterations=100", "n_estimators=5000"),
    ]:
        assert ask(name, many).json["seconds"] > 10 * ask(name, few).json["seconds"]
        refused = ask(name, "learning_rat=1")
        assert refused.status == 2 and "learning_rate" in refused.err


@pytest.mark.parametrize(
    "asked",
    [
        lightgbm.LGBMClassifier(device_type="cuda"),
        make_pipeline(xgboost.XGBClassifier(device="cuda:0")),
        catboost.CatBoostClassifier(task_type="GPU"),
        GridSearchCV(lightgbm.LGBMClassifier(), {"device": ["cpu", "gpu"]}),
    ],
)
@pytest.mark.parametrize("method", ["auto", "model"])
def test_a_gpu_is_not_priced(asked, method):
    with pytest.raises(ValueError, match="GPU is not priced"):
        estimate(asked, X, y, method=method)


def test_a_rankers_sample_holds_whole_queries():
    sizes = np.random.default_rng(0).multinomial(len(y) - 200, np.ones(200) / 200) + 1
    queries = np.repeat(np.arange(200), sizes)
    marked = np.column_stack([queries, X])
    for ranker, keywords in [
        (lightgbm.LGBMRanker(), {"group": sizes}),
        (xgboost.XGBRanker(), {"qid": queries}),
    ]:
        sample = Sampler(measure(ranker, marked, y, keywords)).sample(300)
        drawn, counts = np.unique(sample.X[:, 0].astype(int), return_counts=True)
        assert sample.rows < 600 and counts.tolist() == sizes[drawn].tolist()
        [given] = sample.fit_params.values()
        assert given.tolist() == (counts if "group" in keywords else sample.X[:, 0]).tolist()
        assert estimate(ranker.set_params(n_jobs=1), X, y, fit_params=keywords).complete


@pytest.mark.parametrize("noise", [1, 20])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "scikit-learn"])
def test_the_stopping_round_is_foreseen(library, noise):
    data, labels = make_friedman1(7000, noise=noise, random_state=0)
    keywords = {"eval_set": [(data[5000:], labels[5000:])]}
    options = {"n_estimators": 100_000, "learning_rate": 0.02, "early_stopping_rounds": 30, "n_jobs": 1}
    if library == "lightgbm":
        booster = lightgbm.LGBMRegressor(**options, verbose=-1)
    elif library == "xgboost":
        booster, keywords = xgboost.XGBRegressor(**options, max_depth=4), keywords | {"verbose": False}
    else:
        options = {"max_iter": 100_000, "learning_rate": 0.02, "early_stopping": True, "random_state": 0}
        booster, keywords = HistGradientBoostingRegressor(**options), {}
    with threadpool_limits(1):  # OpenMP's threads crawl beside another test
        work = probed(trials_of(booster, data[:5000], labels[:5000], keywords, floor=30))
        booster.fit(data[:5000], labels[:5000], **keywords)
    ran = booster.n_iter_ if library == "scikit-learn" else rounds_run(booster)
    assert ran / 2.5 < work.rounds < 2.5 * ran and MAY_STOP in work.warnings


@pytest.mark.parametrize("sets", ["seen", "seen unseen", "unseen seen"])
@pytest.mark.parametrize("words", [LIGHT, f"{EXTREME} max_depth=3", f"{CAT} depth=4"])
def test_a_fit_that_is_validated_on_its_training_rows_is_priced_to_its_limit(words, sets):
    booster = model(f"{words} n_estimators=200 learning_rate=0.3 early_stopping_rounds=25")
    parts = {"seen": (X[:1000], y[:1000]), "unseen": (X[2000:], y[2000:])}
    keywords = {"eval_set": [parts[name] for name in sets.split()]}
    work = probed(trials_of(booster, X[:2000], y[:2000], keywords))
    booster.fit(X[:2000], y[:2000], **keywords)
    best = booster.best_iteration if words.startswith("xgb") else booster.best_iteration_
    assert (OVERLAPS in work.warnings) == (best > 175) and (best <= 175 or work.rounds == 200)


def test_a_fit_that_was_run_whole_says_nothing_of_a_wide_interval():
    keywords = {"eval_set": [(X[2000:], y[2000:])]}
    trials = trials_of(model(f"{LIGHT} early_stopping_rounds=5"), X[:2000], y[:2000], keywords)
    foreseen = probed(trials).warned("Another matter.")
    assert MAY_STOP in foreseen.warnings and run_whole(trials, foreseen).warnings == ("Another matter.",)


@pytest.mark.parametrize(
    "words",
    [
        *(f"{LIGHT} learning_rate=0.9 metric={name}" for name in ("auc", "binary_logloss")),
        *(f"{EXTREME} learning_rate=0.9 eval_metric={name}" for name in ("auc", "logloss", "mape")),
        *(f"{CAT} learning_rate=0.9 {names}" for names in ("eval_metric=AUC", "custom_metric=Recall")),
    ],
)
def test_the_best_round_is_the_librarys_own_whichever_way_its_metric_goes(words):
    booster, keywords = model(f"{words} early_stopping_rounds=15"), {"eval_set": [(X[2000:], y[2000:] * 1.0)]}
    trials = trials_of(booster, X[:2000], y[:2000], keywords)
    watch = BoosterClock(lambda _: False).fit(trials, trials.sample(2000))
    fitted = trials.last.model
    best = fitted.best_iteration if words.startswith("xgb") else fitted.best_iteration_
    assert watch.best_round == best + (not words.startswith("light")) < watch.rounds


@given(st.integers(2, 10**5), st.integers(1, 500), st.floats(1e-4, 1), st.integers(10, 10**8))
def test_an_early_stop_is_capped_at_the_limit(limit, patience, rate, rows):
    stop = EarlyStop.usual(limit, patience, rate, rows, 20)
    assert min(patience, limit) <= stop.rounds <= limit and (stop.rounds == limit or not stop.is_capped)


@given(st.floats(1e-4, 1), st.integers(1, 10**5))
def test_later_rounds_are_cheaper_but_never_free(rate, rounds):
    assert 0.5 < cheapening(rate, 2 * rounds) < cheapening(rate, rounds) <= 1


def test_a_plan_names_the_spelling_that_is_in_force():
    found = plan(model(f"{LIGHT} num_iterations=100000"), X, y, "2s", "trees", method="model")
    assert list(found.params) == ["num_iterations"] and 0 < found.params["num_iterations"] < 100_000


def test_memory_is_in_proportion_to_the_data():
    tall, wide = Shape(300_000, 130), Shape(2000, 10_000)
    assert tall.bytes / 4 < by_shape(model(CAT), tall).peak_bytes < 3 * tall.bytes
    assert wide.bytes < by_shape(model("HistGradientBoostingClassifier"), wide).peak_bytes < 4 * wide.bytes


@pytest.mark.parametrize(
    ("name", "library"),
    [("LGBMClassifier", "lightgbm"), ("xgbregressor", "xgboost"), ("CatBoostRegressor", "catboost")],
)
def test_a_booster_is_named_without_its_package(name, library):
    found = type(model(name))
    assert found.__name__.lower() == name.lower() and found.__module__.startswith(library)
