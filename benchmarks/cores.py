"""The time on two cores from a probe on one; and the model of waves against joblib itself.

Run it again to carry on.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.common import ROOT, Results, dataset, error, median, share, show, table, timed_fit
from fptc_tui import Work, estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.work import Part, Tasks

_LIGHT, _CAT = {"verbose": -1}, {"verbose": 0, "allow_writing_files": False}
_ALL = {"n_jobs": -1}


def _grid(model, **choices):
    return GridSearchCV(model, choices, cv=3, **_ALL)


CASES = {
    "forests": {
        "magic": ensemble.RandomForestClassifier(150, **_ALL),
        "casp": ensemble.RandomForestRegressor(30, **_ALL),
        "connect4": ensemble.ExtraTreesClassifier(50, **_ALL),
        "adult": ensemble.RandomForestClassifier(200, **_ALL),
        "flights": ensemble.RandomForestClassifier(16, min_samples_leaf=20, **_ALL),
    },
    "boosters": {
        "flights": LGBMClassifier(n_estimators=500, **_LIGHT),
        "casp": LGBMRegressor(n_estimators=2000, num_leaves=127, **_LIGHT),
        "connect4": XGBClassifier(n_estimators=400),
        "california_housing": XGBRegressor(n_estimators=2000, max_depth=8, learning_rate=0.02),
        "adult": CatBoostClassifier(1000, **_CAT),
        "wine_quality": CatBoostRegressor(1500, depth=8, **_CAT),
        "bank_marketing": ensemble.HistGradientBoostingClassifier(max_iter=1000, early_stopping=False),
    },
    "searches": {
        "magic": _grid(SVC(), C=[1, 3]),
        "pendigits": _grid(ensemble.RandomForestClassifier(), max_depth=[4, 12, None]),
        "abalone": _grid(ensemble.GradientBoostingRegressor(n_estimators=300), max_depth=[3, 5, 8]),
        "adult": _grid(LGBMClassifier(n_estimators=300, n_jobs=1, **_LIGHT), num_leaves=[15, 63, 127]),
    },
}
_SIMULATED_CORES = 8, 16, 32, 64, 128
_SIMULATED_SECONDS = 1.0


def _on_cores(count: int, task: str, group: str, name: str) -> dict:
    """In a process of its own, since the libraries count the cores when they are loaded."""
    cores = set(sorted(os.sched_getaffinity(0))[:count])
    line = [sys.executable, "-m", "benchmarks.cores", "--child", task, group, name]
    done = subprocess.run(
        line, cwd=ROOT, capture_output=True, check=True, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    return json.loads(done.stdout.splitlines()[-1])


def _child(task: str, group: str, name: str) -> None:
    model, data = CASES[group][name], dataset(name)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if task == "fit":
            print(json.dumps({"real": timed_fit(model, *data)}))
        else:
            guess = estimate(model, *data, cores=2, store="store")
            print(json.dumps({"seconds": guess.seconds, "low": guess.low, "high": guess.high}))


def _simulated(kind: str, cores: int, seed: int) -> tuple[float, float]:
    """The model's seconds, and joblib's. Sleep needs no core, so any number of workers can run at once."""
    random = np.random.default_rng(seed)
    if kind == "trees":
        lengths = random.lognormal(0, 0.05, int(random.choice([100, 200, 500])))
    else:
        lengths = np.repeat(random.lognormal(0, 0.8, int(random.choice([6, 24, 60]))), 5)
    lengths *= _SIMULATED_SECONDS / max(lengths.sum() / cores, lengths.max())
    work = Work(lengths.sum(), rounds=len(lengths), workers=None, efficiency=1.0, in_waves=True)
    if kind != "trees":
        work = Tasks(tuple(Part("", Work(each), 5) for each in lengths[::5]), workers=None, processes=False)
    start = time.perf_counter()
    Parallel(cores, backend="threading")(delayed(time.sleep)(each) for each in lengths)
    return seconds_of(work, Machine(cores)), time.perf_counter() - start


def tables() -> dict[str, str]:
    cases = Results("cores").cases
    groups = {group: [cases[f"{group}/{name}"] for name in names] for group, names in CASES.items()}
    rows = [
        [
            group,
            len(own),
            median(error(case["seconds"], case["real"]) for case in own),
            f"{max(error(case['seconds'], case['real']) for case in own):.0%}",
            share(case["low"] <= case["real"] <= case["high"] for case in own),
            median((case["one"] / case["real"] for case in own), ".2f"),
        ]
        for group, own in (groups | {"all": [case for own in groups.values() for case in own]}).items()
    ]
    simulated = [
        [
            kind,
            *(
                median(error(*pair) for pair in cases[f"{kind}/{cores}"]["pairs"])
                for cores in _SIMULATED_CORES
            ),
        ]
        for kind in ("trees", "folds")
    ]
    return {
        "cores": table(("work", "cases", "median error", "worst", "interval holds", "real speed-up"), rows),
        "simulated": table(("tasks", *(f"{cores} workers" for cores in _SIMULATED_CORES)), simulated),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", help="Repeat the cases whose key holds this text.")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments, results = parser.parse_args(), Results("cores")
    if arguments.child:
        return _child(*arguments.child)
    for group, name in ((group, name) for group, names in CASES.items() for name in names):
        if results.lacks(key := f"{group}/{name}", arguments.again):
            guess, two = _on_cores(1, "predict", group, name), _on_cores(2, "fit", group, name)
            results.add(key, **guess, **two, one=_on_cores(1, "fit", group, name)["real"])
            print(results.cases[key], file=sys.stderr)
    for kind, cores in ((kind, cores) for kind in ("trees", "folds") for cores in _SIMULATED_CORES):
        if results.lacks(key := f"{kind}/{cores}", arguments.again):
            results.add(key, pairs=[_simulated(kind, cores, seed) for seed in range(5)])
    return show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
