"""`plan(options=True)` on fits that miss a deadline, with every option then really run and scored."""

import argparse
import copy
import tempfile
import time
import warnings
from typing import Any

import numpy as np
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier
from scipy.stats import loguniform, randint
from sklearn import ensemble, svm
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, train_test_split
from xgboost import XGBClassifier

from benchmarks.common import Results, median, share, show, table
from benchmarks.unseen.data import Source, dataset
from fptc_tui import estimate, plan

_DEADLINE_SHARES = 1 / 4, 1 / 10  # of the fit's real time
_MOST_TEST_ROWS, _NEAR, _LONG_SECONDS, _COST_SHARE = 8000, 0.01, 60, 0.2
# No other benchmark reads these tables.
_SOURCES = {
    "openintro/military": Source("gender", True),
    "AER/CPSSW8": Source("earnings", False),
    "nycflights13/flights": Source("arr_delay", False, "year arr_time tailnum dest time_hour"),
    "stevedata/gss_abortion": Source("partyid", True, "id pid"),
    "modeldata/hotel_rates": Source("avg_price_per_room", False, "arrival_date company"),
    "wooldridge/census2000": Source("lweekinc", False),
    "Ecdat/VietNamI": Source("insurance", True),
    "AER/CPS1988": Source("parttime", True),
    "lme4/InstEval": Source("y", True),
    "Ecdat/BudgetFood": Source("wfood", False),
}
# A dataset, the most rows to train on, and a model.
FITS: dict[str, tuple[str, int, Any]] = {
    "forest": ("openintro/military", 600_000, ensemble.RandomForestClassifier(300)),
    "regression forest": ("AER/CPSSW8", 53_000, ensemble.RandomForestRegressor(2000, min_samples_leaf=3)),
    "gradient boosting": (
        "nycflights13/flights",
        50_000,
        ensemble.GradientBoostingRegressor(n_estimators=400, max_depth=5, learning_rate=0.05),
    ),
    "XGBoost": (
        "stevedata/gss_abortion",
        55_000,
        XGBClassifier(n_estimators=2800, max_depth=8, learning_rate=0.01),
    ),
    "CatBoost": (
        "modeldata/hotel_rates",
        11_000,
        CatBoostRegressor(5000, depth=10, verbose=0, allow_writing_files=False),
    ),
    "SVR": ("wooldridge/census2000", 22_000, svm.SVR(C=60)),
    "SVC": ("Ecdat/VietNamI", 20_000, svm.SVC(C=30, probability=True)),
    "grid of forests": (
        "AER/CPS1988",
        21_000,
        GridSearchCV(
            ensemble.RandomForestClassifier(120), {"min_samples_leaf": [1, 5, 20], "max_features": [2, 4, 8]}
        ),
    ),
    "random search of LightGBM": (
        "lme4/InstEval",
        60_000,
        RandomizedSearchCV(
            LGBMClassifier(verbose=-1),
            {"num_leaves": randint(8, 96), "learning_rate": loguniform(0.01, 0.3)},
            n_iter=12,
            random_state=0,
        ),
    ),
    "grid of SVR": (
        "Ecdat/BudgetFood",
        7_000,
        GridSearchCV(svm.SVR(), {"C": [0.5, 5], "gamma": [0.01, 0.1, 1]}),
    ),
}


def _really(code: str, model: Any, train: tuple[Any, Any], test: tuple[Any, Any]) -> tuple[float, Any]:
    """Run an option's own code, as a user would paste it. Give the fit's seconds, and a way to score it."""
    names = {"model": copy.deepcopy(model), "X": train[0], "y": train[1]}
    exec(code, names)
    start = time.perf_counter()
    fitted = names["model"].fit(names["X"], names["y"])
    return time.perf_counter() - start, lambda metric: float(get_scorer(metric)(fitted, *test))


def _pairs(name: str, store: str, earlier: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Ask about one fit. Code that an `earlier` pair has run already is not run again."""
    source, rows, model = FITS[name]
    X, y = dataset(source, _SOURCES[source])
    X, X_test, y, y_test = train_test_split(X, y, test_size=min(_MOST_TEST_ROWS, len(y) // 4), random_state=1)
    train, test = (np.ascontiguousarray(X[:rows]), y[:rows]), (X_test, y_test)
    ran = {each["code"]: (each["real"], each["real_score"]) for pair in earlier for each in pair["options"]}
    whole, score_of = (ran[""][0], None) if "" in ran else _really("", model, train, test)
    pairs = []
    for deadline in (whole * each for each in _DEADLINE_SHARES):
        start = time.perf_counter()
        advised = plan(model, *train, deadline, options=True, store=store).options
        cost, options = time.perf_counter() - start, []
        for option in (each for each in advised if not each.needs_other_machine):
            if option.code not in ran:
                seconds, scorer = (
                    _really(option.code, model, train, test) if option.code else (whole, score_of)
                )
                ran[option.code] = seconds, scorer(option.metric)
            options.append(
                option.document() | dict(zip(("real", "real_score"), ran[option.code], strict=True))
            )
        pairs.append({"whole": whole, "deadline": deadline, "cost": cost, "options": options})
    return pairs


def _shortfall(pair: dict[str, Any]) -> float:
    """Return how far the first option's real score is below that of the best one that was in time."""
    first, *others = pair["options"]
    in_time = (each["real_score"] for each in others if each["real"] <= pair["deadline"])
    return max(in_time, default=first["real_score"]) - first["real_score"]


def tables() -> dict[str, str]:
    pairs = [pair for case in Results("options").cases.values() for pair in case["pairs"]]
    promised = [(each, pair) for pair in pairs for each in pair["options"] if each["meets_deadline"]]
    scored = [each for pair in pairs for each in pair["options"] if each["score"] is not None]
    costs = [pair["cost"] / pair["whole"] for pair in pairs if pair["whole"] >= _LONG_SECONDS]
    rows = [
        [
            "the first option met the deadline",
            len(pairs),
            share(p["options"][0]["real"] <= p["deadline"] for p in pairs),
        ],
        [
            "its score was within 0.01 of the best option that met it",
            len(pairs),
            share(_shortfall(p) <= _NEAR for p in pairs),
        ],
        [
            "an option that was said to meet the deadline did",
            len(promised),
            share(o["real"] <= p["deadline"] for o, p in promised),
        ],
        [
            "a real score was inside its interval",
            len(scored),
            share(o["score_low"] <= o["real_score"] <= o["score_high"] for o in scored),
        ],
        [
            "the median error of an expected score",
            len(scored),
            median((abs(o["score"] - o["real_score"]) for o in scored), ".3f"),
        ],
        [
            "the median width of a score's interval",
            len(scored),
            median((o["score_high"] - o["score_low"] for o in scored), ".3f"),
        ],
        ["the median cost of the advice, for a fit of a minute or more", len(costs), median(costs, ".0%")],
        [
            "that cost was at most a fifth of the fit",
            len(costs),
            share(each <= _COST_SHARE for each in costs),
        ],
    ]
    return {"options": table(("measure", "cases", "result"), rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the fits whose names hold this")
    again, results = parser.parse_args().again, Results("options")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as store:
        estimate(LGBMClassifier(verbose=-1), *dataset("modeldata/cells"), store=store)  # it starts the worker
        for name in FITS:
            if results.lacks(name, again):
                results.add(name, pairs=_pairs(name, store, results.cases.get(name, {}).get("pairs", [])))
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
